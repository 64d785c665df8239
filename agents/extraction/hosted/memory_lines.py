"""Writes what is known of a window's people, keeping within a prompt's room what its messages need most."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from retold.agents.extraction.hosted.refs import Refs
from retold.agents.extraction.item_book import BookedItem
from retold.agents.extraction.window import Window
from retold.agents.memory import KnownFact, Memory, Profile
from retold.agents.memory_text import literal, relation_text
from retold.agents.values import value_key
from retold.schemas import ids
from retold.schemas.claims import Claim, FactClaim, Mention, NameClaim, Reading, RelationClaim
from retold.schemas.ontology import Rule

ITEMS, LATEST = "items", "latest"
MAX_ITEM_TEXT = 120
MAX_MEMBERS = 12

# The rank of a person's first line of each kind, and what each further one adds. The lowest ranks are shown.
_RANKS = {"open": (0, 1), "slot": (1, 0.3), "relation": (2, 0.5), "item": (3, 1), "minor": (6, 1), "past": (7, 1)}
_SHARED_WORD, _SILENT = -2, 2
_STEM = 4
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_WORD = re.compile(r"[^\W\u2e80-\ud7af]+")
_UNSPACED = re.compile(r"(?=([\u2e80-\ud7af]{2}))")  # Chinese, Japanese and Korean go by pairs of characters


class Line(NamedTuple):
    place: str  # an entity's ref, `ITEMS` or `LATEST`
    kind: str
    owner: object
    words: str
    text: Callable[[], str]  # writing it gives out refs, so only those that are shown are written


def stems(text: str) -> dict[str, str]:
    """The starts of the words that can tell one thing from another, each with its word."""
    long = (word for word in _WORD.findall(text) if len(word) >= _STEM or (len(word) > 1 and not word.islower()))
    return {word.casefold()[: None if word.isdigit() else _STEM]: word for word in (*long, *_UNSPACED.findall(text))}


def stems_in(lines: Iterable[str]) -> frozenset[str]:
    """Of people's own words in these lines, which are the JSON strings."""
    return frozenset(stem for line in lines for said in _STRING.findall(line) for stem in stems(said))


