"""The clients of hosted models."""
