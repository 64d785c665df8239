"""The extraction stage: notes what is to be read, leases chats, and logs what an extractor finds."""
