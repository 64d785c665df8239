"""The text and the attachments of a Telegram message."""

from collections.abc import Iterator

from retold.importers.records import Attachment, Json, attached_file, joined, objects

MEDIA = (
    "photo", "file", "media_type", "poll", "contact_information", "location_information", "todo_list", "place_name",
    "game_title", "invoice_information", "giveaway_information", "giveaway_results", "paid_stars_amount",
)  # fmt: skip
_KINDS = {
    "sticker": "sticker",
    "animation": "video",
    "video_file": "video",
    "video_message": "video",
    "voice_message": "audio",
    "audio_file": "audio",
}
_MEDIA_BLOCKS = {"photo": "image", "video": "video", "audio": "audio", "file": "file", "map": "location"}
_TASKS = {"checked": "[x] ", "unchecked": "[ ] "}


def inline_text(node: object) -> str:
    """Goes by a node's fields and not its type, so a new kind of formatting loses no words."""
    if isinstance(node, list):
        return "".join(map(inline_text, node))
    if isinstance(node, dict):
        return inline_text(node.get("text") or node.get("texts") or node.get("source"))
    return node if isinstance(node, str) else ""


def rich_text(rich: object) -> str:
    return "\n".join(line for line in _lines(rich) if line.strip())


def _lines(block: object) -> Iterator[str]:
    if isinstance(block, list):
        for item in block:
            yield from _lines(item)
    elif not isinstance(block, dict):
        yield inline_text(block)
    elif "cells" in block:
        yield " | ".join(map(inline_text, block["cells"]))
    elif block.get("type") not in ("thinking", "button_row"):
        yield inline_text(block.get("title") or block.get("summary"))
        mark = "> " if block.get("type") == "quote" else _TASKS.get(block.get("task_state", ""), "")
        inner = (line for key in ("block", "blocks", "items", "rows") for line in _lines(block.get(key)))
        yield from (mark + line for line in (inline_text(block), *inner) if line.strip())
        yield inline_text(block.get("caption"))


def nodes_in(value: object) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nodes_in(child)


def attachments_of(message: Json) -> Iterator[Attachment]:
    if "photo" in message:
        yield Attachment("image", _file(message["photo"]).name)
    if "file" in message or "media_type" in message:
        song = joined(message.get("performer"), message.get("title"))
        file = _file(message.get("file_name") or message.get("file"), message.get("mime_type"))
        yield Attachment(_KINDS.get(message.get("media_type", ""), file.kind), file.name, song)
    for key, kind in (("poll", "poll"), ("todo_list", "checklist")):
        if isinstance(listed := message.get(key), dict):
            entries = (listed.get("question") or listed.get("title"), *objects(listed.get("answers")))
            yield Attachment(kind, None, joined(*map(inline_text, entries)))
    if isinstance(card := message.get("contact_information"), dict):
        name = f"{card.get('first_name') or ''} {card.get('last_name') or ''}"
        yield Attachment("contact", joined(name), joined(card.get("phone_number")))
    if "location_information" in message or "place_name" in message:
        yield Attachment("location", None, joined(message.get("place_name"), message.get("address")))
    for node in nodes_in(message.get("rich_message")):
        if kind := _MEDIA_BLOCKS.get(node.get("type", ""), ""):
            yield Attachment(kind, _file(node.get("file_name")).name)


def _file(path: object, media_type: object = None) -> Attachment:
    """In place of a path there may be "(File not included. …)"."""
    return attached_file(None if str(path).startswith("(File ") else path, media_type)
