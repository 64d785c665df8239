"""A whole `retold ingest` with the local extractor, the process's start included."""

from collections.abc import Iterator

from benchmarks import Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.scratch import scratch

_SENTENCES = (
    "Hey, good to see you! How have you been since we last talked? It feels like it has been ages.",
    "I started at Norvik last month, and the team has been really kind to me so far.",
    "That sounds great. Did you take any pictures? I would love to see how it turned out in the end.",
    "My sister Anna moved to Lisbon in 2019, so we go there most summers with the kids.",
    "Thanks, that means a lot. It was a hard week, but things are slowly getting better now.",
    "I love hiking, and I have a dog named Rex who comes along whenever the weather allows it.",
    "We should do that again soon. Let me know when you are free, and I will book a table for us.",
)


def measure(run: Run) -> Iterator[Figure]:
    made_up = (
        message | {"text": f"{_SENTENCES[n % len(_SENTENCES)]} See you at gate {n}."}
        for n, message in enumerate(talk.chat(run.size(3_000, 300)))
    )
    with scratch() as retold:
        done = retold.command("ingest", run.data or talk.written(made_up, retold.folder / "chat.jsonl"), "--json")
    messages = done.json["accepted"]
    yield Figure(f"Local extraction of {messages:,} messages", messages / done.seconds, "messages/s", at_least=300)
