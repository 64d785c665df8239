"""What looks like a fact and is none, by cause, and the plain statements beside them."""

import pytest

from retold.agents.fusion.assertion import GUESS
from retold.schemas.claims import FactClaim
from retold.schemas.ontology import parse_ontology
from tests.agents.extraction.local.chats import extract, messages, said, shown

NO_FACT = {
    "pasted": [
        "Is this a scam? Hello, I am a barrister and I live in Lagos",
        "tidy up: I am a plumber and I live in Hull",
        "This came in through the contact form. I live in Perth and I work at Telstra.",
        "a note from the previous tenant\n\nI moved to Leeds",
        "Customer says - I live in Ohio and I am allergic to latex",
        "Could you look over this before it goes out? I'm a data engineer at Monzo.",
        "A pupil handed in an essay. My name is Paolo. I live in Turin.",
        "Got a message. Hello dad, this is Tom, I moved to Leeds",
        "Проверь текст. Я врач, живу в Туле.",
    ],
    "transcript": ["Doctor - any allergies?\nPatient - I am allergic to latex", "<ann> hi\n<ben> I work at Norvik"],
    "fiction": [
        "lets play. youre a guard im a thief // Bot> Halt! // I live in Greyford",
        "You are a wizard and I am your apprentice. I live in Salem.",
        "For my novel: I'm a surgeon, I live in Boston",
        "In Minecraft I'm a farmer",
    ],
    "title": ["We saw My Cousin Vinny", "The song I Live in Brooklyn is great", "смотрел «Мой брат Иван»"],
    "announced title": [
        "a song called i live in brooklyn",
        "the book is called I am a Pilot",
        "Playing I Love Rock n Roll on repeat",
        "My Name Is Earl was funny",
        "Читаю книгу Моя сестра Катя",
        "сериал называется я работаю в Сбере",
    ],
    "title in lower case": [
        "been listening to i live in paris on repeat",
        "currently reading my sister the serial killer",
        "i read my friend leonard on the plane",
        "we rewatched my wife is a gangster",
        "you should watch i work at walmart",
        "that song i live in brooklyn slaps",
        "the movie my friend dahmer was creepy",
        "just saw the trailer for my friend dahmer",
        "my favourite film is my cousin vinny",
        "i live in berlin is such a good song",
        "i am a pilot is stuck in my head",
        "my cousin rachel by daphne du maurier",
        "слушаю я живу в париже",
        "начала читать моя сестра катя",
        "сходили на спектакль мой брат игорь",
        "моя сестра катя отличный фильм",
    ],
    "a title as a subject": [
        "i'm a farmer is the dumbest game ever",
        "ok so my wife is a gangster is actually hilarious",
        "i own a bar came on shuffle",
        "hey is i live in tokyo on disney plus",
    ],
    "a title as an object": [
        "ugh spotify keeps playing i live in texas",
        "hbo is adapting my wife is a surgeon",
        "the band opened with i'm from barcelona",
        "they covered i was born in memphis. best concert ever",
    ],
    "a title beside a word for it": [
        "their album we live in denver is a masterpiece",
        "that show my dad is a pilot got cancelled",
        "that i live in paris song is everywhere",
        "my husband is a spy season 2 drops friday",
        "i have a dog named blue, great song",
    ],
    "a relative treated as a thing": [
        "just finished my sister's keeper",
        "who directed my brother tom",
        "lent my copy of my brother michael to jen",
        "fell asleep during my cousin vinny",
        "we watched my uncle frank last night",
        "book club picked my cousin rachel for march",
    ],
    "reported speech": [
        "The guy on the phone said I am a police officer",
        "and then she goes I work at Norvik",
        "Everyone believes I live in Paris",
        "According to Google I live in Ohio",
        "I live in Rome, says Marco",
        "Таксист говорит я живу в Химках",
        "Все считают, что я работаю в Яндексе",
        "Я врач, сказал он",
    ],
    "idiom": [
        "I've got bigger fish to fry",
        "Pardon my French",
        "I went to the University of Life",
        "I'm the architect of my own misery",
        "I'm a taxi driver for my kids",
        "I'm allergic to responsibility",
        "Coffee is my best friend",
        "У меня кошки на душе скребут",
    ],
    "a call": [
        "Call me Monday",
        "Call me Thurs",
        "Call me Back",
        "Call me Monday Ben",
        "Call me Skype",
        "Call me Lazy",
    ],
    "public figure": ["Messi lives in Miami now", "Ann> watching Friends again // Ross is a paleontologist"],
    "adjective": ["Ann> Seen any French films? // She's a director from Lyon"],
    "team": ["I joined the Growth squad", "I joined Platform Engineering", "я перешёл в команду Платежей"],
    "errand": ["I went to Costco after work", "I moved to Room 12"],
    "figure of speech": ["I love surfing the web", "I like skating on thin ice", "I'm a writer at heart"],
    "echo": ["Ann> I visited Rome. Where are you from? // Rome is lovely"],
    "general remark": ["Working as a waiter builds character", "Living in Rome would be a dream"],
    "visit": ["I'm back home in Ohio for Thanksgiving", "Greetings! we love it here in Rome", "завтра домой в Тюмень"],
    "language": ["please reply in Spanish", "from now on answer in French"],
    "one-off": ["We hiked for a while and then ate", "I tried surfing in Bali"],
    "praise": ["Ann is an amazing cook", "Ben is a little artist", "Ann> my wife made this // wow, she is an artist!"],
    "disowned": ["I never said I work at Norvik", "Ben tells everyone I'm a pilot", "Олег всем говорит, что я пилот"],
    "daydream": ["In my next life I'm a vet", "in an ideal world I live in Rome"],
    "time of day": [
        "I left Norvik at 6",
        "I left Quill Labs around 5pm",
        "left Norvik at 17:30",
        "I left Norvik early today",
        "ушёл из Норвика в 7 вечера",
        "я ушёл из Норвика пораньше",
    ],
    "a trip that is off": ["в июне лечу в Казань // Казань отменяется"],
    "future": ["when I am a lawyer I will be rich"],
}


