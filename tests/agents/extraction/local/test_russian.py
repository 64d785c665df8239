"""What single Russian messages give."""

import pytest

from tests.agents.extraction.local.chats import said


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Маша уже в Сбере", ["Маша: company=Сбер"]),
        ("в Норвике работаю аналитиком", ["Kim: company=Норвик", "Kim: position=аналитик"]),
        ("тружусь в компании «Северный Ветер»", ["Kim: company=Северный Ветер"]),
        ("живу в Нижнем Новгороде", ["Kim: city=Нижний Новгород"]),
        ("сама из Иркутска, живу в спб", ["Kim: hometown=Иркутск", "Kim: city=Санкт-Петербург"]),
        ("я замужем", ["Kim: marital_status=замужем"]),
        ("я вегетарианка", ["Kim: diet=вегетарианец"]),
        ("я родился 3 марта 1985 года", ["Kim: birthday=1985-03-03"]),
        ("мой телефон 8 916 123-45-67", ["Kim: phone=+79161234567"]),
        ("окончила Казанский университет", ["Kim: school=Казанский университет"]),
        ("говорю по-английски и по-немецки", ["Kim: language=английский", "Kim: language=немецкий"]),
        ("увлекаюсь скалолазанием и шахматами", ["Kim: hobby=скалолазание", "Kim: hobby=шахматы"]),
        ("у нас две кошки и такса", ["Kim: pet=кошка", "Kim: pet=собака такса"]),
        ("у меня аллергия на берёзу и орехи", ["Kim: allergy=берёза", "Kim: allergy=орехи"]),
        ("люблю горький шоколад", ["Kim: likes=горький шоколад"]),
        ("кинзу терпеть не могу", ["Kim: dislikes=кинза"]),
    ],
)
def test_every_predicate_is_read_in_the_nominative(text, claims):
    assert said(text) == claims


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Маша (жена) передаёт привет", ["marriage(Kim spouse, Маша spouse)"]),
        ("у меня жена врач", ["marriage(Kim spouse, Kim's жена spouse)", "Kim's жена: position=врач"]),
        (
            "Машин брат работает в Озоне",
            ["siblinghood(Маша sibling, Маша's брат sibling)", "Маша's брат: company=Озон"],
        ),
        (
            "у брата Маши аллергия на мёд",
            ["siblinghood(Маша sibling, Маша's брат sibling)", "Маша's брат: allergy=мёд"],
        ),
        ("у сестры Кати др 3 мая", ["siblinghood(Kim sibling, Катя sibling)", "Катя: birthday=--05-03"]),
        ("у Пети дочка родилась, назвали Соней", ["parenthood(Петя parent, Соня child)"]),
        ("Олег мой руководитель", ["reporting(Kim subordinate, Олег manager)"]),
        ("мы с Димой друзья", ["friendship(Kim friend, Дима friend)"]),
        ("я руковожу командой: Петя и Оля", ["team(Kim lead, Оля member, Петя member)"]),
        ("мы с Артуром партнёры по бизнесу", ["partnership(Kim partner, Артур partner)"]),
        ("развёлся с Олей", ["Kim: marital_status=в разводе", "marriage(Kim spouse, Оля spouse) [ended]"]),
    ],
)
def test_relations_are_read_with_their_owners(text, claims):
    assert said(text) == claims


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("ушёл из Норвика в Яндекс", ["Kim: company=Норвик [ended]", "Kim: company=Яндекс"]),
        ("раньше жил в Омске", ["Kim: city=Омск [ended]"]),
        ("я больше не работаю в Норвике", ["Kim: company=Норвик [ended]"]),
        ("я не веган", ["Kim: diet=веган [denied]"]),
        ("живу не в Туле, а в Твери", ["Kim: city=Тверь"]),
        ("два года назад переехали в Белград", ["Kim: city=Белград from 2022"]),
        ("с понедельника выхожу в Авито", ["Kim: company=Авито from 2024-05-20"]),
        ("работал в Сбере с 2015 по 2020", ["Kim: company=Сбер from 2015 until 2020 [ended]"]),
        ("подрабатываю репетитором", ["Kim: position=репетитор [also]"]),
    ],
)
def test_tense_negation_and_dates_give_the_reading(text, claims):
    assert said(text) == claims


@pytest.mark.parametrize(
    "text",
    [
        "ты работаешь в Сбере?",
        "хочу уволиться и переехать в Сочи",
        "если бы я работал в Гугле",
        "может, перееду в Сочи",
        "приснилось, что я работаю в Яндексе",
        "я сейчас в Москве, в командировке",
        "я уже в Пятёрочке",
        "сервер переехал в Амстердам",
        "Петя сказал: я живу в Сочи",
        "спасибо, брат",
        "живу в ожидании отпуска",
        "я живу в Києві",
    ],
)
def test_what_is_not_asserted_gives_nothing(text):
    assert said(text) == []
