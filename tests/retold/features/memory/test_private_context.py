"""A person's context holds nothing from a chat in which they have not written, and is not changed by one."""

import random

import pytest

from retold import Retold
from retold.features.memory.search import material_for, recall
from retold.features.memory.viewers import View
from retold.features.operation import Call
from retold.projections.visible.memory import memory_of
from retold.schemas import ids
from tests.events import delete, fact, post, relation
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer, finding, record
from tests.retold.mcp.clients import over_http

ASSISTANT = {"id": "bot", "name": "Assistant", "role": "assistant"}


def said(chat, *lines, start=1):
    """From lines such as "Bob: hello", a minute apart."""
    turns = (line.split(": ", 1) for line in lines)
    return [
        post(number, ASSISTANT if who == "Assistant" else who, text, chat=chat)
        for number, (who, text) in enumerate(turns, start)
    ]


def context(retold, name="Bob", query=None, *flags):
    asked = ("--query", query) if query else ()
    return retold.json("context", name, *asked, "--max-tokens", 5000, *flags)["text"]


def owners(retold, name="Bob", query=None):
    return context(retold, name, query, "--all-chats")


def fact_id(retold, value):
    [found] = retold.values("SELECT fact_id FROM fact_history WHERE value = %s AND predicate <> 'hobby'", value)
    return found


@pytest.fixture
def team(retold):
    """Alice and Bob know each other, so that her word "Bob" means him."""
    retold.ingest(*said("team", "Alice: Good morning", "Bob: Morning", "Carol: Hello"))
    return retold


def test_anothers_private_words_are_in_no_interface_unless_all_chats_are_asked_for(served, space):
    def add(text, sender):
        served.post("/v1/messages", {"text": text, "sender": sender, "chat": f"with {sender}"}, space=space)

    add("My medication is sertraline. I'm allergic to penicillin.", "Alice")
    add("I take aspirin as a medication.", "Bob")
    query = "what medication do I take, and what am I allergic to"
    with Retold(url=served.url, space=space) as memory:
        own, whole = memory.context("Bob", query).text, memory.context("Bob", query, all_chats=True).text
        assert "sertraline" in memory.recall(query).model_dump_json()

    assert "aspirin" in own and not any(word in own for word in ("sertraline", "penicillin", "Alice"))
    assert "sertraline" in whole and '"Alice": allergy "penicillin"' in whole
    assert served.get("/v1/context", space=space, entity="Bob", query=query)["text"] == own
    with over_http(served, space=space) as client:
        assert client.do("context", entity="Bob", query=query)["text"] == own
    assert context(served.product, "Bob", query, "--space", space) == own


@pytest.mark.parametrize(
    ("own", "private"),
    [
        ("I live in Riga.", "Bob moved to Oslo."),
        ("I work at Norvik.", "Bob left Norvik."),
        ("I work at Norvik.", "Bob works at Lumora now."),
        ("I work at Norvik.", "Bob works at Norvik."),
        ("My birthday is 4 March.", "Bob was born on 4 March 1980."),
        ("I like jazz.", "Bob likes chess."),
        ("My wife is a nurse.", "Bob's wife Zelda lives in Bergen."),
        ("My sister Anna lives in Graz.", "Bob's sister Anna Quist moved to Bergen."),
        ("I like jazz.", "Bob is married to Zelda."),
    ],
)
def test_what_is_said_of_someone_in_private_changes_nothing_in_their_context(team, own, private):
    queries = (None, f"{own} {private}", "Where does Anna live?")
    team.ingest(*said("bob", f"Bob: {own}", start=10))
    before, whole = [context(team, query=query) for query in queries], owners(team, query=private)
    team.ingest(post(1, "Alice", private, at="2024-06-01", chat="alice"))

    assert owners(team, query=private) != whole and "\n- " in before[0]
    assert [context(team, query=query) for query in queries] == before