@pytest.mark.parametrize("cause", NO_FACT)
def test_a_doubtful_reading_fills_no_slot(cause):
    assert {chat: claims for chat in NO_FACT[cause] if (claims := said(*chat.split(" // ")))} == {}


@pytest.mark.parametrize(
    ("chat", "claims"),
    [
        ("I am a huge Arsenal fan", ["Kim: likes=Arsenal"]),
        ("my favorite soup is tomato", ["Kim: likes=tomato soup"]),
        ("I interned at Norvik last summer", ["Kim: company=Norvik [ended]"]),
        ("I work at Pier 39", ["Kim: company=Pier 39"]),
        ("I'm a support engineer", ["Kim: position=support engineer"]),
        ("I have hiked for years", ["Kim: hobby=hiking"]),
        ("Ann> what do you do? // Teacher - I work at Norvik", ["Kim: position=teacher", "Kim: company=Norvik"]),
        ("I have a dog // forget about my dog", ["Kim: pet=dog [denied]"]),
        ("I start at Norvik on Monday // they rescinded the offer", ["Kim: company=Norvik [denied]"]),
        ("I'm moving to Porto on 4 June // we decided not to move", ["Kim: city=Porto [denied]"]),
        ("User> User is allergic to sesame", ["User: allergy=sesame"]),
        ("everyone calls me Mags", ["Kim aka Mags"]),
        ("call me tomorrow", []),
        ("Call me Sunny", ["Kim aka Sunny"]),
        ("The doctor said I'm allergic to penicillin", ["Kim: allergy=penicillin"]),
        ("They told me I start at Norvik on Monday", ["Kim: company=Norvik from 2024-05-20"]),
        ("Ben says I live in Boston but I live in Denver", ["Kim: city=Denver"]),
        ("Ben says hi and I live in Leeds now", ["Kim: city=Leeds"]),
        ("I work at Norvik, and it is great, Ben said", ["Kim: company=Norvik"]),
        ("Я же говорил, что я живу в Туле", ["Kim: city=Тула"]),
        ("after the movie my sister Ann called", ["siblinghood(Ann sibling, Kim sibling)"]),
        ("I left Norvik at 25", ["Kim: company=Norvik [ended]"]),
        ("I left Norvik after 3 years", ["Kim: company=Norvik [ended]"]),
        ("I left Norvik early last year", ["Kim: company=Norvik until 2023 [ended]"]),
        ("I left Norvik late in 2020", ["Kim: company=Norvik until 2020 [ended]"]),
        ("my coworker Dana agrees", ["colleague(Dana colleague, Kim colleague)"]),
        ("watched my son tom play football", ["parenthood(Kim parent, Tom child)"]),
        ("reading my daughter emma a story", ["parenthood(Emma child, Kim parent)"]),
        ("i just read my sister anna got the job", ["siblinghood(Anna sibling, Kim sibling)"]),
        ("my brother tom is a film critic", ["siblinghood(Kim sibling, Tom sibling)", "Tom: position=film critic"]),
        ("when i'm not reading i work at norvik", ["Kim: company=Norvik"]),
        ("been listening to i love paris, i live in leeds", ["Kim: city=Leeds"]),
        ("i live in texas weather is hot", ["Kim: city=Texas"]),
        ("i live in leeds the cinema is close", ["Kim: city=Leeds"]),
        ("i like books to i have a cat", ["Kim: pet=cat"]),
        ("good point i work at a library", ["Kim: company=library"]),
        ("i work at imdb", ["Kim: company=Imdb"]),
        ("watching my nephew ben tonight", ["relative(Ben relative, Kim relative)"]),
        ("bought the sequel for my brother tom", ["siblinghood(Kim sibling, Tom sibling)"]),
        ("saw my sister's dentist", ["siblinghood(Kim sibling, Kim's sister sibling)"]),
        ("слушаю моего брата ивана", ["siblinghood(Kim sibling, Иван sibling)"]),
        ("смотри я работаю в сбере", ["Kim: company=Сбер"]),
        ("my girlfriend Ana agrees", ["couple(Ana partner, Kim partner)"]),
        ("моя тётя Галя звонила", ["relative(Kim relative, Галя relative)"]),
    ],
)
def test_a_plain_statement_is_read(chat, claims):
    assert said(*chat.split(" // ")) == claims


