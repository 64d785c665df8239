"""Reports and diagrams of work memory, in which any text stays text."""
