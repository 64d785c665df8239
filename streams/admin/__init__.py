"""Work on the log as a whole: rebuild, verify, backup, erasure and runs."""
