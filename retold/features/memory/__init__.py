"""What people said, and the facts that it gave."""
