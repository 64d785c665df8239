"""What has been erased, and what an erasure covers."""
