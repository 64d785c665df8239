"""What notebooks do outside the log: running, installing, and files."""
