"""Compares the names of people and things, in English and Russian."""

from retold.agents.names.comparison import (
    Likeness,
    full_keys,
    gender_of_name,
    index_keys,
    likeness,
    share_surname,
    word_count,
)
from retold.agents.names.lexicon import gender_of_label, label_key
from retold.agents.names.things import thing_key

__all__ = [
    "Likeness",
    "full_keys",
    "gender_of_label",
    "gender_of_name",
    "index_keys",
    "label_key",
    "likeness",
    "share_surname",
    "thing_key",
    "word_count",
]