def test_hidden_chats_change_nothing_whatever_is_said_in_them(retold):
    """Two spaces have the same visible events, and one has hidden ones too."""
    cities, firms = ("Riga", "Oslo", "Graz"), ("Norvik", "Lumora", "Hollowbrook")
    about = ("live{s} in {city}", "moved to {city}", "work{s} at {firm}", "left {firm}", "like{s} {thing}")
    events = []
    for seed in range(6):
        chance = random.Random(seed)
        lines = said("team", "Alice: Hi", "Bob: Hi", "Carol: Hi")
        for number in range(10, 40):
            chat, sender = chance.choice([("team", "Carol"), ("bob", "Bob"), ("alice", "Alice"), ("carol", "Carol")])
            who = chance.choice([name for name in ("I", "Bob", "Carol") if name != sender])
            words = {"city": chance.choice(cities), "firm": chance.choice(firms), "s": "s" * (who != "I")}
            text = chance.choice(about).format(thing=chance.choice(("jazz", "chess")), **words)
            lines.append(post(number, sender, f"{who} {text}.", at=number * 5000, chat=chat))
        events += [event | {"space": f"all {seed}"} for event in lines]
        events += [event | {"space": f"some {seed}"} for event in lines if event["chat"] in ("team", "bob")]
    retold.ingest(*events)

    def facts_found(space, **more):
        found = recall(Call(retold.system, space, **more), "Carol", 100).facts
        hits = (hit.model_dump(exclude={"fact_id", "entity_id", "score"}) for hit in found)
        return sorted(str(hit) for hit in hits if hit["entity_name"] == "Carol")

    for seed in range(6):
        whole, visible = f"all {seed}", f"some {seed}"
        assert context(retold, "Bob", None, "--space", whole) == context(retold, "Bob", None, "--space", visible)
        by_fusion = context(retold, "Bob", None, "--space", visible, "--all-chats")
        assert sorted(context(retold, "Bob", None, "--space", whole).splitlines()) == sorted(by_fusion.splitlines())
        assert facts_found(whole, viewer=ids.entity_id(whole, "Bob")) == facts_found(visible) != facts_found(whole)


def test_a_fact_that_lost_a_private_dispute_still_stands_for_those_who_heard_it(team):
    team.ingest(
        *said("team", "Alice: Carol lives in Riga.", start=10), *said("carol", "Carol: I live in Oslo.", start=20)
    )
    assert team.facts("disputed_facts") == [("Carol", "city", "Riga")]

    text = context(team, query="Where does Carol live?")
    assert '"Carol": city "Riga"' in text and "Oslo" not in text


def test_stated_and_set_facts_are_shown_and_private_words_do_not_end_them(team):
    bob = {"id": "Bob", "name": "Bob"}
    team.ingest(fact(1, "", "city", "Riga", entity=bob), fact(2, "Dora", "company", "Lumora"))
    team.ingest(relation(3, "friendship", ("Dora", "friend"), ("Bob", "friend", {"entity": bob})))
    team.json("set", "Bob", "allergy", "peanuts")
    team.ingest(post(1, "Alice", "Bob moved to Oslo.", at="2024-06-01", chat="alice"))

    text = context(team, query="Where does Dora work?")
    current = text.partition("Relations:")[0]
    assert 'city "Riga"' in current and 'allergy "peanuts"' in current and "until" not in text
    assert 'friend "Dora"' in text and '"Dora": company "Lumora"' in text and "Oslo" not in text


def test_an_operators_verdict_applies_without_repeating_private_words(team):
    team.ingest(*said("bob", "Bob: I work at Norvik.", start=10))
    team.ingest(*said("alice", "Alice: Bob works at Norvik.", "Alice: Bob likes chess.", start=20))
    team.json("review", "end", fact_id(team, "Norvik"), "--on", "2024-05")
    team.json("review", "end", fact_id(team, "chess"))

    text = context(team)
    assert '- past company "Norvik" until 2024-05' in text
    assert 'likes "chess"' in owners(team) and "chess" not in text and "Alice" not in text


def test_a_name_that_was_only_given_in_private_stays_hidden_when_the_operator_confirms_it(team):
    team.ingest(*said("bob", "Bob: My wife is a nurse.", start=10))
    team.ingest(*said("alice", "Alice: Bob's wife Zelda lives in Bergen.", start=20))
    [review] = team.values("SELECT review_id FROM reviews WHERE kind = 'pending_entity' AND status = 'open'")
    team.json("review", "resolve", review, "--confirm")
    team.json("set", "Zelda", "likes", "tea")

    assert "Zelda" in owners(team)
    assert 'marriage: "wife"' in (text := context(team, query="Does Zelda like tea?")) and "Zelda" not in text


def test_where_a_hosted_extractors_claim_meets_private_memory_that_is_not_shown(team):
    team.ingest(*said("alice", "Alice: Bob's wife Zelda lives in Bergen.", "Alice: Bob works at Norvik.", start=10))
    wife = {"ref": "n1", "mentioned_as": "wife", "related_to": "e1", "relation_type": "marriage"}
    nurse = finding("facts", "My wife is a nurse", who="n1", predicate="position", value="nurse")
    writes = [record(nurse, finding("facts", "I quit", predicate="company", reading="ended"), people=[wife])]
    with FakeAnthropic(Answer(writes), respond=lambda asked: Answer(text="Done")) as model:
        team.use_model(model)
        team.ingest(*said("bob", "Bob: My wife is a nurse. I quit.", start=5000), flags=("--extractor", "claude"))

    whole, text = owners(team, query="nurse"), context(team, query="nurse")
    assert '"Zelda": position "nurse"' in whole and '- past company "Norvik"' in whole
    assert "Zelda" not in text and "Norvik" not in text


