"""Keyword and vector indexes over messages and facts, and the recall that reads them."""
