"""The consolidation stage: notes what has changed, and writes summaries once it is quiet."""
