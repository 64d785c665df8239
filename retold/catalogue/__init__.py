"""Every operation that the doors offer, each defined once."""
