"""How a query and a text are compared, with no SQL."""
