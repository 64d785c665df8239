"""The chat: joins the conversing model to the memory, the tool servers and the log."""
