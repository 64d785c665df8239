"""What a call to a hosted model used."""

from retold.schemas.base import Frozen


class Usage(Frozen):
    """Tokens. `input_tokens` leaves out those read from or written to the prompt cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
