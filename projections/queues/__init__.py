"""Work in progress, which is no function of the log: queued messages, leases, batches and what is due."""
