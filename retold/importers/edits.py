"""Finds the edits in exports whose message ids are made of a time and a hash of the words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from retold.importers.earlier import Stored
from retold.importers.reading import Reading
from retold.importers.records import Chat, Post, Record, Skip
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

    def __init__(
        self, reading: Reading, saved: datetime | None, *, needs_mark: bool = False, goes_on: bool = False
    ) -> None:
        """`goes_on`: another file of the export has the later messages."""
        self._reading, self._needs_mark, self._goes_on = reading, needs_mark, goes_on
        self._exported_at = (saved or reading.options.now).replace(microsecond=0)
        self._chats: dict[str, _History] = {}

    def of(self, records: Iterable[Record]) -> Iterator[Record]:
        held, last = list[Record](), ""
        try:
            for record in records:
                stamp = _stamp(record.id) if isinstance(record, Post) else last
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
        return post._replace(exported_at=self._exported_at)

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
                chats[chat][_stamp(record.id)].append(record)
            elif isinstance(record, Skip) and record.chat and record.sent_at:
                _, history = self._history(record.chat)
                history.deleted = max(history.deleted, self._zoned(record.sent_at))
        changed = set[Post]()
        for chat, moments in chats.items():
            times = [self._zoned(posts[0].sent_at) for posts in moments.values()]
            stored = defaultdict[str, list[Stored]](list)
            for old in self._reading.earlier.stamped(chat, min(times), max(times), list(moments)):
                stored[_stamp(old.id)].append(old)
            pairs = [pair for stamp, olds in stored.items() for pair in self._pairs(moments[stamp], olds)]
            self._chats[chat].changed += pairs
            changed.update(post for post, _ in pairs)
        return [record for record in records if not (isinstance(record, Post) and record in changed)]

    def _pairs(self, posts: list[Post], stored: list[Stored]) -> Iterator[tuple[Post, Stored]]:
        reading, present, known = self._reading, {post.id for post in posts}, {old.id for old in stored}
        for sender in {post.sender for post in posts}:
            mine = reading.options.me and (sender.owner or reading.is_me(sender.name, sender.id))
            ids = {sender.id, reading.my_id if mine else None}
            gone = [old for old in stored if (old.text or old.cleared) and old.sender_id in ids]
            gone = [old for old in gone if old.id not in present]
            new = [post for post in posts if post.sender == sender and post.text and post.id not in known]
            for post in [post for post in new if post.marked]:  # its edit may be stored already
                if same := next((old for old in gone if old.cleared or old.text.split() == post.text.split()), None):
                    new.remove(post)
                    gone.remove(same)
                    yield post, same
            if self._needs_mark:  # an edit that 0.1.0 stored has only its time
                gone = [old._replace(marked=old.marked or bool(old.edited_at)) for old in gone]
            # Within one minute, the newer export may go on where the older one ends.
            if self._needs_mark and len(new) > len(gone):
                new = [post for post in new if post.marked]
            elif self._needs_mark and len(gone) > len(new):
                gone = [old for old in gone if old.marked]
            if len(gone) == len(new):  # or nothing says which was which
                pairs = zip(new, gone, strict=True)
                yield from ((post, old) for post, old in pairs if post.marked or old.marked or not self._needs_mark)

    def _rest(self, held: list[Record]) -> Iterator[Record]:
        lasts = {record.chat.id: (at, record) for at, record in enumerate(held) if isinstance(record, Post)}
        for at, post in lasts.values():
            held[at] = self._dated(post)
        yield from self._unchanged(held)
        for chat, history in self._chats.items():
            for post, old in history.changed:
                if old.cleared or old.text.split() == post.text.split() or self._is_older(chat, post, old):
                    yield post._replace(id=old.id, edited_at=old.edited_at)  # so the stored text stays
                else:
                    edited_at = (old.edited_at or self._zoned(post.sent_at)) + timedelta(minutes=1)
                    yield self._dated(post)._replace(id=old.id, edited_at=edited_at)

    def _is_older(self, chat: str, post: Post, old: Stored) -> bool:
        """By the surest sign first. A file's time comes last, since copying changes it."""
        history = self._chats[chat]
        if self._needs_mark and post.marked != old.marked and (old.marked or history.exported_at):  # 0.1.0 had neither
            return old.marked
        blur = timedelta(seconds=59 * self._needs_mark)  # some of these exports have no seconds
        if history.reached and history.reaches - history.reached > blur:
            return False
        if history.reached and history.reached - max(history.reaches, history.deleted) > blur and not self._goes_on:
            return True
        if post.marked != old.marked:
            return old.marked
        exported_at = old.exported_at or history.exported_at or self._exported_at
        return self._exported_at < exported_at or self._reading.earlier.has_had(chat, old.id, post.text)


def _stamp(message_id: str) -> str:
    return message_id.partition("-")[0]