def test_merged_senders_are_one_person_until_they_are_parted(retold):
    retold.ingest(*said("phone", "Bob: I live in Riga."), *said("desk", "Rob K: I'm allergic to peanuts."))
    retold.json("merge", "Rob K", "Bob")
    assert "peanuts" in context(retold) and "Riga" in context(retold)

    retold.json("unmerge", "Bob")
    assert "peanuts" not in context(retold, query="peanuts")


def test_a_name_under_which_someone_writes_elsewhere_is_not_shown(team):
    team.ingest(*said("team", "Carol: I live in Graz.", start=10))
    team.ingest(post(1, {"id": "Carol", "name": "Night Owl"}, "Hello", at="2024-06-01", chat="forum"))

    assert '"Night Owl": city' in owners(team, query="Graz")
    assert '"Carol": city "Graz"' in context(team, query="Graz")
    assert "Graz" not in context(team, query="Night Owl")


@pytest.mark.parametrize("few", [1, 2000])
def test_a_name_finds_only_visible_people_however_many_claims_could_be_visible(team, monkeypatch, few):
    monkeypatch.setattr("retold.projections.visible.memory._FEW_CLAIMS", few)
    team.ingest(*said("secret", "Bob Kovund: I live in Riga"), fact(1, "Bob Marsh", "city", "Oslo"))
    with team.system.database.snapshot() as connection:
        memory = memory_of(connection, "default", ids.entity_id("default", "Bob"))
        assert sorted(memory.names(memory.with_keys(["w:bob"], 20)).values()) == ["Bob", "Bob Marsh"]


def test_hidden_hits_do_not_crowd_out_a_persons_own(team):
    team.ingest(*said("team", "Carol: I'm allergic to peanuts and I would rather not say much more on that", start=10))
    team.ingest(*(post(1, f"Guest {n}", "I'm allergic to peanuts", at=n + 50, chat=f"guest {n}") for n in range(60)))

    assert "Carol" not in owners(team, query="allergic to peanuts")
    text = context(team, query="allergic to peanuts")
    assert '"Carol": allergy "peanuts"' in text and "rather not say" in text and "Guest" not in text


@pytest.mark.parametrize("chat", ["default", "chat"])
def test_where_no_chat_was_named_a_person_sees_their_own_messages_and_the_replies(retold, chat):
    turns = ("Alice: My pills are sertraline. I live in Oslo.", "Assistant: Those pills are for low moods.")
    retold.ingest(*said(chat, *turns, "Bob: My pills are aspirin. I live in Riga.", "Assistant: Take pills with food."))
    retold.ingest(
        post(5, ASSISTANT, "Your pills are ready, madam.", chat=chat, reply_to="1"),
        post(6, ASSISTANT, "Your pills are late, sir.", chat=chat, reply_to="3"),
    )

    text = context(retold, query="pills, and who lives where")
    assert all(word in text for word in ("aspirin", 'city "Riga"', "are late"))
    assert not any(word in text for word in ("sertraline", "Oslo", "moods", "madam", "Alice"))


def test_an_assistants_message_with_no_reply_to_is_shown_only_where_it_can_answer_nobody_else(retold):
    turns = {
        "alone": ("Bob: hi", "Assistant: hello", "Bob: well?", "Assistant: tea for him"),
        "slow": ("Alice: hi", "Assistant: let me check", "Bob: hi", "Assistant: tea for her"),
        "at once": ("Alice: hi", "Bob: hi", "Assistant: tea for her", "Bob: well?", "Assistant: tea for her too"),
        "late": ("Alice: hi", "Assistant: wait", "Bob: hi", "Assistant: tea for her", "Assistant: tea for one"),
        "deleted": ("Bob: hi", "Alice: hi", "Assistant: tea for her"),
    }
    events = [event | {"space": name} for name, lines in turns.items() for event in said("default", *lines)]
    later = [*said("default", "Alice: hi"), *said("default", "Bob: hi", "Assistant: tea for him", start=100)]
    flood = [post(n, "Bob", "hi", at=2, chat="default") for n in range(2, 60)]
    flood = [*said("default", "Alice: hi"), *flood, post(60, ASSISTANT, "tea for her", at=3, chat="default")]
    events += [event | {"space": name} for name, lines in (("later", later), ("flood", flood)) for event in lines]
    retold.ingest(*events, delete(2, chat="default", space="deleted"))

    shown = {name: context(retold, "Bob", "tea", "--space", name) for name in (*turns, "flood")}
    assert "tea for him" in shown["alone"] and "tea for him" in context(retold, "Bob", "tea", "--space", "later")
    assert not any("tea for her" in text for text in shown.values())


