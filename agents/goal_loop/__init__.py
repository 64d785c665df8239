"""The goal loop: what an agent may do in a turn, and what follows from it."""
