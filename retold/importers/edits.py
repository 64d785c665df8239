"""Finds the edits in exports whose message ids are made of a time and a hash of the words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from retold.importers.earlier import Stored
from retold.importers.erased_texts import ErasedTexts
from retold.importers.export_time import export_time
from retold.importers.reading import Reading
from retold.importers.records import Chat, Post, Record, Skip, stamp_of
from retold.importers.sources import Source
from retold.schemas.errors import InvalidInput

_BATCH = 500
_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass
class _History:
    """How far a chat goes in this export, and how far it went in the space before."""

    reached: datetime | None
    exported_at: datetime | None  # of the export that had the stored last message
    reaches: datetime = _NEVER
    deleted: datetime = _NEVER  # the last deleted message, which may be stored or not
    changed: list[tuple[Post, Stored]] = field(default_factory=list)


class Edits:
    """A new text edits the stored message of its time and sender that the export no longer has, if that is newer."""

    def __init__(self, reading: Reading, source: Source, *, needs_mark: bool = False, goes_on: bool = False) -> None:
        """`goes_on`: another file of the export has the later messages."""
        self._reading, self._needs_mark, self._goes_on = reading, needs_mark, goes_on
        self._name, self._exported_at = source.name, export_time(source, reading.options.now)
        self._chats: dict[str, _History] = {}

    def of(self, records: Iterable[Record]) -> Iterator[Record]:
        held, last = list[Record](), ""
        try:
            for record in records:
                stamp = stamp_of(record.id) if isinstance(record, Post) else last
                if len(held) >= _BATCH * (10 if stamp == last else 1):  # messages of one time are judged together
                    yield from self._unchanged(held)
                    held = []
                held.append(self._dated(record) if isinstance(record, Post) and record.marked else record)
                last = stamp
        except (InvalidInput, OSError):
            yield from self._rest(held)
            raise
        yield from self._rest(held)

    def _dated(self, post: Post) -> Post:
        """A date before the message is not the export's."""
        credible = self._exported_at and self._zoned(post.sent_at) - self._exported_at < timedelta(days=2)
        return post._replace(exported_at=self._exported_at) if credible else post

    def _zoned(self, time: datetime) -> datetime:
        return time if time.tzinfo else time.replace(tzinfo=self._reading.options.zone or UTC)

    def _history(self, chat: Chat) -> tuple[str, _History]:
        if (key := self._reading.options.chat_id or chat.id) not in self._chats:
            self._chats[key] = _History(*self._reading.earlier.last(key))
        return key, self._chats[key]

    def _unchanged(self, records: list[Record]) -> list[Record]:
        """The others wait for the export's end, which says how new it is."""
        chats = defaultdict[str, defaultdict[str, list[Post]]](lambda: defaultdict(list))
        for record in records:
            if isinstance(record, Post):
                chat, history = self._history(record.chat)
                history.reaches = max(history.reaches, self._zoned(record.sent_at))
                chats[chat][stamp_of(record.id)].append(record)
            elif isinstance(record, Skip) and record.chat and record.sent_at:
                _, history = self._history(record.chat)
                history.deleted = max(history.deleted, self._zoned(record.sent_at))
        changed, erased = set[Post](), set[Post]()
        for chat, moments in chats.items():
            times = [self._zoned(posts[0].sent_at) for posts in moments.values()]
            stored = defaultdict[str, list[Stored]](list)
            for old in self._reading.earlier.stamped(chat, min(times), max(times), list(moments)):
                stored[stamp_of(old.id)].append(old)
            known = {old.id for olds in stored.values() for old in olds}
            new = [post for posts in moments.values() for post in posts if post.id not in known]
            erasures = ErasedTexts(self._reading, chat, new)
            for stamp, olds in stored.items():
                pairs = list(self._pairs([post for post in moments[stamp] if post not in erasures.known], olds))
                self._chats[chat].changed += pairs
                changed.update(post for post, _ in pairs)
            erased |= erasures.among([post for post in new if post not in changed], needs_mark=self._needs_mark)
        return [
            record._replace(erased=True) if isinstance(record, Post) and record in erased else record
            for record in records
            if not (isinstance(record, Post) and record in changed)
        ]

    def _pairs(self, posts: list[Post], stored: list[Stored]) -> Iterator[tuple[Post, Stored]]:
        present, known = {post.id for post in posts}, {old.id for old in stored}
        if self._reading.options.newest:  # also back to the text that gave the message its id
            yield from ((post, old) for old in stored if old.edited_at for post in posts if post.id == old.id)
        for sender in {post.sender for post in posts}:
            ids = self._reading.ids_of(sender)
            gone = [old for old in stored if (old.text or old.cleared) and old.sender_id in ids]
            gone = [old for old in gone if old.id not in present]
            new = [post for post in posts if post.sender == sender and post.text and post.id not in known]
            for post in [post for post in new if post.marked]:  # its edit may be stored already
                if same := next((old for old in gone if old.cleared or old.text.split() == post.text.split()), None):
                    new.remove(post)
                    gone.remove(same)
                    yield post, same
            if self._needs_mark:
                yield from _marked_pairs(new, gone)
            elif len(gone) == len(new):  # or nothing says which was which
                yield from zip(new, gone, strict=True)

    def _rest(self, held: list[Record]) -> Iterator[Record]:
        lasts = {record.chat.id: (at, record) for at, record in enumerate(held) if isinstance(record, Post)}
        for at, post in lasts.values():
            held[at] = self._dated(post)._replace(ends_export=True)
        yield from self._unchanged(held)
        for chat, history in self._chats.items():
            yield from (self._settled(chat, post, old)._replace(ends_export=True) for post, old in history.changed)

    def _settled(self, chat: str, post: Post, old: Stored) -> Post:
        kept = post._replace(id=old.id, edited_at=old.edited_at)  # so the stored text stays
        if self._needs_mark and not (post.marked or old.marked or post.id == old.id):
            if self._reading.options.newest or self._reaches_further(chat):
                return post  # had it been edited, a newer export would have the mark
            self._warn(
                post,
                "lines that differ from a stored message of their minute and sender were taken for its text before an"
                " edit, and left out; if they are other messages, give --newest",
            )
            return kept
        if old.cleared or old.text.split() == post.text.split() or not self._is_newer(chat, post, old):
            return kept
        edited_at = (old.edited_at or self._zoned(post.sent_at)) + timedelta(minutes=1)
        return self._dated(post)._replace(id=old.id, edited_at=edited_at)

    def _reaches_further(self, chat: str) -> bool | None:
        """None if it ends where the stored chat does."""
        history = self._chats[chat]
        blur = timedelta(seconds=59 * self._needs_mark)  # some of these exports have no seconds
        if history.reached and history.reaches - history.reached > blur:
            return True
        if history.reached and history.reached - max(history.reaches, history.deleted) > blur and not self._goes_on:
            return False
        was_deleted = history.reached == history.deleted > history.reaches  # the stored last message, since
        return True if was_deleted and not blur else None

    def _is_newer(self, chat: str, post: Post, old: Stored) -> bool:
        """By the surest sign first."""
        if self._reading.options.newest:
            return True
        if self._needs_mark and old.marked is not None and post.marked != old.marked:
            return not old.marked
        if (further := self._reaches_further(chat)) is not None:
            return further
        if bool(post.marked) != bool(old.marked):
            return not old.marked
        if self._reading.earlier.has_had(chat, old.id, post.text):
            return False
        stored_at = old.exported_at if old.edited_at else old.exported_at or self._chats[chat].exported_at
        exported_at = self._dated(post).exported_at
        if not (exported_at and stored_at) or exported_at == stored_at:
            self._warn(
                post,
                "some messages were edited, and nothing shows whether this export or the stored one is the newer"
                " (copying and zipping change a file's time), so the stored text stays; to take this file's text,"
                " give --newest",
            )
            return False
        later = exported_at > stored_at
        self._warn(
            post,
            f"some messages were edited, and the date in its name makes this export {'newer' if later else 'older'}"
            f" than the stored one, so {'its text was taken' if later else 'the stored text stays'}; if that is wrong,"
            " import the newer export with --newest",
        )
        return later

    def _warn(self, post: Post, line: str) -> None:
        if not self._reading.options.chats or self._reading.choices_of(post.chat):
            self._reading.tally.warn(f"{self._name}: {line}")


def _marked_pairs(new: list[Post], gone: list[Stored]) -> Iterator[tuple[Post, Stored]]:
    """One of the two must have the edited mark. 0.1.0 stored no marks, so any of its messages may have had one."""
    gone = [old._replace(marked=True) if old.edited_at and old.marked is None else old for old in gone]
    # Within one minute, the newer export may go on where the older one ends.
    if len(new) > len(gone):
        new = [post for post in new if post.marked]
    elif len(gone) > len(new):
        unknown = [] if any(post.marked for post in new) else [old for old in gone if old.marked is None]
        gone = [old for old in gone if old.marked] or unknown[: len(new)]
    if len(gone) == len(new):  # or nothing says which was which
        yield from ((post, old) for post, old in zip(new, gone, strict=True) if post.marked or old.marked is not False)