def test_another_users_reply_in_an_unshared_chat_is_not_shown(retold):
    retold.ingest(post(1, "Bob", "What pills do I take?"), post(2, "Alice", "My pills are lithium.", reply_to="1"))
    assert "What pills" in (text := context(retold, query="pills")) and "lithium" not in text


@pytest.mark.parametrize("own_chat", ["bob", "default"])
@pytest.mark.parametrize("role", ["assistant", "system"])
def test_only_a_users_message_counts_as_having_written(retold, role, own_chat):
    notice = post(2, {"id": "Bob", "name": "Bob", "role": role}, "Her pills are ready.", chat="alice")
    retold.ingest(*said("alice", "Alice: My pills are lithium."), notice, *said(own_chat, "Bob: Pills, please."))

    text = context(retold, query="pills")
    assert "please" in text and "lithium" not in text and "ready" not in text


def test_the_person_is_named_exactly_or_not_found(retold):
    robert = {"id": "u1", "name": "Robert Smith", "handle": "u2"}
    twins = [post(1, {"id": f"t{n}", "name": "Ann Lee"}, "Hello", chat=f"ann {n}") for n in (1, 2)]
    retold.ingest(post(1, robert, "My pills are warfarin.", chat="robert"), *twins)

    for name in ("u1", "Robert Smith", "@U2", ids.entity_id("default", "u1")):
        assert "warfarin" in context(retold, name, "pills")
    for name in ("Bob", "Rob", "Robert", "Smith", "robert smith", "u2", "@Robert", "Ann Lee"):
        refused = retold.run("context", name, "--query", "pills")
        assert refused.code == 1 and "all_chats" in refused.err and "Robert Smith" not in refused.err + refused.out
    assert "warfarin" in owners(retold, "Bob", "pills")

    retold.ingest(post(1, "Bob", "Hello", chat="bob"), flags=("--no-wait",))
    assert "Robert" not in (text := context(retold, "Bob", "pills")) and "warfarin" not in text


def test_a_value_that_the_extractor_took_from_a_strangers_message_is_not_shown(retold):
    lines = ("Alice: I'm allergic to penicillin.", "Bob: Me too.", "Bob: I live in Riga.")
    retold.ingest(*said("default", *lines), *(event | {"space": "group"} for event in said("team", *lines)))

    assert 'allergy "penicillin"' in owners(retold) and "penicillin" in context(retold, "Bob", None, "--space", "group")
    assert 'city "Riga"' in (text := context(retold, query="allergy")) and "penicillin" not in text


def test_an_empty_context_names_the_wider_reach(retold):
    retold.ingest(*said("family", "Ivan: My wife Masha works at Norvik."))

    assert "--all-chats" in (text := context(retold, "Masha", "work")) and "Norvik" not in text
    assert "Norvik" in owners(retold, "Masha") and "--all-chats" not in context(retold, "Ivan")
    assert all("Norvik" in retold.run(command, "Masha").out for command in ("show", "brief", "recall"))


@pytest.mark.long
def test_the_rows_that_a_context_reads_do_not_grow_with_what_strangers_write(retold):
    def rows_read():
        retold.sql("VACUUM ANALYZE")
        counted = """SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
                     WHERE relname IN ('messages', 'claims', 'placements', 'mentions', 'facts')"""
        bob = ids.entity_id("default", "Bob")
        with retold.system.database.snapshot() as connection:
            [(before,)] = connection.execute(counted)
            view = View(connection, Call(retold.system, "default"), "Bob")
            found = material_for(retold.system, view, bob, "Bob", "jazz")
            [(after,)] = connection.execute(counted)
        assert len(found.profile.facts) == 2 and len(found.exchanges) == 2
        return after - before

    retold.ingest(
        *said("chat", "Bob: I like jazz.", "Assistant: Jazz is fine."), *said("bob", "Bob: I work at Norvik.")
    )
    chats = ("chat", "elsewhere")
    text = "I like jazz. I work at Norvik."
    retold.ingest(*(post(n, {"id": f"u{n}", "name": f"U{n}"}, text, chat=chats[n % 2]) for n in range(100, 500)))
    assert 0 < rows_read() < 150
