"""W3C's `traceparent`, by which a producer's trace follows its event."""

import re

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def traceparent_in(*values: object) -> str | None:
    """The first that is well formed. Any other is ignored, as the standard asks, so none can carry words."""
    for value in values:
        text = value.decode("latin-1") if isinstance(value, bytes) else value
        if isinstance(text, str) and _TRACEPARENT.fullmatch(text := text.strip()):
            return text
    return None
