"""The tables, views and queries of work memory."""
