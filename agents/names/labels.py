"""Knows the words for what one person is to another: wife, mum, брат."""

from retold.agents.names.lexicon import label_spelling, lexicon
from retold.schemas.claims import Gender


def label_key(label: str) -> str:
    """One key for a label's synonyms in every language."""
    known = lexicon().labels.get(label_spelling(label))
    return known[0] if known else " ".join(label.casefold().replace("ё", "е").split())


def gender_of_label(label: str) -> Gender | None:
    known = lexicon().labels.get(label_spelling(label))
    return known[1] if known else None
