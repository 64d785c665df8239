"""Writes a model's first request: a window's messages, and what is known of the people in it."""

import re
from collections.abc import Iterator, Mapping
from datetime import date

from retold.agents.extraction.hosted.instructions import system_prompt, tools
from retold.agents.extraction.hosted.memory_lines import ITEMS, LATEST, MemoryLines, stems_in
from retold.agents.extraction.hosted.refs import Referent, Refs
from retold.agents.extraction.hosted.window_memory import WindowMemory
from retold.agents.extraction.item_book import BookedItem
from retold.agents.extraction.window import Message, Window
from retold.agents.memory import Memory, Profile
from retold.agents.memory_text import entity_text, literal
from retold.agents.models.interface import Request, UserTurn
from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON
from retold.schemas.people import Attachment, Named

# Characters for a window, and more for each of its messages: a live message pays for all that comes with it.
MEMORY_ROOM, MEMORY_A_MESSAGE = 700, 40
EARLIER_ROOM, EARLIER_A_MESSAGE = 550, 10
MAX_EARLIER_TEXT = 360
MAX_ROSTER = 20
MAX_NAMED_PROFILES = 8
MAX_MENTIONS = 20
MAX_ATTACHMENTS = 5
MAX_DESCRIPTION = 400
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_WORD = re.compile(r"\w{3,}")


class Prepared(Frozen):
    """A first request and what its ids mean, so that a reply can be read after memory has changed.

    It holds chat text and memory: whoever stores it must erase it with them.
    """

    system: str
    prompt: str
    referents: dict[str, Referent]
    items: dict[str, BookedItem]
    revisions: tuple[tuple[str, int], ...]
    audience: tuple[str, ...]  # who was in the chat, if the memory may come from their other chats
    remembered: frozenset[str]  # the stems of that memory
    spare: int  # characters of the memory's room

    @property
    def request(self) -> Request:
        return Request(self.system, (UserTurn(self.prompt),), tools(), effort="low")

    def fits(self, window: Window) -> bool:
        return self.revisions == _revisions(window)


def message_refs(window: Window) -> dict[str, Message]:
    return {f"m{number}": message for number, message in enumerate(window.messages, 1)}


def context_of(window: Window) -> list[Message]:
    """The messages that are shown but may not be quoted, oldest first: the latest, and those replied to."""
    targets = {message.reply_to for message in window.messages} - {message.id for message in window.messages}
    room, shown = EARLIER_ROOM + EARLIER_A_MESSAGE * len(window.messages), []
    for message in reversed(window.earlier):
        if room > 0 or message.id in targets:
            shown.append(message)
            room -= min(len(message.text), MAX_EARLIER_TEXT) + len(message.sender.name) + 16
    far = targets - {message.id for message in shown}
    return [*(message for key, message in window.replied_to.items() if key in far), *reversed(shown)]


def prepare(window: Window, memory: WindowMemory | None) -> Prepared:
    """With no memory, only names are shown."""
    refs, new = Refs(window.space), message_refs(window)
    context = {f"c{number}": message for number, message in enumerate(context_of(window), 1)}
    taking_part = _listed(window, [*window.messages, *context.values()], refs)
    in_chat = list(refs.referents)
    profiles = _profiles(window, taking_part, refs, memory.visible) if memory else {}
    known, spare = _known(window, profiles, refs, memory) if memory else ({}, 0)
    people = []
    for ref in dict.fromkeys([*in_chat, *(ref for ref in profiles if ref in known)]):
        heading = _heading(ref, refs[ref], profiles.get(ref)) + ("" if ref in in_chat else " (not in this chat)")
        people += [heading, *(f"  {line}" for line in known.get(ref, ()))]
    remembered = {"People": people, "Items": known.get(ITEMS), "Lately recorded, latest first": known.get(LATEST)}
    lines = _MessageLines(refs, {message.id: ref for ref, message in (context | new).items()})
    said = {"Earlier messages": list(lines.of(context, cut=True)), "New messages": list(lines.of(new, cut=False))}
    audience = memory.visible.audience if memory else ()
    return Prepared(
        system=system_prompt(window.ontology),
        prompt="\n\n".join("\n".join([f"# {title}", *body]) for title, body in (remembered | said).items() if body),
        referents=refs.referents,
        items=refs.items,
        revisions=_revisions(window),
        audience=audience,
        remembered=stems_in(line for body in remembered.values() for line in body or ()) if audience else frozenset(),
        spare=spare,
    )


def _revisions(window: Window) -> tuple[tuple[str, int], ...]:
    return tuple((message.id, message.revision) for message in window.messages)


def _listed(window: Window, messages: list[Message], refs: Refs) -> list[str]:
    """Gives refs to the people of the chat, and returns those who take part."""
    text = _text_of(window)
    # Senders come first, so that an @mention of one shares their ref.
    senders = {message.sender.id: message.sender for message in messages}
    taking_part = [refs.of_named(sender) for sender in senders.values()]
    silent = [sender for sender in window.roster if sender.id not in senders]
    for sender in sorted(silent, key=lambda sender: not _is_named(sender.name, text))[:MAX_ROSTER]:
        refs.of_named(sender)
    return taking_part + [refs.of_named(named) for message in messages for named in _named_by(message)]


