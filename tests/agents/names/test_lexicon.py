"""Words for what one person is to another."""

from retold.agents.names import gender_of_label, label_key


def test_synonyms_share_a_key_across_languages():
    assert {label_key(label) for label in ("Mom", "mum", "mother", "мама", "мать")} == {"mother"}
    assert label_key("теща") == label_key("тёща") == label_key("mother in law") != label_key("mother")


def test_an_unknown_label_folds_to_lower_case():
    assert label_key(" Dance  Teacher") == "dance teacher"


def test_gender_belongs_to_the_word_and_not_to_its_key():
    labels = ("wife", "Жена", "брат", "подруга", "friend", "коллега", "dentist")
    assert [gender_of_label(label) for label in labels] == ["female", "female", "male", "female", *[None] * 3]
