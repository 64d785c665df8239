"""Makes a Telegram export and a mailbox, and measures the memory and CPU that the reader alone takes for each."""

import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import format_datetime
from itertools import repeat
from multiprocessing import get_context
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


def write_mailbox(path: Path, size: int) -> None:
    """Threads of five, in text and HTML with the parent quoted. One email in 100 has a file, the first a huge one."""
    chance, number = random.Random(0), 0
    texts = ["\n".join(" ".join(chance.choices(WORDS, k=8)) for _ in range(12)) for _ in range(1000)]
    with path.open("wb") as file:
        while file.tell() < size:
            text, first = texts[number % 1000], number - number % 5
            quoted = "> " + texts[(number - 1) % 1000].replace("\n", "\n> ")
            references = " ".join(f"<{earlier}@example.org>" for earlier in range(first, number))
            sent_at = format_datetime(datetime.fromtimestamp(1_500_000_000 + number * 600, UTC))
            file.write(
                f"From - Tue Jul  1 10:00:00 2025\nFrom: Person {number % 200} <p{number % 200}@example.org>\n"
                f"Date: {sent_at}\nMessage-ID: <{number}@example.org>\nReferences: {references}\nSubject: {first}\n"
                "Content-Type: multipart/mixed; boundary=outer\n\n--outer\n"
                "Content-Type: multipart/alternative; boundary=inner\n\n--inner\n"
                f"Content-Type: text/plain; charset=utf-8\n\n{text}\n\nOn {sent_at}, Ann wrote:\n{quoted}\n--inner\n"
                f"Content-Type: text/html; charset=utf-8\n\n<p>{text}</p><blockquote>{quoted}</blockquote>\n"
                "--inner--\n".encode()
            )
            if number % 100 == 0:
                file.write(b"--outer\nContent-Type: application/pdf; name=a.pdf\nContent-Transfer-Encoding: base64\n\n")
                file.writelines(repeat(b"A" * 76 + b"\n", size // 20 // 77 if number == 0 else 10_000))
            file.write(b"--outer--\n\n")
            number += 1


def parse(path: Path) -> tuple[float, float]:
    """Events a second of CPU, and the process's peak memory in MB."""
    reading, began = Reading(), time.process_time()
    events = sum(not arrival.problem for arrival in read_exports([(path.name, path)], reading))
    seconds = time.process_time() - began
    if reading.tally.failures or not events:
        raise RuntimeError(reading.tally.failures or "nothing was read")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return events / seconds, peak / 1e6


def measure(run: Run) -> Iterator[Figure]:
    exports = (("Telegram export", run.size(200, 5), write_export), ("mbox", run.size(1000, 5), write_mailbox))
    for name, megabytes, write in exports:
        with tempfile.TemporaryDirectory() as folder, get_context("spawn").Pool(1) as process:
            write(path := Path(folder) / "export", megabytes * 1_000_000)
            rate, peak = process.apply(parse, (path,))
        yield Figure(f"Parsing a {megabytes} MB {name}", rate, "events/s")
        yield Figure(f"Parsing a {megabytes} MB {name}, peak memory", peak, "MB")
