"""Work in progress, which is no function of the log: queued messages, leases and what is due."""
