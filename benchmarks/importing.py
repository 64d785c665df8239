"""Makes a Telegram export, and measures the memory and CPU that parsing it takes."""

import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import Figure, Run
from retold.importers.exports import read_exports
from retold.importers.reading import Reading

WORDS = "I we moved to Riga started at Norvik yesterday and the team lunch привет как дела работаю в Сбере 🙂".split()  # noqa: SIM905
CHATS = 3


def template(chance: random.Random) -> str:
    """A message as Telegram Desktop writes it, with gaps for its id and times."""
    text, sender = " ".join(chance.choices(WORDS, k=chance.randint(2, 30))), chance.randint(1, 200)
    message: dict[str, object] = {"id": "@id", "type": "message", "date": "@date", "date_unixtime": "@unix"}
    message |= {"from": f"Person {sender}", "from_id": f"user{sender}"}
    entities = [{"type": "plain", "text": text}]
    if chance.random() < 0.1:
        message |= {"photo": "photos/photo_1.jpg", "text": "", "text_entities": []}
    elif chance.random() < 0.2:
        mention = {"type": "mention", "text": "@someone"}
        message |= {"reply_to_message_id": 1, "text": [text, mention], "text_entities": [*entities, mention]}
    else:
        message |= {"text": text, "text_entities": entities}
    written = json.dumps(message, indent=1, ensure_ascii=False).replace("\n", "\n     ")
    return written.replace('"@id"', "%(id)d").replace("@date", "%(date)s").replace("@unix", "%(unix)d")


def write_export(path: Path, size: int) -> None:
    chance = random.Random(0)
    templates, number, written = [template(chance) for _ in range(1000)], 0, 0
    with path.open("wb") as file:
        file.write(b'{"personal_information": {"user_id": 1}, "chats": {"list": [')
        for chat in range(1, CHATS + 1):
            file.write(b'{"name": "Chat %d", "type": "private_group", "id": %d, "messages": [' % (chat, chat))
            comma = ""
            while written < size * chat / CHATS:
                number += 1
                unix = 1_500_000_000 + number * 60
                date = datetime.fromtimestamp(unix + 3 * 3600, UTC).isoformat()[:19]
                message = templates[number % len(templates)] % {"id": number, "date": date, "unix": unix}
                written += file.write((comma + message).encode())
                comma = ",\n"
            file.write(b"]}," if chat < CHATS else b"]}]}}")


def measure(run: Run) -> Iterator[Figure]:
    megabytes = run.size(200, 5)
    with tempfile.TemporaryDirectory() as folder:
        path, reading = Path(folder) / "result.json", Reading()
        write_export(path, megabytes * 1_000_000)
        began = time.process_time()
        events = sum(1 for _ in read_exports([(path.name, path)], reading))
        seconds = time.process_time() - began
    if reading.tally.failures:
        raise RuntimeError(reading.tally.failures[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    yield Figure(f"Parsing a {megabytes} MB Telegram export", events / seconds, "events/s")
    yield Figure(f"Parsing a {megabytes} MB Telegram export, peak memory", peak / 1e6, "MB")
