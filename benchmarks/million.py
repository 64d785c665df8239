"""Times reads in one space of a million messages, in a warm process."""

import random
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import count

from benchmarks import Figure, Run
from benchmarks.rig import multiplied, talk
from benchmarks.rig.multiplied import SPACE
from benchmarks.rig.scratch import scratch
from benchmarks.rig.timing import percentile
from retold.features.memory import people, search
from retold.features.memory.ingest import IngestOptions, ingest
from retold.features.operation import Call
from retold.projections.db.database import column
from retold.schemas import ids
from retold.streams.stages.embedding import Embedding
from retold.system import System

_CHANCE = random.Random(1)
_OPEN_ITEMS = """SELECT entity_name, text, date::date, overdue FROM retold.items
                 WHERE space = %s AND entity_id = %s AND status = 'open' ORDER BY date"""
_FIRST_DUE = """SELECT entity_name, text, date::date, overdue FROM retold.items
                WHERE space = %s AND status = 'open' ORDER BY items.date LIMIT 100"""


def measure(run: Run) -> Iterator[Figure]:
    part, copies, times = run.size(10_000, 1_000), run.size(100, 8), run.size(300, 10)
    with scratch(RETOLD_EMBEDDINGS="") as retold:
        multiplied.fill(retold.system, part, copies)
        reads = Reads(retold.system, part, copies)
        among = f"among {retold.scalar('SELECT count(*) FROM retold.messages'):,} messages"
        for what, (read, limit) in reads.all().items():
            yield Figure(f"{what} {among}, p95", percentile(read, times, 95), "ms", at_most=limit)
        yield Figure(f"Recall as of a date {among}, p95", percentile(reads.recall_as_of, times // 10, 95), "ms")
        after = percentile(reads.recall, times // 3, 95, before=reads.change)
        yield Figure(f"Recall {among}, just after a change, p95", after, "ms", at_most=100)


class Reads:
    """Each is about someone else, and fails if it finds nothing."""

    def __init__(self, system: System, part: int, copies: int) -> None:
        self._system, self._call, self._changes = system, Call(system, SPACE), count(_CHANCE.getrandbits(20) * 3)
        self._people, self._copies = part // multiplied.MESSAGES_A_PERSON, copies

    def all(self) -> dict[str, tuple[Callable[[], None], float | None]]:
        return {
            "Recall": (self.recall, 100),
            "Recall for one user": (self._recall_for_one, 100),
            "A profile": (lambda: _expect(people.profile(self._call, self._someone()["name"]).name), 50),
            "Context": (self._context, 50),
            "Context with a query": (lambda: self._context(self._query()), None),
            "One person's open items by SQL": (lambda: self._sql(_OPEN_ITEMS, self._entity_id()), 50),
            "The first 100 open items by SQL": (lambda: self._sql(_FIRST_DUE), 50),
        }

    def recall(self) -> None:
        _expect(search.recall(self._call, self._query()).messages)

    def recall_as_of(self) -> None:
        as_of = talk.sent_at(0) + timedelta(weeks=_CHANCE.randint(1, 4 * self._copies))
        _expect(search.recall(self._call, self._query(), as_of=as_of).messages)

    def _recall_for_one(self) -> None:
        """It names them, since their few chats may have none of four random words."""
        who = self._someone()
        query = f"What did {who['name']} say about the {talk.words(_CHANCE, 4)}?"
        _expect(search.recall(self._call, query, user_id=who["id"]).messages)

    def change(self) -> None:
        """In turn a post with a fact and an item, its edit and its deletion, each ingested and embedded."""
        number, step = divmod(next(self._changes), 3)
        word, at = talk.words(_CHANCE, 1), talk.sent_at(_CHANCE.randrange(10_000))
        post = {"sender": multiplied.person(0, 0), "sent_at": at}
        text = {"text": f"I love {word}. I'll send you the {word} report by Friday. {talk.words(_CHANCE, 8)}"}
        edit = {"type": "message.edited", "edited_at": talk.sent_at(10_000)}
        deletion = {"type": "message.deleted", "deleted_at": talk.sent_at(10_001)}
        event = {"chat": "chat 0", "id": f"new {number}"} | (post | text, edit | text, deletion)[step]
        _expect(ingest(self._system, talk.arrivals([event]), IngestOptions()).accepted)
        Embedding(self._system.store, self._system.settings.embeddings or "", self._system.embedder).finish()

    def _someone(self) -> dict[str, str]:
        return multiplied.person(_CHANCE.randrange(self._people), _CHANCE.randrange(self._copies))

    def _entity_id(self) -> str:
        return ids.entity_id(SPACE, self._someone()["id"])

    def _query(self) -> str:
        name, topic = self._someone()["name"], talk.words(_CHANCE, 4)
        forms = ("What did {} say about the {}?", "When did {} mention the {} in March 2018?", "Who has the {1}?")
        return _CHANCE.choice(forms).format(name, topic)

    def _context(self, query: str | None = None) -> None:
        _expect(search.context(self._call, query=query, user_id=self._someone()["id"]).text)

    def _sql(self, query: str, *parameters: str) -> None:
        with self._system.database.connection() as connection:
            column(connection, query, SPACE, *parameters)


def _expect(found: object) -> None:
    if not found:
        raise RuntimeError("a read found nothing, or a change was refused")
