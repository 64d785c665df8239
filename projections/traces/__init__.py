"""The traces that messages came with."""