class MemoryLines:
    def __init__(self, window: Window, refs: Refs, memory: Memory) -> None:
        self._window, self._refs, self._memory = window, refs, memory
        self._said: dict[str, dict[str, str]] = {}  # by each sender's entity id
        for message in window.messages:
            self._said.setdefault(ids.entity_id(window.space, message.sender.id), {}).update(stems(message.text))
        self._senders = {refs.of_named(message.sender) for message in window.messages}
        self._in_profiles: set[tuple[object, ...]] = set()

    def best(self, lines: Sequence[Line], room: int) -> tuple[dict[str, list[str]], int]:
        """The lines that fit, by place and in their given order, and the characters to spare."""
        said = {stem for own in self._said.values() for stem in own}
        shared = [min(2, len(said.intersection(stems(line.words)))) for line in lines]
        ranks, count = dict[int, float](), Counter[tuple[object, str]]()
        for at in sorted(range(len(lines)), key=lambda at: -shared[at]):
            _, kind, owner, *_ = lines[at]
            first, step = _RANKS[kind]
            ranks[at] = first + step * count[owner, kind] + _SHARED_WORD * shared[at]
            ranks[at] += 0 if owner in self._senders else _SILENT
            count[owner, kind] += 1
        written = {}
        for at in sorted(ranks, key=lambda at: (ranks[at], at)):
            if room <= 0:
                break
            written[at] = lines[at].text()
            room -= len(written[at]) + 3
        by_place: dict[str, list[str]] = {}
        for at in sorted(written):
            by_place.setdefault(lines[at].place, []).append(written[at])
        return by_place, max(room, 0)

    def of_profile(self, ref: str, profile: Profile) -> Iterator[Line]:
        for tense, facts in (("", profile.facts), ("announced ", profile.announced), ("past ", profile.history)):
            for fact in facts:
                self._in_profiles.add((ref, fact.predicate, value_key(fact.value), tense == "past "))
                kind = "past" if tense == "past " else self._kind_of(fact.predicate)
                yield Line(ref, kind, ref, fact.value, partial(_fact, tense, fact))
        for relation in profile.relations:
            if not self._window.ontology.mirrored_by(relation.relation_type):
                others = [member for member in relation.members if member.entity_id != profile.entity_id]
                words = " ".join(f"{member.name} {member.label or ''}" for member in others)
                self._in_profiles.add((ref, relation.relation_type, relation.current))
                text = partial(relation_text, relation, profile.entity_id, self._refs.of_entity)
                yield Line(ref, "relation" if relation.current else "past", ref, words, text)

    def of_claims(self, claims: Sequence[Claim]) -> Iterator[Line]:
        """Latest first, and only those that the profiles do not show yet. Call it after `of_profile`."""
        seen: set[object] = set()
        for claim in reversed(claims):
            if isinstance(claim, FactClaim):
                owner, kind = self._owner(claim.subject), self._kind_of(claim.predicate)
                value = owner, claim.predicate, value_key(claim.value)
                over = claim.reading in (Reading.ENDED, Reading.DENIED)
                is_shown = (*value, True) in self._in_profiles or (not over and (*value, False) in self._in_profiles)
                key: object = value[:2] if kind == "slot" else value
                if not (is_shown or key in seen):
                    yield Line(LATEST, kind, owner, claim.value, partial(self._claim, claim))
                seen.add(key)
            elif isinstance(claim, RelationClaim):
                key = claim.relation_type, frozenset(self._owner(member.entity) for member in claim.members)
                names = [member.entity.name for member in claim.members]
                owner, current = self._owner(claim.members[0].entity), claim.reading is not Reading.ENDED
                is_shown = (owner, claim.relation_type, current) in self._in_profiles and all(
                    map(self._is_listed, names)
                )
                if not (is_shown or key in seen):
                    yield Line(LATEST, "relation", owner, " ".join(filter(None, names)), partial(self._claim, claim))
                seen.add(key)
            elif isinstance(claim, NameClaim) and claim.quote and not self._refs.of_mention(claim.subject):
                yield Line(LATEST, "minor", None, claim.subject.name or "", partial(self._claim, claim))

    def of_items(self, items: Iterable[BookedItem]) -> Iterator[Line]:
        for item in items:
            words = f"{item.text} {item.key or ''}"
            kind = "open" if item.is_open else "item"
            yield Line(ITEMS, kind, self._owner(item.subject), words, partial(self._item, item))

    def of_hidden_items(self, items: Iterable[tuple[BookedItem, set[str | None]]]) -> Iterator[Line]:
        """Shows only words that someone who spoke of the item has just written here, so they can follow it up."""
        for item, speakers in items:
            own = stems(f"{item.text} {item.key or ''}")
            for speaker in sorted(self._said.keys() & speakers) if item.is_open or not item.status else ():
                if words := " ".join(word for stem, word in self._said[speaker].items() if stem in own):
                    owner = self._refs.of_mention(Mention(entity_id=speaker))
                    text = partial(self._hidden_item, item, owner, words)
                    yield Line(ITEMS, "open" if item.is_open else "item", owner, words, text)
                    break

    def _kind_of(self, name: str) -> str:
        predicate = self._window.ontology.predicates.get(name)
        return "minor" if not predicate or predicate.rule is Rule.MANY else "slot"

    def _owner(self, mention: Mention) -> object:
        return self._refs.of_mention(mention) or mention

    def _is_listed(self, name: str | None) -> bool:
        return not name or any(self._refs.is_called(ref, name) for ref in self._refs.referents)

    def _item(self, item: BookedItem) -> str:
        text = literal(item.text, MAX_ITEM_TEXT)
        parts = [self._refs.of_item(item), self._who(item.subject), item.predicate, text, item.status, item.date]
        parts += [f"{name}={literal(str(value))}" for name, value in item.properties.items()]
        parts += [f"{name}={self._who(party)}" for name, party in item.parties.items()]
        return " ".join(filter(None, (*parts, None if item.date else f"said {item.last_said_at.date()}")))

    def _hidden_item(self, item: BookedItem, speaker: str | None, words: str) -> str:
        return f"{self._refs.of_item(item)} {item.predicate} told elsewhere by {speaker}, with {literal(words)}"

    def _claim(self, claim: FactClaim | RelationClaim | NameClaim) -> str:
        if isinstance(claim, NameClaim):
            return f"{self._who(claim.subject)} was mentioned"
        if isinstance(claim, FactClaim):
            line = f"{self._who(claim.subject)} {claim.predicate} {literal(claim.value)}"
            line += f" from {claim.valid_from}" if claim.valid_from else ""
        else:
            members = (f"{member.role} {self._who(member.entity)}" for member in claim.members[:MAX_MEMBERS])
            line = f"{claim.relation_type}: {'; '.join(members)}"
        return line if claim.reading is Reading.PLAIN else f"{line} ({claim.reading})"

    def _who(self, mention: Mention) -> str:
        ref = self._refs.of_mention(mention)
        if ref in self._senders:
            return ref
        if ref:
            return f"{ref} {literal(next(iter(self._refs[ref].names), ''))}"
        if mention.entity_id:  # its name was looked up, maybe in what these people may not see
            known = self._memory.profiles([mention.entity_id]).get(mention.entity_id)
            return f"{self._refs.of_entity(known.entity_id, known.name)} {literal(known.name)}" if known else "someone"
        name = mention.name or mention.handle
        who = literal(name) if name else "someone"
        return f"{who} ({literal(mention.via.label)} of {self._who(mention.via.of)})" if mention.via else who


def _fact(tense: str, fact: KnownFact) -> str:
    start = "" if fact.observed else f" from {fact.valid_from[:10]}"
    return f"{tense}{fact.predicate} {literal(fact.value)}{start}"
