"""The observatory: what happens in a space, as it happens."""
