"""What the operations on work memory do beyond a single command."""
