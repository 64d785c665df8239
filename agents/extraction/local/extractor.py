"""The `Extractor` that needs no key: gives each message its history, and checks the claims that result."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from retold.agents.extraction.checks import checked
from retold.agents.extraction.window import LOOKBACK, Extraction, Message, Window
from retold.agents.memory import ItemMemory
from retold.schemas.claims import Claim, ItemClaim
from retold.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from retold.agents.extraction.item_book import ItemBook
    from retold.agents.extraction.local.history import History, Line
    from retold.agents.extraction.local.languages import Languages

_LINES_KEPT, _LONGEST_KEPT = 1000, 400


class LocalExtractor:
    """Reads no memory but earlier items, so a message gives the same claims however the stream was cut into windows."""

    name = "local"
    model = None
    window_size = 200
    concurrency = 1

    def __init__(self) -> None:
        self._lines: dict[tuple[str, str, str], Line] = {}  # the latest, oldest first

    def extract(self, window: Window, memory: ItemMemory | None, into: Extraction) -> None:
        # Imported here so that commands which extract nothing start quickly.
        from retold.agents.extraction.item_book import ItemBook
        from retold.agents.extraction.local.claims import ClaimBuilder
        from retold.agents.extraction.local.items.classifier import PREDICATES
        from retold.agents.extraction.local.items.finder import ItemFinder
        from retold.agents.extraction.local.items.scene import Scene

        book = ItemBook(window, memory)
        kept = (predicate for name, predicate in window.ontology.item_predicates.items() if name in PREDICATES)
        item_roles = {role for predicate in kept for role in predicate.evidence}
        for message, history in zip(window.messages, self._histories(window), strict=True):
            claims: list[Claim] = []
            for claim in ClaimBuilder(history, window.ontology).claims() if message.sender.role == "user" else ():
                with suppress(InvalidInput):  # not in this ontology, or no real date or number
                    claims.append(checked(claim, message, window.ontology))
            if message.sender.role in item_roles:
                claims += ItemFinder(Scene(window, history, book), claims).claims()
            into.claims[message.id], into.used_items[message.id] = claims, book.asked_by == message

    def items_of(self, window: Window, book: "ItemBook", known: Sequence[Claim]) -> list[ItemClaim]:
        """Of a window's one message, which gave the `known` claims when it was last read."""
        from retold.agents.extraction.local.items.finder import ItemFinder
        from retold.agents.extraction.local.items.scene import Scene

        book.turn_to(window)
        return ItemFinder(Scene(window, next(self._histories(window)), book), known).claims()

    def _histories(self, window: Window) -> Iterator["History"]:
        from retold.agents.extraction.local.history import History, Roster
        from retold.agents.extraction.local.languages import Languages

        languages = Languages(window.ontology)
        lines = [self._line(window, message, languages) for message in (*window.earlier, *window.messages)]
        targets = {message.id: self._line(window, message, languages) for message in window.replied_to.values()}
        targets |= {line.message.id: line for line in lines}
        roster = Roster((*window.roster, *(message.sender for message in window.earlier)))
        for at, message in enumerate(window.messages, len(window.earlier)):
            roster.add(message.sender)
            seen = lines[max(0, at - LOOKBACK) : at + 1]
            target = targets.get(message.reply_to or "")
            known = target and target.message.sent_at <= message.sent_at
            apart = [target] if target and known and not any(line is target for line in seen) else []
            yield History([*apart, *seen], roster, first_in_order=len(apart))

    def _line(self, window: Window, message: Message, languages: "Languages") -> "Line":
        """In a live chat each new message is a window, and would have those before it read all over again."""
        from retold.agents.extraction.local.history import Line

        line = self._lines.pop(key := (window.space, window.chat, message.id), None)
        if not (line and line.message == message and line.languages.own == languages.own):
            line = Line(message, languages)
        if len(window.messages) <= LOOKBACK and len(message.text) <= _LONGEST_KEPT:
            self._lines[key] = line
        if len(self._lines) > _LINES_KEPT:
            del self._lines[next(iter(self._lines))]
        return line