def test_a_relatives_relative_is_not_the_senders():
    claims = said("у моего брата жена врач")
    assert "Kim's брат's жена: position=врач" in claims
    assert not any("Kim's жена" in claim for claim in claims)


def test_what_is_said_in_passing_is_too_weak_to_end_a_plain_statement():
    chat = messages("it snowed on my balcony in Oslo", "I sleep well since moving to Oslo", "I live in Oslo")
    facts = [claim for claims in extract(chat).values() for claim in claims if isinstance(claim, FactClaim)]
    assert [fact.confidence > GUESS for fact in facts] == [False, True, True]


SALES = """
[predicates.budget]
rule = "one"
phrases = ["my budget is {value}", "мой бюджет {value}"]

[predicates.seats]
rule = "one"
phrases = ["we have {value} seats"]

[predicates.tier]
rule = "one"
phrases = ["I am on the {value} plan"]
"""


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("My budget is 25,000 euros", "budget=25,000 euros"),
        ("my budget is 2.5 million", "budget=2.5 million"),
        ("my budget is $40k", "budget=$40k"),
        ("my budget is about £1,250.50 a month", "budget=£1,250.50"),
        ("мой бюджет 1,5 млн рублей", "budget=1,5 млн рублей"),
        ("We have 1,200 seats", "seats=1,200"),
        ("I am on the Pro plan", "tier=Pro"),
        ("I'm on the free plan", "tier=free"),
    ],
)
def test_a_users_phrase_keeps_the_whole_value(text, claim):
    assert shown(messages(text), parse_ontology(SALES, "own.toml")) == [f"Kim: {claim}"]
