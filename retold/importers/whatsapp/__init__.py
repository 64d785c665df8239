"""WhatsApp's text export, from iOS or Android, in any locale."""
