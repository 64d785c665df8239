"""Finds the edits in exports whose message ids are made of a time and a hash of the words."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta

from retold.importers.earlier import Stored
from retold.importers.reading import Reading
from retold.importers.records import Post, Record
from retold.schemas.errors import InvalidInput

_BATCH = 500


def with_edits(
    records: Iterable[Record], reading: Reading, may_be_edit: Callable[[Post], bool] = lambda post: True
) -> Iterator[Record]:
    """A new text edits the stored message of its time and sender that the export no longer has."""
    held, last = list[Record](), ""
    try:
        for record in records:
            stamp = _stamp(record.id) if isinstance(record, Post) else last
            if len(held) >= _BATCH * (10 if stamp == last else 1):  # messages of one time are judged together
                yield from _paired(held, reading, may_be_edit)
                held = []
            held.append(record)
            last = stamp
    except (InvalidInput, OSError):
        yield from _paired(held, reading, may_be_edit)
        raise
    yield from _paired(held, reading, may_be_edit)


def _stamp(message_id: str) -> str:
    return message_id.partition("-")[0]


def _sent_at(post: Post, reading: Reading) -> datetime:
    return post.sent_at if post.sent_at.tzinfo else post.sent_at.replace(tzinfo=reading.options.zone or UTC)


def _paired(records: list[Record], reading: Reading, may_be_edit: Callable[[Post], bool]) -> Iterator[Record]:
    chats = defaultdict[str, defaultdict[str, list[Post]]](lambda: defaultdict(list))
    for record in records:
        if isinstance(record, Post):
            chats[reading.options.chat_id or record.chat.id][_stamp(record.id)].append(record)
    edits: dict[Post, Post] = {}
    for chat, moments in chats.items():
        times = [_sent_at(posts[0], reading) for posts in moments.values()]
        stored = defaultdict[str, list[Stored]](list)
        for old in reading.earlier.stamped(chat, min(times), max(times), list(moments)):
            stored[_stamp(old.id)].append(old)
        for stamp, olds in stored.items():
            edits |= {post: edit for post, edit in _edits(moments[stamp], olds, reading) if may_be_edit(post)}
    return (edits.get(record, record) if isinstance(record, Post) else record for record in records)


def _edits(posts: list[Post], stored: list[Stored], reading: Reading) -> Iterator[tuple[Post, Post]]:
    present, known = {post.id for post in posts}, {old.id for old in stored}
    for sender in {post.sender for post in posts}:
        mine = reading.options.me and (sender.owner or reading.is_me(sender.name, sender.id))
        ids = {sender.id, reading.my_id if mine else None}
        gone = [old for old in stored if (old.text or old.cleared) and old.sender_id in ids and old.id not in present]
        new = [post for post in posts if post.sender == sender and post.text and post.id not in known]
        if len(gone) != len(new):  # nothing says which was which
            continue
        for post, old in zip(new, gone, strict=True):
            same = old.cleared or old.text.split() == post.text.split()
            edited_at = old.edited_at if same else (old.edited_at or _sent_at(post, reading)) + timedelta(minutes=1)
            yield post, post._replace(id=old.id, edited_at=edited_at)
