"""Joins each decider to the topics that it reads and writes."""
