"""The memory that a model is shown with one conversation: only what everyone in it may see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from retold.agents.extraction.item_book import BookedItem, ItemBook, earlier_claims
from retold.agents.extraction.window import Message, Window
from retold.agents.fusion.state import Entry
from retold.agents.memory import Memory
from retold.schemas import ids
from retold.schemas.claims import Claim, ItemClaim
from retold.schemas.events.claims import Origin


@dataclass(frozen=True)
class _Claims:
    entries: Sequence[Entry]

    def item_claims(
        self, chat: str, entity_ids: Sequence[str], predicates: Sequence[str], until: datetime
    ) -> Sequence[Entry]:
        return self.entries


@dataclass
class WindowMemory:
    """`found` has the claims of the parts that have been read, by message id. The memory has not been given them."""

    window: Window
    whole: Memory
    found: Mapping[str, list[Claim]] = field(default_factory=dict)

    @cached_property
    def visible(self) -> Memory:
        people = {message.sender.id for message in self.window.messages if message.sender.role == "user"}
        return self.whole.for_chat(self.window.chat, sorted(ids.entity_id(self.window.space, one) for one in people))

    def latest_claims(self) -> list[Claim]:
        own = (claim for claims in self.found.values() for claim in claims)
        return [*self.visible.latest_claims(self.window.chat), *own]

    def book(self, part: Window) -> ItemBook:
        """A new one for each attempt, since one that fails must leave no item behind."""
        return ItemBook(part, _Claims([*self._stored, *self._found()]))

    def items(self, part: Window) -> tuple[list[BookedItem], list[tuple[BookedItem, set[str | None]]]]:
        """Those that may be shown, as far as they may; then the others, each with those who spoke of it."""
        every = {item.item_id: item for item in self.book(part).items()}
        shown = list(every.values())
        if len(self._shown) < len(self._stored):
            shown = ItemBook(part, _Claims([*self._shown, *self._found()])).items()
        shown = [item for item in shown if every.pop(item.item_id, None)]
        speakers = {entry.origin.source: entry.origin.speaker_id for entry in self._stored}
        return shown, [(item, {speakers.get(source) for source in item.sources}) for item in every.values()]

    @cached_property
    def _stored(self) -> Sequence[Entry]:
        window = self.window
        own = {ids.message_source(window.space, window.chat, message.id) for message in window.messages}
        return [entry for entry in earlier_claims(window, self.whole) if entry.origin.source not in own]

    @cached_property
    def _shown(self) -> Sequence[Entry]:
        return self.visible.showable(self._stored)

    def _found(self) -> list[Entry]:
        return [
            entry_of(self.window, message, claim, number)
            for message in self.window.messages
            for number, claim in enumerate(self.found.get(message.id, ()))
            if isinstance(claim, ItemClaim)
        ]


def entry_of(window: Window, message: Message, claim: Claim, number: int = 0) -> Entry:
    """A claim as it will stand once it is logged."""
    origin = Origin(
        source=ids.message_source(window.space, window.chat, message.id),
        kind="extracted",
        said_at=message.sent_at,
        chat=window.chat,
        message_id=message.id,
        speaker_id=ids.entity_id(window.space, message.sender.id),
    )
    return Entry(str(number), 0, origin, claim)
