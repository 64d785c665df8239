"""What the doors can do. Each operation is written once, here."""
