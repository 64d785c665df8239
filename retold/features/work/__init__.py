"""Agents' work memory."""
