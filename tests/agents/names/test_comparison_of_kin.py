"""Surnames and gender."""

import pytest

from retold.agents.names import gender_of_name, share_surname


@pytest.mark.parametrize(
    ("a", "b", "shared"),
    [
        ("Ivan Petrov", "Masha Petrova", True),
        ("Иван Петров", "Masha Petrova", True),
        ("Петров Иван Сергеевич", "Маша Петрова", True),
        ("Олег Вишневский", "Anna Vishnevskaya", True),
        ("Олег Ильин", "Anna Ilyina", True),
        ("Keller, Tom", "Dr. Anna Keller", True),
        ("Priya James", "Tom James Jr.", True),
        ("Petrov", "Ivan Petrov", False),
        ("Anna Keller", "Anna Roos", False),
        ("Xiomara Shah", "Xiomara Patel", False),
        ("Иван Сергеевич", "Олег Сергеевич", False),
        ("Anna K.", "Tom K.", False),
    ],
)
def test_a_surname_is_shared_across_genders_and_scripts(a, b, shared):
    assert (share_surname(a, b), share_surname(b, a)) == (shared, shared)


@pytest.mark.parametrize(
    ("gender", "names"),
    [
        ("female", ["Anna James", "Masha", "Машей", "Александра", "Саша Петрова", "Mrs. Hale", "Саша Ивановна"]),
        ("male", ["Bob", "Никита", "Илья", "Петров Иван", "Sasha Petrov", "Mr. Hale", "Прохору", "Ефим"]),
        (None, ["Саша", "Alex", "Sasha", "Женя Ким", "Sam Hale", "Jordan", "Kim Thomas", "Валентину", "🌸", ""]),
    ],
)
def test_a_name_gives_a_gender_only_when_it_is_sure(gender, names):
    assert {name: gender_of_name(name) for name in names} == dict.fromkeys(names, gender)
