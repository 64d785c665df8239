"""Shows how the local extractor reads one message. Nothing is stored."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from retold.agents.extraction.local import LocalExtractor
from retold.agents.extraction.local.explanation import Step, steps
from retold.agents.extraction.window import Extraction, Message, Window
from retold.features.memory.ontology import get_ontology, read_ontology
from retold.features.operation import Call, local
from retold.schemas.base import Frozen
from retold.schemas.claims import Claim
from retold.schemas.people import Sender


class Explanation(Frozen):
    steps: list[Step]
    claims: list[Claim]


@local
def explain(call: Call, text: str, sender: str, after: Sequence[str], ontology: Path | None) -> Explanation:
    """`after` is what another person wrote before it. With no file, the ontology is the space's."""
    known = read_ontology(ontology) if ontology else get_ontology.perform(call, {})
    now, me, other = datetime.now().astimezone(), Sender(id="sender", name=sender), Sender(id="other", name="Other")
    *earlier, message = chat = [
        *(Message(str(number), other, now, words) for number, words in enumerate(after)),
        Message("last", me, now, text),
    ]
    found = Extraction()
    LocalExtractor().extract(Window(call.space, "explain", known, (message,), tuple(earlier)), None, found)
    return Explanation(steps=steps(chat, known), claims=found.claims[message.id])
