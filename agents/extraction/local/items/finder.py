"""Turns the passages of a message into claims that open items or follow them up."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from retold.agents.extraction.item_book import BookedItem
from retold.agents.extraction.local.items import targets
from retold.agents.extraction.local.items.choice import choose, is_own, may_matter
from retold.agents.extraction.local.items.classifier import fitted
from retold.agents.extraction.local.items.dates import fitting, resolve
from retold.agents.extraction.local.items.follow_ups import Change, change_in
from retold.agents.extraction.local.items.owners import is_same
from retold.agents.extraction.local.items.passages import Passage
from retold.agents.extraction.local.items.scene import Scene
from retold.schemas.claims import Claim, FactClaim, ItemClaim, NameClaim
from retold.schemas.errors import InvalidInput

_FOLLOWED = 0.8  # the confidence of a follow-up
_SAME_BREATH = timedelta(minutes=10)
_SCHEDULED = frozenset({"plan", "commitment"})
_WISHES = frozenset({"preference", "instruction", "decision"})
_MORE_NEWS = 3  # topics beyond those of the plan that an event fulfils, for it to be an item as well


class ItemFinder:
    def __init__(self, scene: Scene, known: Sequence[Claim]) -> None:
        """`known` is what the grammar has made of the same message. Earlier items among it spare a second parse."""
        self._scene, self._facts = scene, [claim for claim in known if not isinstance(claim, ItemClaim)]
        self._owners = {(one.text, one.predicate): one.subject for one in known if isinstance(one, ItemClaim)}
        self._claims: list[ItemClaim] = []

    def claims(self) -> list[ItemClaim]:
        before: Passage | None = None  # the passage before, unless it gave a claim
        for passage in self._scene.passages:
            made = len(self._claims)
            with suppress(InvalidInput):  # not in this ontology, too long, or not this speaker's to say
                self._read(passage, before)
            before = passage if made == len(self._claims) else None
        return self._claims

    def _read(self, passage: Passage, before: Passage | None) -> None:
        to_assistant = self._scene.is_to_assistant
        if not may_matter(passage, to_assistant=to_assistant) or self._scene.leads_in(passage):
            return
        odds = fitted().odds(passage)
        if change := change_in(passage, odds, self._scene):
            self._follow_up(passage, change, _FOLLOWED)
            news = targets.gist(passage).topics - targets.gist_of(change.item.text).topics
            if change.status != "done" or change.item.predicate != "plan" or len(news) < _MORE_NEWS:
                return
        choice = choose(passage, odds, to_assistant=to_assistant, elaborates=bool(self._claims))
        if choice and not (passage.has("sarcasm") or self._is_fact(passage, choice.predicate)):
            self._keep(passage, *choice, before)

    def _keep(self, passage: Passage, predicate: str, confidence: float, before: Passage | None) -> None:
        scene, text = self._scene, self._scene.quote(passage)
        owner = self._owners.get((text, predicate)) or scene.owners.of(passage, predicate)
        terms = scene.window.ontology.predicates.get(predicate)
        if not (
            owner and terms and (owner != scene.owners.speaker or scene.is_to_assistant or is_own(passage, predicate))
        ):
            return
        date = self._date(passage, predicate, before)
        if predicate in _SCHEDULED and date and date < scene.today.isoformat()[: len(date)]:
            return
        to = scene.owners.promised(passage, owner) if terms.properties.get("to") == "entity" else None
        parties = {"to": to} if to else {}
        claim = ItemClaim(
            subject=owner, predicate=predicate, text=text, quote=text, confidence=confidence, date=date, parties=parties
        )
        said, known = targets.gist(passage), [item for item in scene.known() if is_same(item.subject, owner)]
        repeated = [item for item in known if _may_repeat(claim, item) and targets.repeats(said, item, bool(date))]
        if repeated and not passage.has("another"):
            self._claims.append(scene.book.repeat(scene.message, repeated[0], claim))
            return
        self._claims.append(scene.book.open(scene.message, claim, among=scene.book.within_reach(scene.message)))
        for item in known if predicate in _WISHES and not scene.message.forwarded_from else ():
            is_rival = item.predicate in _WISHES and not scene.last_spoke_of(scene.message, item) and item.text != text
            if is_rival and targets.gives_up(said, item, is_change=passage.has("change")):
                self._follow_up(passage, Change(item, ends="replaced"), confidence)

    def _follow_up(self, passage: Passage, change: Change, confidence: float) -> None:
        scene, (item, status, date, ends) = self._scene, change
        quote = scene.quote(passage)
        claim = scene.book.follow_up(scene.message, item, quote, confidence, status=status, date=date, ends=ends)
        self._claims.append(claim)

    def _is_fact(self, passage: Passage, predicate: str) -> bool:
        """Whether facts hold all that it says. They hold no schedule, no ranking, and no day of an event."""
        if predicate == "instruction" or (predicate in (*_SCHEDULED, "event") and self._has_own_date(passage)):
            return False
        if any(term.lemma in ("prefer", "предпочитать") for term in passage.terms):
            return False
        spans, is_stated = [], False
        for claim in self._facts:
            start = self._scene.message.text.find(quote := claim.quote or "", max(passage.start - len(quote), 0))
            holds = isinstance(claim, FactClaim)
            is_alias = isinstance(claim, NameClaim) and bool(claim.subject.aliases)
            if quote and 0 <= start < passage.end and (holds or is_alias or predicate == "note"):
                spans.append(range(start, start + len(quote)))
                is_stated = is_stated or (isinstance(claim, FactClaim) and claim.predicate != "pet")
        left = [term for term in passage.terms if term.is_topic and not any(term.start in span for span in spans)]
        spare = is_stated * (1 if self._scene.is_to_assistant else 2)
        return bool(spans) and len(left) <= spare and not any(term.kind in ("AILMENT", "DEVICE") for term in left)

    def _has_own_date(self, passage: Passage) -> bool:
        """Beyond the one that is a birthday's value."""
        said = self._scene.quote(passage)
        stated = (claim for claim in self._facts if isinstance(claim, FactClaim) and claim.predicate == "birthday")
        return len(passage.dates) > any(claim.quote and claim.quote in said for claim in stated)

    def _date(self, passage: Passage, predicate: str, before: Passage | None) -> str | None:
        if predicate not in (*_SCHEDULED, "event"):
            return None
        ahead = predicate != "event"
        dated = passage if passage.dates or not ahead else self._lender(passage, predicate, before)
        phrases = fitting(dated.dates, ahead=ahead) if dated else []
        if ahead and len(phrases) > 1 and phrases[0].is_today:
            phrases = phrases[1:]  # "today I booked it for June"
        dates = (resolve(p.parts, self._scene.today, ahead=ahead, due=predicate == "commitment") for p in phrases)
        return next(filter(None, dates), None)

    def _lender(self, passage: Passage, predicate: str, before: Passage | None) -> Passage | None:
        """The words just before, if they have the date that this passage lacks: "can you do it by Friday?"."""
        scene = self._scene
        if before and len(before.dates) == 1 and not (before.is_question or before.dates[0].is_today):
            return before
        for message, said in scene.context if not self._claims else ():
            dated = [one for one in said if one.dates]
            if len(dated) != 1 or len(dated[0].dates) != 1 or message.sent_at.date() != scene.today:
                continue
            if message.sender.id != scene.message.sender.id:
                shares = targets.gist(*said).all & targets.gist(passage).all
                return dated[0] if predicate == "commitment" and shares else None
            is_close = scene.message.sent_at - message.sent_at < _SAME_BREATH and message is scene.earlier[-1]
            is_used = dated[0].is_question or any(scene.last_spoke_of(message, item) for item in scene.known())
            return dated[0] if is_close and not (is_used or dated[0].dates[0].is_today) else None
        return None


def _may_repeat(claim: ItemClaim, item: BookedItem) -> bool:
    """Two similar promises are two, if their dates differ or those to whom they are made."""
    alike = item.predicate == claim.predicate or {item.predicate, claim.predicate} <= _SCHEDULED
    is_to_same = all(is_same(item.parties.get(name, party), party) for name, party in claim.parties.items())
    is_same_day = claim.date == item.date or (not claim.date and claim.predicate != "event")
    return alike and (item.is_open or not item.status) and is_same_day and is_to_same
