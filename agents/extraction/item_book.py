"""The items that an extractor can follow up as it reads a window, and the claims that open and follow them."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from operator import itemgetter

from retold.agents.extraction.checks import checked
from retold.agents.extraction.window import Message, Window
from retold.agents.fusion.item_timeline import ItemTimeline, Party, Said, item_timelines
from retold.agents.fusion.state import Entry, holder_of, identity_of, item_group_of
from retold.agents.memory import OPENINGS, ItemMemory
from retold.agents.values import item_key, words
from retold.schemas import ids
from retold.schemas.claims import Ending, ItemClaim, Mention
from retold.schemas.events.claims import Origin


@dataclass(frozen=True, slots=True)
class BookedItem:
    """An item in its latest state. `chat`, `message_id` and `speaker_id` are those of its latest claim."""

    item_id: str
    opened_in: str
    ordinal: int
    subject: Mention
    entity_id: str | None  # where the mention alone gives it, as for a sender
    predicate: str
    text: str
    status: str | None
    is_open: bool  # in its predicate's first status
    date: str | None
    key: str | None
    properties: Mapping[str, str | int | float]
    parties: Mapping[str, Mention]
    first_said_at: datetime
    last_said_at: datetime
    chat: str | None
    message_id: str | None
    speaker_id: str | None
    sources: tuple[str, ...]  # of all its claims


def earlier_claims(window: Window, memory: ItemMemory | None) -> Sequence[Entry]:
    """All that an `ItemBook` asks of the memory."""
    predicates = list(window.ontology.item_predicates)
    senders = sorted({ids.entity_id(window.space, message.sender.id) for message in window.messages})
    if not (memory and predicates and senders):
        return ()
    return memory.item_claims(window.chat, senders, predicates, window.messages[-1].sent_at)


_Place = tuple[datetime, str]
"""When and where something was said. Between chats, the name decides what came first within one instant."""
_Opening = tuple[_Place, int, str, str]  # with its message's id, shorter ones first, and its group


class ItemBook:
    """One for each reading of a window. It asks the memory once, when first needed, and keeps up with the window."""

    def __init__(self, window: Window, memory: ItemMemory | None, stored: Sequence[Entry] | None = None) -> None:
        """Given all other claims as `stored`, it can `turn_to` one window after another. Each counts from its time."""
        self._window, self._memory = window, memory
        if stored is not None:
            self._pending = sorted(stored, key=lambda entry: (_place(entry), _as_logged(entry)), reverse=True)
        self.asked_by: Message | None = None  # the last message that looked at what is within its reach
        self._opened: dict[tuple[str, str, str], int] = defaultdict(int)
        self._made = 0
        self._groups: dict[str, list[Said]] = defaultdict(list)
        self._items: dict[str, list[BookedItem]] = {}  # of a group, until it gets another claim
        # The groups in the order opened, by predicate, chat and holder. None stands for any.
        self._openings: dict[tuple[str, str | None, str | None], list[_Opening]] = defaultdict(list)
        self._spoke_elsewhere: dict[str, set[str | None]] = defaultdict(set)  # of a group, outside its first chat

    def turn_to(self, window: Window) -> None:
        """The next in the order of time, from any chat of the space."""
        self._window = window

    def items(self) -> list[BookedItem]:
        """All that were opened by the end of the window: latest first, without replaced and withdrawn ones."""
        until = self._window.messages[-1].sent_at
        return _latest_first(item for item in self._all() if item.first_said_at <= until)

    def within_reach(self, message: Message) -> list[BookedItem]:
        """The latest `OPENINGS` of each predicate: of the chat, of the sender in it, and of the sender anywhere.

        No later message has a say in them. They are latest first, each in the state that it had when the message was
        sent. Ask for a window's messages in their order.
        """
        self.asked_by = message
        self._advance(message.sent_at)
        chat, sender = self._window.chat, ids.entity_id(self._window.space, message.sender.id)
        reached = set[tuple[str, str]]()
        for predicate in self._window.ontology.item_predicates:
            for where, holder in ((chat, None), (chat, sender), (None, sender)):
                if known := self._openings.get((predicate, where, holder)):
                    end = bisect_right(known, (message.sent_at, chat), key=itemgetter(0))
                    reached.update((opening[-1], predicate) for opening in known[max(0, end - OPENINGS) : end])
        return _latest_first(
            item for group, name in reached for item in self._as_known_to(sender, group) if item.predicate == name
        )

    def open(self, message: Message, claim: ItemClaim, among: Sequence[BookedItem] | None = None) -> ItemClaim:
        """The claim to log for a new item, checked and numbered.

        A repeat of a known item, or of one `among` these, becomes a follow-up. Raises `InvalidInput` with what to mend.
        """
        claim = self._checked(message, claim)
        candidates = self._all() if among is None else among
        if known := next((item for item in candidates if self._repeats(claim, item)), None):
            return self.repeat(message, known, claim)
        if not claim.key:
            among_own = self._window.chat, message.id, claim.predicate
            claim = claim.model_copy(update={"ordinal": self._opened[among_own]})
            self._opened[among_own] += 1
        return self._note(message, claim)

    def repeat(self, message: Message, item: BookedItem, claim: ItemClaim) -> ItemClaim:
        """The claim to log for one that would have opened this item. Raises `InvalidInput`."""
        on_item = {"predicate": item.predicate, "opened_in": item.opened_in, "ordinal": item.ordinal, "key": None}
        parties = claim.parties if claim.predicate == item.predicate else {}
        own = {"repeats": None if claim.key else True, "parties": parties}
        return self._note(message, self._checked(message, claim.model_copy(update=on_item | own)))

    def follow_up(
        self,
        message: Message,
        item: BookedItem,
        quote: str,
        confidence: float,
        *,
        status: str | None = None,
        date: str | None = None,
        text: str | None = None,
        properties: Mapping[str, str | int | float] | None = None,
        parties: Mapping[str, Mention] | None = None,
        ends: Ending | None = None,
    ) -> ItemClaim:
        """The claim to log for what a message changes; with no change, it confirms. Raises `InvalidInput`."""
        claim = ItemClaim(
            # Only the opening says whose it is, and a name may be another message's word.
            subject=self._stand_in(message, item),
            predicate=item.predicate,
            quote=quote,
            confidence=confidence,
            status=status,
            date=date,
            text=None if text == item.text else text,
            properties={
                name: value for name, value in (properties or {}).items() if item.properties.get(name) != value
            },
            parties={name: party for name, party in (parties or {}).items() if item.parties.get(name) != party},
            opened_in=item.opened_in,
            ordinal=item.ordinal,
            ends=ends,
        )
        return self._note(message, self._checked(message, claim))

    def _stand_in(self, message: Message, item: BookedItem) -> Mention:
        """The item's subject by its id alone, or else as nobody in particular."""
        subject = item.subject
        if subject.id == message.sender.id:
            return message.sender.mention()
        return Mention(id=subject.id, entity_id=subject.entity_id, kind=subject.kind, unclear=not item.entity_id)

    def _checked(self, message: Message, claim: ItemClaim) -> ItemClaim:
        result = checked(claim, message, self._window.ontology)
        assert isinstance(result, ItemClaim)
        return result

    def _repeats(self, claim: ItemClaim, item: BookedItem) -> bool:
        if claim.predicate != item.predicate:
            return False
        if claim.key or item.key:
            # A key that came with a follow-up is not the one that the item's claims are grouped by.
            same = claim.key and item.key and item_key(claim.key) == item_key(item.key)
            return bool(same) and item.opened_in in item.sources
        predicate = self._window.ontology.predicates[claim.predicate]
        is_to_someone = "entity" in predicate.properties.values()
        parties = [{name: self._party(one).identity for name, one in of.parties.items()} for of in (claim, item)]
        return (
            words(claim.text or "") == words(item.text)
            and self._party(claim.subject).identity == self._party(item.subject).identity
            and claim.date in (None, item.date)
            and (item.is_open or not item.status or claim.status == item.status)
            and claim.properties.items() <= item.properties.items()
            and parties[0].items() <= parties[1].items()
            and (bool(claim.parties) or not is_to_someone or item.chat == self._window.chat)
        )

    def _note(self, message: Message, claim: ItemClaim) -> ItemClaim:
        space, chat = self._window.space, self._window.chat
        origin = Origin(
            source=ids.message_source(space, chat, message.id),
            kind="extracted",
            said_at=message.sent_at,
            chat=chat,
            message_id=message.id,
            speaker_id=ids.entity_id(space, message.sender.id),
        )
        self._made += 1
        self._add(Entry(str(self._made), 0, origin, claim))
        return claim

    def _add(self, entry: Entry) -> None:
        space, claim = self._window.space, entry.item
        assert isinstance(claim, ItemClaim)
        group = item_group_of(space, entry) or ""
        self._groups[group].append(self._said(entry, claim))
        self._items.pop(group, None)
        chat, holder, name = entry.origin.chat, holder_of(space, entry), entry.origin.message_id or ""
        if not claim.opened_in:
            for where, whose in {(chat, None), (chat, holder), (None, holder)}:
                insort(self._openings[claim.predicate, where, whose], (_place(entry), len(name), name, group))
        elif entry.origin.kind == "extracted" and chat != self._groups[group][0].entry.origin.chat:
            self._spoke_elsewhere[group].add(entry.origin.speaker_id)

    def _party(self, mention: Mention) -> Party:
        return Party(mention, identity_of(self._window.space, mention))

    def _said(self, entry: Entry, claim: ItemClaim) -> Said:
        parties = {name: self._party(mention) for name, mention in claim.parties.items()}
        return Said(entry, claim, self._party(claim.subject), parties, entry.origin.speaker_id)

    @cached_property
    def _pending(self) -> list[Entry]:
        """The follow-ups that the reading has yet to pass, latest first. All else is added at once.

        Earlier readings of these very messages are left out.
        """
        window, pending = self._window, []
        own = {ids.message_source(window.space, window.chat, message.id) for message in window.messages}
        for entry in sorted(earlier_claims(window, self._memory), key=_as_logged):
            claim, origin = entry.item, entry.origin
            assert isinstance(claim, ItemClaim)
            if origin.source in own or claim.opened_in in own:
                continue
            if claim.opened_in:
                pending.append(entry)
            else:
                self._add(entry)
        return sorted(pending, key=_place, reverse=True)

    def _advance(self, until: datetime) -> None:
        while self._pending and _place(self._pending[-1]) <= (until, self._window.chat):
            self._add(self._pending.pop())

    def _all(self) -> Iterator[BookedItem]:
        """With every change by hand, so that a model is shown nothing that has been forgotten since."""
        self._advance(self._window.messages[-1].sent_at)
        for entry in [entry for entry in reversed(self._pending) if entry.origin.kind != "extracted"]:
            self._pending.remove(entry)
            self._add(entry)
        return (item for group in self._groups for item in self._of(group))

    def _of(self, group: str) -> list[BookedItem]:
        if group not in self._items:
            self._items[group] = self._made_of(group, self._groups[group])
        return self._items[group]

    def _as_known_to(self, sender: str, group: str) -> list[BookedItem]:
        """Without what others said of it in a third chat, which the memory gives only for some windows."""
        if group not in self._spoke_elsewhere or self._spoke_elsewhere[group] == {sender}:
            return self._of(group)
        claims = self._groups[group]
        chats = {self._window.chat, *(said.entry.origin.chat for said in claims if not said.claim.opened_in)}
        known = [one for one in claims if not one.extracted or one.speaker == sender or one.entry.origin.chat in chats]
        return self._made_of(group, known)

    def _made_of(self, group: str, claims: Sequence[Said]) -> list[BookedItem]:
        timelines = item_timelines(self._window.space, group, claims, self._window.ontology)
        return [self._item(timeline) for timeline in timelines if not timeline.states[-1].ended]

    def _item(self, timeline: ItemTimeline) -> BookedItem:
        state, opening = timeline.states[-1], timeline.opening.claim
        latest = max(reversed(state.evidence), key=lambda said: said.at).entry.origin
        return BookedItem(
            item_id=timeline.item_id,
            opened_in=timeline.group,
            ordinal=opening.ordinal,
            subject=state.subject.mention,
            entity_id=state.subject.entity_id,
            predicate=opening.predicate,
            text=state.text,
            status=state.status,
            is_open=state.is_open,
            date=state.date,
            key=state.key,
            properties=state.properties,
            parties={name: party.mention for name, party in state.parties.items()},
            first_said_at=timeline.states[0].since,
            last_said_at=latest.said_at,
            chat=latest.chat,
            message_id=latest.message_id,
            speaker_id=latest.speaker_id,
            sources=tuple({said.entry.origin.source: None for one in timeline.states for said in one.evidence}),
        )


def _as_logged(entry: Entry) -> tuple[int, int, str]:
    return entry.seq, len(entry.claim_id), entry.claim_id


def _place(entry: Entry) -> _Place:
    return entry.origin.said_at, entry.origin.chat or ""


def _latest_first(items: Iterable[BookedItem]) -> list[BookedItem]:
    """Messages may share a time. Their ids then decide, as in fusion, and never the order in which claims were read."""

    def order(item: BookedItem) -> tuple[datetime, datetime, int, str, int, str]:
        message_id = item.message_id or ""
        return item.last_said_at, item.first_said_at, len(message_id), message_id, item.ordinal, item.item_id

    return sorted(items, key=order, reverse=True)