def _profiles(window: Window, taking_part: list[str], refs: Refs, memory: Memory) -> dict[str, Profile]:
    """Of those who take part, and of the few others whom the new messages name."""
    text, profiles = _text_of(window), _looked_up(taking_part, refs, memory)
    named = [ref for ref, referent in refs.referents.items() if any(_is_named(name, text) for name in referent.names)]
    for profile in profiles.values():
        for member in (member for relation in profile.relations for member in relation.members):
            if _is_named(member.name, text) or _is_named(member.label or "", text):
                named.append(refs.of_entity(member.entity_id, member.name))
    others = [ref for ref in dict.fromkeys(named) if ref not in taking_part]
    return profiles | _looked_up(others[:MAX_NAMED_PROFILES], refs, memory)


def _known(
    window: Window, profiles: Mapping[str, Profile], refs: Refs, memory: WindowMemory
) -> tuple[dict[str, list[str]], int]:
    writer, (shown, hidden) = MemoryLines(window, refs, memory.visible), memory.items(window)
    lines = [line for ref, profile in profiles.items() for line in writer.of_profile(ref, profile)]
    lines = [
        *writer.of_claims(memory.latest_claims()),
        *lines,
        *writer.of_items(shown),
        *writer.of_hidden_items(hidden),
    ]
    return writer.best(lines, MEMORY_ROOM + MEMORY_A_MESSAGE * len(window.messages))


def _text_of(window: Window) -> str:
    return "\n".join(message.text for message in window.messages).casefold()


def _named_by(message: Message) -> list[Named]:
    return [*message.mentions[:MAX_MENTIONS], *filter(None, [message.forwarded_from])]


def _is_named(name: str, text: str) -> bool:
    """Loose on purpose, to allow for case endings: a false match costs only a few tokens."""
    word = _WORD.search(name.casefold())
    return word is not None and word[0][: max(len(word[0]) - 1, 3)] in text


def _looked_up(wanted: list[str], refs: Refs, memory: Memory) -> dict[str, Profile]:
    by_entity = {refs[ref].entity_ids[0]: ref for ref in wanted if refs[ref].entity_ids}
    found = memory.profiles(list(by_entity)) if by_entity else {}
    profiles = {ref: found[entity_id] for entity_id, ref in by_entity.items() if entity_id in found}
    for ref, profile in profiles.items():
        refs.identify(ref, profile)
    return profiles


def _heading(ref: str, referent: Referent, profile: Profile | None) -> str:
    mention = referent.mention
    if profile:
        heading = entity_text(profile, ref)
    else:
        heading = f"{ref} {literal(mention.name) if mention.name else '(unnamed)'}"
        heading += "" if mention.kind == PERSON else f" ({mention.kind})"
    return f"{heading} handle {literal(mention.handle)}" if mention.handle else heading


class _MessageLines:
    def __init__(self, refs: Refs, by_id: dict[str, str]) -> None:
        self._refs, self._by_id = refs, by_id
        self._senders: dict[tuple[str, str], str] = {}

    def of(self, messages: Mapping[str, Message], *, cut: bool) -> Iterator[str]:
        day: date | None = None
        for ref, message in messages.items():
            sender, text = message.sender, message.text
            if day != (day := message.sent_at.date()):
                yield f"{day} {_WEEKDAYS[day.weekday()]}"
            if (key := (sender.id, sender.name)) not in self._senders:
                self._senders[key] = f"{self._refs.of_named(sender)} {literal(sender.name)}"
            if cut and len(text) > MAX_EARLIER_TEXT:  # what is answered is mostly at its end
                text = f"{text[: MAX_EARLIER_TEXT // 3]}…{text[-2 * MAX_EARLIER_TEXT // 3 :]}"
            yield f"{ref} {self._senders[key]}{self._notes(message, cut)}: {literal(text, None)}"

    def _notes(self, message: Message, cut: bool) -> str:
        notes: list[str] = [] if message.sender.role == "user" else [message.sender.role]
        if message.reply_to:
            notes.append(f"reply to {self._by_id.get(message.reply_to, 'a message not shown')}")
        if message.mentions:
            notes.append(f"mentions {' '.join(map(self._refs.of_named, message.mentions[:MAX_MENTIONS]))}")
        if message.forwarded_from:
            notes.append(f"forward, written by {self._refs.of_named(message.forwarded_from)}")
        limit = MAX_DESCRIPTION // 4 if cut else MAX_DESCRIPTION
        notes += [_attachment(attachment, limit) for attachment in message.attachments[:MAX_ATTACHMENTS]]
        return f" [{'; '.join(notes)}]" if notes else ""


def _attachment(attachment: Attachment, limit: int) -> str:
    text = f"attachment {literal(' '.join(filter(None, (attachment.kind, attachment.name))))}"
    return f"{text} described as {literal(attachment.description, limit)}" if attachment.description else text
