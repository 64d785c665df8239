"""Turning claims into entities, facts and relations."""
