"""What single English messages give."""

import pytest

from tests.agents.extraction.local.chats import said


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("I'm a senior data engineer at Quill", ["Kim: position=senior data engineer", "Kim: company=Quill"]),
        ("i wrok at fennwick now", ["Kim: company=Fennwick"]),
        ("originally from gdansk, living in new york these days", ["Kim: hometown=Gdansk", "Kim: city=New York"]),
        ("I live in Leeds and work in Manchester", ["Kim: city=Leeds"]),
        ("I live on a farm in Utah", ["Kim: city=Utah"]),
        ("I love being a teacher", ["Kim: position=teacher"]),
        ("I'm happily married", ["Kim: marital_status=married"]),
        ("been veggie for 10 years", ["Kim: diet=vegetarian from 2014"]),
        ("my birthday is on the 3rd of August", ["Kim: birthday=--08-03"]),
        ("born 12/25/1990", ["Kim: birthday=1990-12-25"]),
        (
            "you can reach me on +44 161 496 0001 or Kim@Example.org",
            ["Kim: phone=+441614960001", "Kim: email=kim@example.org"],
        ),
        ("did my masters at Durham University", ["Kim: school=Durham University"]),
        ("I speak Welsh and a bit of French", ["Kim: language=Welsh", "Kim: language=French"]),
        ("I play the cello", ["Kim: hobby=cello"]),
        ("we have two cats and a beagle called Toast", ["Kim: pet=cat", "Kim: pet=beagle dog"]),
        ("I'm allergic to penicillin and bee stings", ["Kim: allergy=penicillin", "Kim: allergy=bee stings"]),
        ("I love jazz and hate olives", ["Kim: likes=jazz", "Kim: dislikes=olives"]),
        ("not a fan of mushrooms", ["Kim: dislikes=mushrooms"]),
        ("call me Kimmy", ["Kim aka Kimmy"]),
    ],
)
def test_every_predicate_is_read_in_its_base_form(text, claims):
    assert said(text) == claims


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Helen (wife) says hi", ["marriage(Helen spouse, Kim spouse)"]),
        (
            "my sister's husband Tim is a chef",
            [
                "siblinghood(Kim sibling, Kim's sister sibling)",
                "marriage(Kim's sister spouse, Tim spouse)",
                "Tim: position=chef",
            ],
        ),
        ("I have two kids, Mia and Leo", ["parenthood(Kim parent, Mia child)", "parenthood(Kim parent, Leo child)"]),
        (
            "Jun and Esther report to me",
            ["reporting(Jun subordinate, Kim manager)", "reporting(Esther subordinate, Kim manager)"],
        ),
        ("I lead the platform team with Jun and Pablo", ["team(Jun member, Kim lead, Pablo member)"]),
        ("Nina is an old friend of mine", ["friendship(Kim friend, Nina friend)"]),
        ("I know Pavel from the gym", ["acquaintance(Kim acquaintance, Pavel acquaintance)"]),
        ("Ravi and I started a company together", ["partnership(Kim partner, Ravi partner)"]),
        ("Oakline is one of our suppliers", ["client_vendor(Kim client, Oakline vendor)"]),
        ("my cousin Ann lives in Oslo", ["relative(Ann relative, Kim relative)", "Ann: city=Oslo"]),
        ("my ex-wife Helen called", ["marriage(Helen spouse, Kim spouse) [ended]"]),
    ],
)
def test_relations_are_read_with_their_roles(text, claims):
    assert said(text) == claims


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("I started at Norvik yesterday", ["Kim: company=Norvik from 2024-05-14"]),
        ("been at Norvik since march last year", ["Kim: company=Norvik from 2023-03"]),
        ("I'm at Quill now, started in February", ["Kim: company=Quill from 2024-02"]),
        ("I start at Quill on Monday", ["Kim: company=Quill from 2024-05-20"]),
        ("I lived in Rome from 2010 to 2014", ["Kim: city=Rome from 2010 until 2014 [ended]"]),
        (
            "moved from Leeds to York two months ago",
            ["Kim: city=Leeds until 2024-03 [ended]", "Kim: city=York from 2024-03"],
        ),
        ("I don't work at Norvik anymore", ["Kim: company=Norvik [ended]"]),
        ("I'm no longer a manager at Norvik", ["Kim: position=manager [ended]"]),
        ("I left my job at Norvik", ["Kim: company=Norvik [ended]"]),
        ("I never worked at Norvik", ["Kim: company=Norvik [denied]"]),
        ("got laid off yesterday", ["Kim: company= until 2024-05-14 [ended]"]),
        ("I also work at Quill", ["Kim: company=Quill [also]"]),
        ("I gave up running", ["Kim: hobby=running [ended]"]),
        ("our cat died last week", ["Kim: pet=cat [ended]"]),
    ],
)
def test_tense_negation_and_dates_give_the_reading(text, claims):
    assert said(text) == claims


@pytest.mark.parametrize(
    "text",
    [
        "do you work at Norvik?",
        "I might join Quill",
        "I'm moving to Berlin",
        "I want to quit and work at Quill",
        "if I worked at Google I'd be rich",
        "I wish I lived in Paris",
        "Living in Paris is a dream",
        "last night I dreamt I worked at NASA",
        "people think I'm a doctor",
        "the team is him and her",
        "I don't think Anna lives in Rome",
        "I live in Slack these days",
        "I had fish for dinner",
        "my birthday party is on Saturday",
        'He said "I work at Norvik and live in Rome"',
        "> I work at Norvik",
        "I'm the CEO of Tesla. jk",
        "I love Mondays 🙃",
        "I'm in Berlin this week",
        "I'm at Starbucks now",
        "I'm a terrible cook",
        "I'm allergic to meetings",
        "I need a plumber, a plumber from Leeds",
        "the company grew and moved to Berlin",
        "let Ann work at Norvik",
        "the office number is +44 20 7946 0000",
        "love the new logo",
    ],
)
def test_what_is_not_asserted_gives_nothing(text):
    assert said(text) == []


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("São Paulo", "Sao Paulo"),
        ("łódź", "Lodz"),
        ("the netherlands", "Netherlands"),
        ("kiev", "Kiev"),
        ("Köln", "Koeln"),
    ],
)
def test_a_place_has_one_value_however_it_is_typed(typed, value):
    assert said(f"I live in {typed}") == [f"Kim: city={value}"]
