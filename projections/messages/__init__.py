"""Messages, their senders, and the receipts by which intake knows an event again."""
