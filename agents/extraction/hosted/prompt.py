"""Writes a model's first request: the instructions and tools, then a window and the memory of the people in it."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from string import Template

import orjson

from retold.agents.extraction.hosted.refs import Referent, Refs
from retold.agents.extraction.window import Message, Window
from retold.agents.memory import Memory, Profile
from retold.agents.memory_text import entity_text, literal, profile_lines
from retold.agents.models.interface import Request, Tool, UserTurn
from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON, Claim, FactClaim, Mention, NameClaim, Reading
from retold.schemas.ontology import Ontology, Predicate, RelationType, Rule
from retold.schemas.people import Named

MAX_ROSTER = 20
MAX_NAMED_PROFILES = 8
MAX_MENTIONS = 20
MAX_CLAIMS = 8
MAX_CONTEXT_TEXT = 400
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_RULES = {Rule.ONE: "one value at a time", Rule.LIFE: "one value for life", Rule.MANY: "many values"}
_WORD = re.compile(r"\w{3,}")


class Prepared(Frozen):
    """A first request and what its ids mean, so that a reply can be read after memory has changed.

    It holds chat text and memory: whoever stores it must erase it with them.
    """

    system: str
    prompt: str
    referents: dict[str, Referent]
    revisions: tuple[tuple[str, int], ...]

    @property
    def request(self) -> Request:
        return Request(self.system, (UserTurn(self.prompt),), tools())

    def fits(self, window: Window) -> bool:
        return self.revisions == _revisions(window)


def message_refs(window: Window) -> dict[str, Message]:
    return {f"m{number}": message for number, message in enumerate(window.messages, 1)}


def context_of(window: Window) -> list[Message]:
    """The messages that are shown but may not be quoted, oldest first."""
    shown = {message.id for message in (*window.earlier, *window.messages)}
    targets = {message.reply_to for message in window.messages} - shown
    return [*(message for key, message in window.replied_to.items() if key in targets), *window.earlier]


def prepare(window: Window, memory: Memory | None, latest: Sequence[Claim] = ()) -> Prepared:
    """`latest` are claims that memory hasn't been given yet. With no memory, only names are shown."""
    refs, new = Refs(window.space), message_refs(window)
    context = {f"c{number}": message for number, message in enumerate(context_of(window), 1)}
    shown = context | new
    people = _people(window, list(context.values()), refs, memory)
    claims = [*(memory.latest_claims(window.chat) if memory else ()), *latest]
    # Every sender has a name claim, which says nothing that the list of people doesn't.
    claims = [claim for claim in claims if claim.quote or not isinstance(claim, NameClaim)][-MAX_CLAIMS:]
    lines = _MessageLines(refs, {message.id: ref for ref, message in shown.items()})
    sections = {
        "People and what is known of them": people,
        "Latest claims from this chat": [_claim(claim, refs) for claim in claims],
        "Earlier messages (not quotable)": [lines.of(ref, m, MAX_CONTEXT_TEXT) for ref, m in context.items()],
        "New messages": [lines.of(ref, message, None) for ref, message in new.items()],
    }
    return Prepared(
        system=system_prompt(window.ontology),
        prompt="\n\n".join("\n".join([f"# {title}", *body]) for title, body in sections.items() if body),
        referents=refs.referents,
        revisions=_revisions(window),
    )


def _revisions(window: Window) -> tuple[tuple[str, int], ...]:
    return tuple((message.id, message.revision) for message in window.messages)


def _people(window: Window, context: list[Message], refs: Refs, memory: Memory | None) -> list[str]:
    """Memory is shown for those who take part, and for the few others whom the new messages name."""
    messages = (*window.messages, *context)
    text = "\n".join(message.text for message in window.messages).casefold()
    # Senders come first, so that an @mention of one shares their ref.
    senders = {message.sender.id: message.sender for message in messages}
    taking_part = [refs.of_named(sender) for sender in senders.values()]
    silent = [sender for sender in window.roster if sender.id not in senders]
    for sender in sorted(silent, key=lambda sender: not _is_named(sender.name, text))[:MAX_ROSTER]:
        refs.of_named(sender)
    taking_part += [refs.of_named(named) for message in messages for named in _named_by(message)]
    in_chat = list(refs.referents)
    profiles = _profiles(taking_part, refs, memory)
    known = {ref: profile_lines(profile, refs.of_entity) for ref, profile in profiles.items()}

    labelled = {
        member.entity_id
        for profile in profiles.values()
        for relation in profile.relations
        for member in relation.members
        if member.label and _is_named(member.label, text)
    }
    named = [
        ref
        for ref, referent in refs.referents.items()
        if ref not in taking_part
        and (labelled.intersection(referent.entity_ids) or any(_is_named(n, text) for n in referent.names))
    ]
    for ref, profile in _profiles(named[:MAX_NAMED_PROFILES], refs, memory).items():
        profiles[ref], known[ref] = profile, profile_lines(profile, refs.of_entity)

    lines = []
    for ref in dict.fromkeys([*in_chat, *profiles]):
        heading = _heading(ref, refs[ref].mention, profiles.get(ref))
        lines += [heading if ref in in_chat else f"{heading} (not in this chat)", *known.get(ref, ())]
    return lines


