"""Reads a passage as news of an earlier item: it is done, off, moved, or to be forgotten."""

from collections.abc import Sequence
from typing import NamedTuple

from retold.agents.extraction.item_book import BookedItem
from retold.agents.extraction.local.items import targets
from retold.agents.extraction.local.items.classifier import FOLLOW_UPS, PREDICATES, Odds
from retold.agents.extraction.local.items.dates import fitting, resolve
from retold.agents.extraction.local.items.owners import is_same
from retold.agents.extraction.local.items.passages import Passage
from retold.agents.extraction.local.items.scene import Scene
from retold.schemas.claims import Ending

_POSSIBLE, _LIKELY = 0.25, 0.55


class Change(NamedTuple):
    """With nothing but the item, it confirms."""

    item: BookedItem
    status: str | None = None
    date: str | None = None
    ends: Ending | None = None


def change_in(passage: Passage, odds: Odds, scene: Scene) -> Change | None:
    label = _label(passage, odds)
    may_fulfil = odds["event"] + odds["done"] > _LIKELY and not passage.is_question
    if scene.message.forwarded_from or not (label or may_fulfil):
        return None
    return _Reading(passage, scene).change(label, may_fulfil, is_sure=bool(label and odds[label] > _LIKELY))


def _label(passage: Passage, odds: Odds) -> str | None:
    label = max(FOLLOW_UPS, key=odds.__getitem__)
    if odds[label] < max(_POSSIBLE, *(odds[name] for name in PREDICATES)):
        is_changed = any(not date.is_today for date in passage.dates) and odds["event"] < _POSSIBLE
        is_moved = passage.dates and (passage.has("moved") or (is_changed and passage.has("change")))
        if is_moved and not passage.has("another"):
            label = "moved"
        elif passage.has("cancelled"):
            label = "cancelled"
        else:
            return None
    if label == "withdrawn":
        is_refused = passage.has("keep") or (passage.is_question and not passage.has("request"))
        return None if is_refused else label
    if label == "cancelled" and (passage.has("still_on") or not (passage.has(label) or "CANCEL" in passage.kinds)):
        return None
    if label == "moved":
        if not ("MOVE" in passage.kinds or any(map(passage.has, ("moved", "change", "proposal", "late")))):
            return None
        return None if "IF" in passage.kinds or (passage.is_question and not passage.has("proposal")) else label
    return None if passage.is_question or passage.kinds & {"IF", "WOULD"} or passage.has("unsure") else label


class _Reading:
    def __init__(self, passage: Passage, scene: Scene) -> None:
        self._passage, self._scene, self._said = passage, scene, targets.gist(passage)
        self._known = scene.known()
        self._earlier = [item for item in self._known if not scene.last_spoke_of(scene.message, item)]
        self._open = [item for item in self._earlier if item.is_open]

    def change(self, label: str | None, may_fulfil: bool, *, is_sure: bool) -> Change | None:
        if label == "withdrawn":
            item = self._withdrawn()
            return Change(item, ends="withdrawn") if item else None
        dates = [resolve(phrase.parts, self._scene.today, ahead=True) for phrase in self._passage.dates]
        item = targets.named(self._said, self._open, dates)
        if not item and is_sure and label:
            item = self._meant(label)
        if not item or not self._is_about(item):
            return None
        if label == "cancelled":
            return Change(item, status=label)
        if label == "moved":
            return Change(item, date=date) if (date := self._new_date(item)) else None
        return Change(item, status="done") if (label or may_fulfil) and self._fulfils(item, bool(label)) else None

    def _is_about(self, item: BookedItem) -> bool:
        """My sister's not going to Lisbon, or your trip being off, leaves mine as it is."""
        if any(term.word in ("your", "твоя", "твой", "твою") for term in self._passage.body[:2]):
            return item.predicate == "commitment"
        owner = self._scene.owners.of(self._passage, "event")
        return not owner or owner == self._scene.owners.speaker or is_same(owner, item.subject)

    def _new_date(self, item: BookedItem) -> str | None:
        passage, is_old = self._passage, self._passage.lexicon.cues["old_date"].search
        new = [
            one for one in fitting(passage.dates, ahead=True) if not is_old(passage.folded[: one.start - passage.start])
        ]
        due = item.predicate == "commitment"
        dates = [resolve(phrase.parts, self._scene.today, ahead=True, due=due) for phrase in new]
        return next((date for date in reversed(dates) if date != item.date), None)

    def _fulfils(self, item: BookedItem, says_done: bool) -> bool:
        said, today = self._said, self._scene.today
        days = (resolve(phrase.parts, today, ahead=False) for phrase in fitting(self._passage.dates, ahead=False))
        if said.is_negated or any(day and day < item.first_said_at.date().isoformat()[: len(day)] for day in days):
            return False
        if item.predicate == "plan" and (item.date or "") > today.isoformat():
            return bool(said.deeds & targets.gist_of(item.text).deeds)  # booking a trip is not making it
        known = targets.gist_of(item.text)
        if item.predicate == "plan" and not says_done and not targets.covers(said, known):
            return False  # another flight to Oslo is not the concert in Oslo
        if says_done and not said.deeds:
            return True
        went = "GO" in self._passage.kinds and item.predicate == "plan" and bool(item.date)
        return went or targets.does_the_deed(said, item)

    def _meant(self, label: str) -> BookedItem | None:
        """The open item of this chat that "it" means."""
        here = [item for item in self._open if item.chat == self._scene.window.chat]
        if self._said.all:
            return None
        if label == "done":
            here = [item for item in here if item.predicate == "commitment" or targets.gist_of(item.text).deeds]
        is_spoken_of, item = self._spoken_of(here)
        if is_spoken_of:
            return item
        if label == "done" and (item := targets.by_deed(self._said, here)):
            return item
        recent = {message.id for message in self._scene.earlier}
        return here[0] if len(here) == 1 and here[0].message_id in recent else None

    def _spoken_of(self, items: Sequence[BookedItem]) -> tuple[bool, BookedItem | None]:
        """Whether the words just before say what "it" is, and the item, if it is one."""
        own = [one for one in self._scene.passages if one.end <= self._passage.start]
        for spoken in (own, *(spoken for _, spoken in self._scene.context)):
            if (about := targets.gist(*spoken)).all:
                item = targets.named(about, items)
                if item or any(one.is_question or one.has("request") for one in spoken):
                    return True, item
        return False, None

    def _withdrawn(self) -> BookedItem | None:
        scene = self._scene
        if not (self._passage.has("forget") or "FORGET" in self._passage.kinds):
            return None
        if self._said.all or self._said.choices:
            return targets.named(self._said, self._earlier)
        here = [item for item in self._known if item.chat == scene.window.chat]
        mine = [message.id for message in scene.earlier if message.sender.id == scene.message.sender.id]
        for message_id in (scene.message.reply_to, scene.message.id, *mine[-1:]):
            if message_id and (item := next((item for item in here if item.message_id == message_id), None)):
                return item
        return None if scene.is_to_assistant else self._spoken_of(here)[1]
