"""Says how the local extractor read a message: what it hid, which rules matched, and why a reading was dropped."""

from collections.abc import Sequence

from retold.agents.extraction.checks import checked
from retold.agents.extraction.local.claims import ClaimBuilder
from retold.agents.extraction.local.history import History, Line, Roster
from retold.agents.extraction.local.languages import Languages
from retold.agents.extraction.local.own_words import borrowed
from retold.agents.extraction.window import LOOKBACK, Message
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput
from retold.schemas.ontology import Ontology


class Step(Frozen):
    """A rule that matched these words. With no rule, the words were set aside or a claim from them was."""

    words: str
    rule: str | None = None
    dropped: str | None = None


def steps(chat: Sequence[Message], ontology: Ontology) -> list[Step]:
    """For the last message of the chat."""
    languages, message = Languages(ontology), chat[-1]
    lines = [Line(one, languages) for one in chat[-LOOKBACK - 1 :]]
    builder = ClaimBuilder(History(lines, Roster(one.sender for one in chat), first_in_order=0), ontology)
    claims = builder.claims()
    found = [
        Step(words=message.text[start:end].strip(), dropped=f"not the sender's own words: {kind}")
        for start, end, kind in borrowed(message, chat[:-1])
    ]
    # A reading that was dropped later is shown once, as dropped.
    late = {note._replace(dropped=None) for note in (*lines[-1].reader.notes, *builder.notes) if note.dropped}
    notes = [note for note in dict.fromkeys((*lines[-1].reader.notes, *builder.notes)) if note not in late]
    notes.sort(key=lambda note: note.start)
    found += [Step(words=message.text[note.start : note.end], rule=note.rule, dropped=note.dropped) for note in notes]
    for claim in claims:
        try:
            checked(claim, message, ontology)
        except InvalidInput as error:
            found.append(Step(words=claim.quote or "", dropped=str(error)))
    return found