def _named_by(message: Message) -> list[Named]:
    return [*message.mentions[:MAX_MENTIONS], *filter(None, [message.forwarded_from])]


def _is_named(name: str, text: str) -> bool:
    """Loose on purpose, to allow for case endings: a false match costs only a few tokens."""
    word = _WORD.search(name.casefold())
    return word is not None and word[0][: max(len(word[0]) - 1, 3)] in text


def _profiles(wanted: list[str], refs: Refs, memory: Memory | None) -> dict[str, Profile]:
    by_entity = {refs[ref].entity_ids[0]: ref for ref in wanted if refs[ref].entity_ids}
    found = memory.profiles(list(by_entity)) if memory and by_entity else {}
    profiles = {ref: found[entity_id] for entity_id, ref in by_entity.items() if entity_id in found}
    for ref, profile in profiles.items():
        refs.identify(ref, profile)
    return profiles


def _heading(ref: str, mention: Mention, profile: Profile | None) -> str:
    if profile:
        heading = entity_text(profile, ref)
    else:
        heading = f"{ref} {literal(mention.name) if mention.name else '(unnamed)'}"
        heading += "" if mention.kind == PERSON else f" ({mention.kind})"
    return f"{heading} handle {literal(mention.handle)}" if mention.handle else heading


def _claim(claim: Claim, refs: Refs) -> str:
    if isinstance(claim, NameClaim):
        return f"{_who(claim.subject, refs)} was mentioned"
    if isinstance(claim, FactClaim):
        line = f"{_who(claim.subject, refs)} {claim.predicate} {literal(claim.value)}"
    else:
        members = (f"{member.role} {_who(member.entity, refs)}" for member in claim.members[:MAX_MENTIONS])
        line = f"{claim.relation_type}: {'; '.join(members)}"
    return line if claim.reading is Reading.PLAIN else f"{line} ({claim.reading})"


def _who(mention: Mention, refs: Refs) -> str:
    if ref := refs.of_mention(mention):
        return ref
    name = mention.name or mention.handle
    who = literal(name) if name else "someone"
    if mention.entity_id and name:
        return f"{refs.of_entity(mention.entity_id, name)} {who}"
    return f"{who} ({literal(mention.via.label)} of {_who(mention.via.of, refs)})" if mention.via else who


class _MessageLines:
    def __init__(self, refs: Refs, by_id: dict[str, str]) -> None:
        self._refs, self._by_id = refs, by_id
        self._senders: dict[tuple[str, str], str] = {}

    def of(self, ref: str, message: Message, limit: int | None) -> str:
        sender, day = message.sender, message.sent_at.date()
        if (key := (sender.id, sender.name)) not in self._senders:
            self._senders[key] = f"{self._refs.of_named(sender)} {literal(sender.name)}"
        head = f"{ref} {day} {_WEEKDAYS[day.weekday()]} {self._senders[key]}"
        return f"{head}{self._notes(message)}: {literal(message.text, limit)}"

    def _notes(self, message: Message) -> str:
        notes: list[str] = [] if message.sender.role == "user" else [message.sender.role]
        if message.reply_to:
            notes.append(f"reply to {self._by_id.get(message.reply_to, 'a message not shown')}")
        if message.mentions:
            notes.append(f"mentions {' '.join(map(self._refs.of_named, message.mentions[:MAX_MENTIONS]))}")
        if message.forwarded_from:
            notes.append(f"forward, written by {self._refs.of_named(message.forwarded_from)}")
        return f" [{'; '.join(notes)}]" if notes else ""


@cache
def tools() -> tuple[Tool, ...]:
    return tuple(Tool(**tool) for tool in orjson.loads(_read("tools.json")))


def last_turn_notice() -> str:
    return _read("last_turn.txt")


def system_prompt(ontology: Ontology) -> str:
    """It is the same for every window of a space, so the provider caches it."""
    lines = [f"Entity kinds: {', '.join(ontology.kinds)}"]
    for rule, meaning in _RULES.items():
        if terms := [_predicate(name, p) for name, p in ontology.predicates.items() if p.rule is rule]:
            lines.append(f"Predicates, {meaning}: {', '.join(terms)}")
    lines.append("Relation types, with their roles:")
    lines += [_relation(name, relation) for name, relation in ontology.relations.items()]
    return Template(_read("system.txt")).substitute(ontology="\n".join(lines))


def _predicate(name: str, predicate: Predicate) -> str:
    mirror = f"records {predicate.relation} too, so give only the fact" if predicate.relation else ""
    notes = "; ".join(filter(None, (predicate.description, mirror)))
    return f"{name} ({notes})" if notes else name


def _relation(name: str, relation: RelationType) -> str:
    size = f"{relation.min_members}-{relation.max_members} members" if relation.max_members > 2 else ""
    notes = "; ".join(filter(None, (size, relation.description)))
    return f"- {name}: {', '.join(relation.roles)}" + (f" ({notes})" if notes else "")


@cache
def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8").strip()
