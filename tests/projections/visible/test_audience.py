"""What a hosted extractor is shown, and so could copy, is only what the chat's people may see."""

import pytest

from tests.events import chat, fact
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer, call, finding, one_fact_each, record

CLAUDE = ("--extractor", "claude")


@pytest.fixture
def model(retold):
    with FakeAnthropic() as server:
        retold.use_model(server)
        yield server


def test_a_prompt_and_its_look_ups_hold_only_what_everyone_in_the_chat_may_see(retold, model):
    def shown(*lines, **where):
        calls = model.calls
        looks = [call("get_entity_context", entity="e1"), call("find_entity_by_name", name="Zelda")]
        model.respond = lambda asked: Answer(text="none") if asked.turn else Answer(looks)
        retold.ingest(*chat(*lines, start=100 + calls, **where), flags=CLAUDE)
        sent = str([asked.body["messages"][0] for asked in model.requests[calls:]] + [model.requests[-1].results])
        return {word for word in ("Oslo", "Zelda", "Norvik", "biopsy", "peanuts", "Bergen") if word in sent}

    retold.ingest(*chat("Bob: I live in Oslo", "Ann: Good", "Cy: Good", "Bob: I have a wife", chat="team"))
    retold.ingest(*chat("Bob: My wife Zelda lives in Riga", "Bob: I work at Norvik", "Ann: Good", chat="two", start=10))
    retold.ingest(*chat("Bob: I'm allergic to peanuts", "Cy: I live in Bergen", chat="default", start=20))
    retold.ingest(fact(1, "Dee", "city", "Graz"))
    model.script.append(Answer([record(finding("items", "biopsy", predicate="plan", text="Have a biopsy"))]))
    retold.ingest(*chat("Bob: My biopsy is soon", chat="own", start=30), flags=CLAUDE)

    assert shown("Bob: News of my wife", chat="team") == {"Oslo"}
    assert shown("Bob: News of my wife", chat="two") == {"Oslo", "Zelda", "Norvik"}
    assert shown("Bob: News", chat="default") == {"Oslo", "Zelda", "Norvik", "biopsy", "peanuts"}
    assert shown("Bob: News", "Dee: News", chat="new") == set()


def test_whoever_joins_later_sees_no_claim_with_words_from_elsewhere(retold, model):
    retold.ingest(*chat("Bob: I work at Norvik", chat="own"))
    copied = finding("facts", "I love my firm", predicate="likes", value="Norvik")
    model.script.append(Answer([record(copied, finding("facts", "chess", predicate="hobby", value="chess"))]))
    retold.ingest(*chat("Bob: I love my firm", "Bob: And I play chess", chat="club", start=10), flags=CLAUDE)
    retold.ingest(*chat("Ann: News", "Bob: More news", chat="club", start=20), flags=CLAUDE)

    anns, bobs = (retold.run("context", who, "--query", "Bob likes Norvik, chess").out for who in ("Ann", "Bob"))
    assert ('hobby "chess"' in anns, "Norvik" in anns, 'likes "Norvik"' in bobs) == (True, False, True)
    assert ("chess" in model.requests[-1].prompt, "Norvik" in model.requests[-1].prompt) == (True, False)


def test_a_batch_has_a_request_for_each_person_of_an_unshared_chat_and_none_for_chatter(retold, model):
    model.respond = one_fact_each
    retold.ingest(*chat("Ann: hi", "Bob: lol", chat="team"), flags=(*CLAUDE, "--batch"))
    retold.ingest(*chat("Ann: tea", "Bob: chess", "Cy: hi", chat="default"), flags=(*CLAUDE, "--batch"))
    assert [[message.text for message in asked.messages] for asked in model.requests] == [["tea"], ["chess"]]
    assert retold.values("SELECT batched FROM retold_state.model_calls") == [True, True]
    assert (len(retold.facts()), retold.json("status")["unread"]) == (2, 0)
