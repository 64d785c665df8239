"""The deciders of work memory: each reads and changes records on a desk, and does no I/O of its own."""
