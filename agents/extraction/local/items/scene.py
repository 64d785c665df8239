"""A message in its chat: who is listening, what came just before, and which items it can follow up."""

from functools import cached_property

from retold.agents.extraction.item_book import BookedItem, ItemBook
from retold.agents.extraction.local.history import History
from retold.agents.extraction.local.items.classifier import PREDICATES
from retold.agents.extraction.local.items.owners import Owners
from retold.agents.extraction.local.items.passages import Passage, passages
from retold.agents.extraction.local.own_words import HIDDEN, own_text
from retold.agents.extraction.window import Message, Window
from retold.schemas import ids


class Scene:
    """Of a history's last message. Most messages hold no item, so nearly all of it is worked out when first needed."""

    def __init__(self, window: Window, history: History, book: ItemBook) -> None:
        self.window, self.book, self._history = window, book, history
        self.message = history.lines[-1].message
        self.earlier = [line.message for line in history.lines[history.first_in_order : -1]]
        self.today = self.message.sent_at.date()
        self._own = own_text(self.message, self.earlier)
        self.passages = passages(self._own)

    def leads_in(self, passage: Passage) -> bool:
        """Whether it only hands over another's words, as "copied from the group:" does."""
        after = self._own[passage.end - 1 :]
        is_last = HIDDEN in after and not after.strip(f"{HIDDEN}:.!? \n")
        return is_last and not (passage.is_personal or passage.has("remember") or passage.kinds & {"ALWAYS", "REPLY"})

    def quote(self, passage: Passage) -> str:
        return self.message.text[passage.start : passage.end]

    def known(self) -> list[BookedItem]:
        """The speaker's own items, and those they told of, latest first."""
        who, now = ids.entity_id(self.window.space, self.message.sender.id), self.message.sent_at
        own = (item for item in self.book.within_reach(self.message) if who in (item.entity_id, item.speaker_id))
        return [item for item in own if item.predicate in PREDICATES and item.first_said_at <= now]

    def last_spoke_of(self, message: Message, item: BookedItem) -> bool:
        """Another chat may have a message with the same id."""
        return (item.chat, item.message_id) == (self.window.chat, message.id)

    @cached_property
    def owners(self) -> Owners:
        return Owners(self._history)

    @cached_property
    def is_to_assistant(self) -> bool:
        """Also where nobody else has written: the first thing said to an assistant comes before its first reply."""
        sender = self.message.sender
        last = next((message.sender for message in reversed(self.earlier) if message.sender.id != sender.id), None)
        return bool(last and last.role == "assistant") or not self._history.roster.has_other_person(sender)

    @cached_property
    def context(self) -> list[tuple[Message, list[Passage]]]:
        """The messages that it most likely answers or goes on from, likeliest first."""
        lines = self._history.lines
        messages = [lines[at].message for at in self._history.context(len(lines) - 1)][:3]
        return [(message, passages(own_text(message))) for message in messages]
