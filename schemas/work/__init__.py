"""The records of work memory. Each module here is discovered: its records get tables, views and event types."""
