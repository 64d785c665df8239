"""Publishes a chat: to the server whose URL is given, or else to the log that the RETOLD_* settings choose."""

import sys

from retold import Producer

CHAT = [
    ("2025-03-04T10:15:00+01:00", "Lena Voss", "I moved to Graz last week"),
    ("2025-03-04T10:16:00+01:00", "Omar Said", "Congratulations! I started at Lumora on Monday"),
]

with Producer(sys.argv[1] if sys.argv[1:] else None, space="example") as producer:
    # With ids of your own, running this again adds nothing.
    producer.publish(
        [
            {"chat": "friends", "id": number, "sender": sender, "sent_at": sent_at, "text": text}
            for number, (sent_at, sender, text) in enumerate(CHAT, 1)
        ]
    )
print(f"Published {len(CHAT)} messages.")
