"""The sizes past which a file is refused. Each is far above what a real export needs."""

MIB = 1024 * 1024

MAX_NESTING = 200
MAX_LINE = 4 * MIB  # characters in a line, a CSV cell or a WhatsApp message
MAX_JSON_VALUE = 128 * MIB  # characters in what is held whole: a message, or a conversation with an assistant
MAX_UNPACKED = 32 * 1024 * MIB
MAX_PACKING = 200  # chat text packs 5 to 30 times, and a zip bomb 1,000 times
PACKING_MATTERS_FROM = 32 * MIB
MAX_MEMBERS = 1_000_000
