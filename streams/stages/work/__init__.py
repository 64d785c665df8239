"""Commands on work memory, and what follows them in the background."""
