"""Hosted language models behind one interface."""
