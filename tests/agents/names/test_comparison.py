"""How alike people's names are, and the keys that find them."""

import itertools
import random
from collections import Counter

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from retold.agents.names import Likeness, full_keys, index_keys, likeness, word_count


def pairs(text):
    return [tuple(pair.strip().split("|")) for pair in text.replace("\n", ";").split(";") if pair.strip()]


SAME = pairs("""
    Anna Keller|keller,  ANNA; José Müller|Jose Muller; Łukasz|Lukasz; Пётр|Петр; Anna 🌸|Anna; O'Brien|OBrien
    Dr. Anna Keller|Anna Keller; Mr. Hale|Hale; Anna K.|anna k; Mary Ann Lee|Maryann Lee; 王伟|王 伟
    Прохору|Прохор; Машей|Маша; Петра|Пётр; Ивана Петрова|Иван Петров; Анне Ветровой|Анна Ветрова
    Анне Келлер|Anna Keller; Маш|Маша
    Ивану Петрову|Ivan Petrov; Мария|Maria; Maria|Mariya; Дмитрий|Dmitri; Dmitri|Dmitry; Alexander|Александр
    Aleksandr|Alexander; Фёдор Достоевский|Fyodor Dostoyevsky; Yuliya|Julia; Юлия|Julia; Наталья|Наталия
    Sergey Vasiliev|Sergei Vasilyev; Katya|Katia; Ксения|Xenia; Джордан|Jordan; Джон Смит|John Smith
    Speaker 1|speaker  1; +7 (999) 123-45-67|+79991234567; tg:501|tg:501; 🌸|🌸; محمد علي|علي محمد
""")
PART = pairs("""
    Anna|Anna Keller; Keller|Anna Keller; Anna K.|Anna Keller; A. Keller|Anna Keller; Anna|Anna K.
    Анна К.|Anna Keller; Иван Петров|Петров Иван Сергеевич; Ветровой|Анна Ветрова; Dr. Keller|Anna Keller
""")
NICKNAME = pairs("""
    Bob|Robert Hale; Bob Hale|Robert Hale; Will|William; Bob|Rob; Маша|Мария; Masha|Мария Петрова
    Машенька|Маша; Саша|Александр; Саша|Александра; Sasha|Alexander; Машей|Maria; Vic|Виктор; Alex|Александр
    Bob H.|Robert Hale; Lisa|Elizabeth; Лёша|Alexey; Lyosha|Алексей
""")
NONE = pairs("""
    Roman|Oman; Jordan|Jordana; Jordan A.|Jordana; Ward 14|Ward 15; Speaker 1|Speaker 2; Anna Keller|Anna Roos
    Александр|Александра; Александр Ветров|Александра Ветрова; Валентин|Валентина; Daniel|Daniela; John|Joan
    Alexander|Alexandra; Albert|Alfred; Robert|Bill; John|Jonathan; John|Ivan; Mary|Maureen; Lisa|Beth
    Саша Ветров|Саша Ветрова; Ян|Яна; Евгений|Евгения; Динар|Динара; Jan|Ian; Tony|Toni; Мария|Марина
    Anna K.|Anna Roos; Anna K.|A. Keller; A. K.|Anna Keller; Mr. Hale|Mrs. Hale; Tom Hale Jr.|Tom Hale Sr.
    tg:501|tg:502; tg:501|wa:501; tg:501|tg:-501; tg:anna|Anna; 🌸|🌹; 王伟|王薇; राम|रमा; Dr.|Mr.; Ivan|Ivana
""")
CASES = {Likeness.SAME: SAME, Likeness.PART: PART, Likeness.NICKNAME: NICKNAME, Likeness.NONE: NONE}
NAMES = sorted({name for cases in CASES.values() for pair in cases for name in pair})


@pytest.mark.parametrize(
    ("a", "b", "expected"), [(a, b, expected) for expected, cases in CASES.items() for a, b in cases]
)
def test_names_are_as_alike_as_their_words(a, b, expected):
    assert (likeness(a, b), likeness(b, a)) == (expected, expected)


def test_alike_names_meet_in_both_indexes_whichever_comes_first():
    rng = random.Random(7)
    words = sorted({word for name in NAMES for word in name.split()})
    surnames = ["Keller", "Келлеру", "K.", "Петрова", "Petrov", "Петрову", "Dr."]
    names = NAMES + [f"{rng.choice(words)} {rng.choice(surnames)}" for _ in range(300)]
    found = Counter()
    for a, b in itertools.combinations(names, 2):
        alike = likeness(a, b)
        assert alike == likeness(b, a), (a, b)
        found[alike] += 1
        if alike:
            assert index_keys(a) & index_keys(b), (a, b)
            assert min(word_count(a), word_count(b)) < 2 or full_keys(a) & full_keys(b), (a, b)
    assert all(found[level] > 50 for level in Likeness)


@seed(1)
@settings(deadline=None, database=None, max_examples=300)
@given(st.text(min_size=1).filter(str.strip) | st.text("аяйьъeij .-'", min_size=1).filter(str.strip))
def test_any_text_is_the_same_as_itself_and_has_a_few_short_keys(name):
    assert likeness(name, name) is Likeness.SAME
    assert index_keys(name)
    assert all(len(key) <= 48 for key in index_keys(name))


def test_full_keys_tell_apart_people_who_share_one_word():
    names = [f"{given} {surname}" for given in ("Anna", "Bob", "Иван") for surname in ("Hale", "Roos", "Ким")]
    assert max(Counter(key for name in names for key in full_keys(name)).values()) == 1
    assert not full_keys("Anna") | full_keys("Dr. Anna K.") | full_keys("Speaker 1")


@pytest.mark.parametrize(
    ("name", "count"),
    [("Dr. Anna K. Keller 🌸", 2), ("Маша", 1), ("🌸", 0), ("A. K.", 0), ("", 0), ("Speaker 1", 1)],
)
def test_titles_initials_and_emoji_are_not_counted_as_words(name, count):
    assert word_count(name) == count
