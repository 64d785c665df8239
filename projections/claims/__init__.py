"""What fusion is told: claims, finished windows, runs and ontologies."""
