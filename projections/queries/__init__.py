"""Questions that the doors and the agents ask of the read models."""
