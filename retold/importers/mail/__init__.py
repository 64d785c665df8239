"""Email, as an mbox or as .eml files."""
