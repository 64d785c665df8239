"""Recall over messages and facts."""

import shutil

import numpy as np
import pytest

from retold.agents.recall.terms import terms
from retold.features.memory.search import recall
from retold.features.operation import Call
from retold.projections.db.database import scalar
from retold.projections.search import filling, index, lookup, vectors
from retold.projections.search.corpora import Corpus
from retold.settings import DEFAULT_EMBEDDINGS, Settings
from tests.events import chat, delete, edit, fact, post
from tests.product import eventually

TALK = [
    post(1, "Ann Lee", "We adopted a puppy last week, a tiny beagle", "2023-03-04"),
    post(2, "Ben Ode", "Which novel are you reading these days?", "2023-05-01T10:00Z"),
    post(3, "Ann Lee", "Middlemarch, slowly", "2023-05-01T10:01Z"),
    post(4, "Ben Ode", "My car broke down on the motorway", "2023-08-09"),
    post(5, "Ann Lee", "My car passed its inspection", "2023-09-09", chat="other"),
    post(6, "Ben Ode", "Вчера купили новые велосипеды", "2023-10-10"),
    post(7, "Ann Lee", "I am allergic to peanuts", "2023-11-11"),
    post(8, "Ann Lee", "I live in Oslo", "2023-01-01"),
    post(9, "Ann Lee", "I moved to Riga", "2024-02-02"),
]


@pytest.fixture
def talk(retold):
    retold.ingest(*TALK)
    return retold


@pytest.fixture
def embedded_talk(retold):
    del retold.environment["RETOLD_EMBEDDINGS"]
    retold.ingest(*TALK)
    return retold


def ids(retold, query, *flags):
    return [hit["id"] for hit in retold.json("recall", query, *flags)["messages"]]


def values(retold, query, *flags):
    return [hit["value"] for hit in retold.json("recall", query, *flags)["facts"]]


def test_keywords_find_stems_in_both_languages_and_the_answer_to_a_question(on_either_log):
    retold = on_either_log
    retold.ingest(*TALK)
    assert ids(retold, "puppies") == ["1"]
    assert ids(retold, "велосипед") == ["6"]
    assert ids(retold, "What novel is Ann reading?")[0] == "3"
    assert ids(retold, "submarine") == ids(retold, "") == []
    assert "keywords alone" in retold.run("recall", "car").err


def test_the_speaker_and_the_date_that_a_query_names_count(talk):
    assert [ids(talk, f"{who}'s car")[0] for who in ("Ann", "Ben")] == ["5", "4"]
    assert [ids(talk, f"the car in {month} 2023")[0] for month in ("August", "September")] == ["4", "5"]


def test_a_speaker_and_a_date_find_a_message_with_no_keyword_and_no_vector(talk):
    assert ids(talk, "What did Ben say on 9 August 2023?")[0] == ids(talk, "Ben, 2023-08-09")[0] == "4"
    assert ids(talk, "Ben submarine") == []


def test_a_shortlist_keeps_a_speakers_day_however_much_is_said_after_it(retold, monkeypatch):
    others = [post(n, "Ann Lee", "Nothing new", "2023-08-09T20:00Z") for n in range(20, 50)]
    later = [post(n, "Ben Ode", "Nothing new", "2023-08-12") for n in range(50, 80)]
    retold.ingest(*TALK, *others, *later)
    for name, value in ("projections.search.comparison._EXACT_UP_TO", 4), ("agents.recall.ranking._SAMPLED", 1):
        monkeypatch.setattr(f"retold.{name}", value)
    monkeypatch.setattr("retold.agents.recall.shortlist._BY_KEYWORDS", 0)
    assert ids(retold, "What did Ben say on 9 August 2023?", "-k", "1") == ["4"]
    assert retold.json("recall", "9 August 2023", "-k", "1")["messages"][0]["sent_at"].startswith("2023-08-09")


def test_filters_limit_messages_and_facts(talk):
    assert ids(talk, "car", "--entity", "Ben") == ids(talk, "car", "--until", "2023-08") == ["4"]
    assert ids(talk, "car", "--chat", "other") == ids(talk, "car", "--since", "2023-09") == ["5"]
    assert len(ids(talk, "car", "-k", "1")) == 1
    assert values(talk, "peanuts") == ["peanuts"]
    assert values(talk, "peanuts", "--entity", "Ben") == values(talk, "peanuts", "--chat", "other") == []


def test_facts_are_found_by_how_people_ask_for_them_and_the_current_one_comes_first(talk):
    talk.ingest(fact(1, "Cat Roy", "company", "Alda"))
    assert values(talk, "Where does Ann live?")[:2] == ["Riga", "Oslo"]
    assert values(talk, "where does Cat Roy work")[0] == "Alda"


def test_as_of_shows_nothing_that_was_said_later(talk):
    talk.ingest(edit(4, "My car was stolen", "2025-01-01"))
    talk.ingest(
        post(10, "Ann Lee", "My birthday is March 15", "2023-02-02"), post(11, "Ann Lee", "I was born on 15 March 1985")
    )
    then = talk.run("recall", "Ann live Riga car birthday", "--as-of", "2023-12-31", "--json")
    assert all(word in then.out for word in ("Oslo", "--03-15", "inspection"))
    assert not any(word in then.out for word in ("Riga", "2024-", "stolen", "1985"))


def test_edits_deletions_and_rejections_reach_the_index_and_a_rebuild_finds_the_same(talk):
    talk.ingest(edit(1, "We adopted a kitten"), delete(4))
    talk.json("review", "reject", talk.json("recall", "peanuts")["facts"][0]["fact_id"])
    assert (ids(talk, "puppy"), ids(talk, "kitten"), ids(talk, "car"), values(talk, "peanuts")) == (
        [],
        ["1"],
        ["5"],
        [],
    )
    before = talk.json("recall", "Ann's kitten and car")
    talk.json("rebuild")
    assert talk.json("recall", "Ann's kitten and car") == before


def test_a_long_lived_process_sees_each_change_to_a_space_that_it_has_cached(talk, monkeypatch):
    def found():
        return {hit.id for hit in recall(Call(talk.system, "default"), "car").messages}

    monkeypatch.setattr("retold.projections.search.lookup._CACHED_FROM", 1)
    assert found() == {"4", "5"}
    talk.ingest(post(10, "Ben Ode", "a new car", "2025-01-01"))
    assert found() == {"4", "5", "10"}
    talk.json("erase", "--chat", "other", "--yes")
    talk.json("rebuild")
    assert found() == {"4", "10"}


def test_an_index_that_a_rebuild_made_in_parts_finds_the_same_and_gives_up_deleted_texts(retold, monkeypatch):
    for module in (index, lookup):
        monkeypatch.setattr(module, "TEXTS_A_BLOCK", 2)
    for module in (index, filling):
        monkeypatch.setattr(module, "POSTINGS_A_BLOCK", 4)
    talk = [*TALK, post(10, "Ann Lee", "A car, a car, my kingdom for a car", "2023-01-02")]
    spaces = {"a": talk[3:4], "b": talk[4:5], "default": talk}
    retold.ingest(*(event | {"space": space} for space, events in spaces.items() for event in events))

    def found():
        results = (recall(Call(retold.system, space), query) for space in spaces for query in ("car", "Ann lives"))
        return [[(hit.text, hit.score) for hit in result.messages] + result.facts for result in results]

    before = found()
    retold.json("rebuild")
    assert found() == before
    retold.ingest(post(11, "Ann Lee", "One more car"), *(delete(event["id"], chat=event["chat"]) for event in talk))
    assert ids(retold, "car") == ["11"]
    left = "SELECT term, length(packed) FROM retold_state.postings WHERE space = 'default' AND term <> ''"
    assert dict(retold.values(left)) == dict.fromkeys(terms("One more car"), 5)


def test_a_change_is_read_without_the_rest_of_the_space_and_an_earlier_snapshot_does_not_see_it(retold, monkeypatch):
    for module in (index, lookup):
        monkeypatch.setattr(module, "TEXTS_A_BLOCK", 2)
    monkeypatch.setattr(lookup, "_CACHED_FROM", 1)
    retold.ingest(*TALK)
    database, cache, entries, read = retold.system.database, lookup.MetadataCache(), lookup._entries, []

    def hashes(connection, cache):
        return cache.texts(connection, "default", Corpus.MESSAGES)["text"].tolist()

    with database.snapshot() as earlier:
        before = hashes(earlier, cache)
        retold.ingest(
            delete(8), delete(1), edit(4, "My car was stolen"), post(10, "Ann Lee", "Late news", "2023-02-02")
        )
        with database.snapshot() as later:
            after = hashes(later, lookup.MetadataCache())
            monkeypatch.setattr(lookup, "_entries", lambda packed: read.extend(found := entries(packed)) or found)
            assert hashes(later, cache) == after != before
        assert 2 <= len(read) <= 4
        assert hashes(earlier, cache) == before


@pytest.mark.parametrize(
    "limits", [{}, {"user_id": "Ben Ode"}, {"entity": "Ben"}, {"since": "2023-09-01"}, {"as_of": "2023-08-31"}]
)
@pytest.mark.long_after(2)
def test_a_shortlist_finds_the_best_of_all_that_the_limits_leave(retold, monkeypatch, limits):
    chatter = [post(n, "Ben Ode", f"Nothing new, number {n}", f"2023-{n % 12 + 1:02}-20") for n in range(20, 50)]
    retold.ingest(*TALK, *chatter)

    def found():
        return recall(Call(retold.system, "default"), "car", 3, **limits).messages

    exact = found()
    monkeypatch.setattr("retold.projections.search.comparison._EXACT_UP_TO", 4)
    assert found() == exact != []


def test_meaning_finds_what_shares_no_word_and_can_be_weighed_out(embedded_talk):
    assert ids(embedded_talk, "new dog")[0] == "1"
    assert ids(embedded_talk, "vehicle trouble", "--keyword-weight", "0")[0] == "4"
    assert ids(embedded_talk, "vehicle trouble", "--keyword-weight", "1") == []
    assert values(embedded_talk, "nut intolerance")[0] == "peanuts"


def test_another_spaces_content_changes_no_result_and_no_score(embedded_talk):
    before = embedded_talk.json("recall", "Ann's car trouble")
    embedded_talk.ingest(*(post(n, "Ann Lee", f"car trouble number {n}", space="busy") for n in range(80)))
    assert embedded_talk.json("recall", "Ann's car trouble") == before
    file = embedded_talk.write(
        [{"space": "busy", "query": "puppy"}, {"query": "puppy"}, {"space": "none", "query": "x"}]
    )
    busy, ours, none = embedded_talk.json("recall", "--queries", file, "-k", "1")
    assert ("puppy" in str(busy), "puppy" in str(ours), none["messages"]) == (False, True, [])


def test_a_small_space_is_searched_without_reading_the_vectors_of_a_large_one(retold):
    small = vectors.IndexPartition("small", Corpus.MESSAGES, "model")
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'vectors'"
    add = "INSERT INTO retold_log.vectors SELECT {}, n, '', '', '11', '[1,1]' FROM generate_series(0, {}) n"
    for statement in (add.format(1, 5000), "ANALYZE retold_log.vectors", add.format(small.id, 0)):
        retold.sql(statement)
    with retold.system.database.snapshot(routine=True) as connection:
        before = scalar(connection, read)
        for _ in range(3):  # a statement is prepared once it has been repeated
            assert list(vectors.similarities(connection, small, np.ones(2, np.float32), None)) == [0]
        assert scalar(connection, read) - before < 100


def test_a_large_space_is_searched_by_quantized_vectors_first_and_finds_the_same(embedded_talk, monkeypatch):
    for name, size in (("_EXACT_UP_TO", 4), ("_LIKELY", 1), ("_SAMPLE", 2)):
        monkeypatch.setattr(f"retold.projections.search.comparison.{name}", size)
    assert ids(embedded_talk, "new dog")[0] == "1"


def test_with_no_model_at_hand_it_goes_by_keywords_and_says_so(retold):
    (retold.folder / "empty").mkdir()
    retold.environment["RETOLD_EMBEDDINGS"] = str(retold.folder / "empty")
    retold.ingest(*TALK)
    done = retold.run("recall", "puppy", "--json")
    assert (done.code, done.json["messages"][0]["id"]) == (0, "1")
    assert "keywords alone" in done.err


def test_changing_the_model_embeds_again_in_the_background(embedded_talk):
    [cached] = (Settings.load().cache / "models").glob(f"models--{DEFAULT_EMBEDDINGS.replace('/', '--')}/snapshots/*")
    embedded_talk.environment["RETOLD_EMBEDDINGS"] = str(shutil.copytree(cached, embedded_talk.folder / "model"))
    assert embedded_talk.json("status")["unembedded"] > 0
    assert "background" in embedded_talk.run("recall", "puppy").err
    eventually(lambda: embedded_talk.json("status")["unembedded"] == 0)
    assert ids(embedded_talk, "new dog")[0] == "1"


def test_a_rebuild_embeds_nothing_again_and_an_erasure_takes_terms_and_vectors(embedded_talk, monkeypatch):
    count = "SELECT count(*) FROM retold_log.vectors"
    monkeypatch.setattr("retold.projections.search.encoders.OnnxEmbedder.embed", None)
    [before] = embedded_talk.values(count)
    embedded_talk.json("rebuild")
    assert embedded_talk.json("status")["unembedded"] == 0
    embedded_talk.json("erase", "--chat", "chat", "--id", "7", "--yes")
    assert embedded_talk.values(count) == [before - 2]  # the message, and its fact
    assert embedded_talk.sql("SELECT FROM retold_state.postings WHERE term ~ 'peanut'") == []


def test_a_worker_indexes_and_embeds_live_traffic(retold):
    del retold.environment["RETOLD_EMBEDDINGS"]
    retold.ingest(*chat("Ann: We adopted a puppy", "Ben: taxes are due"), flags=("--no-wait",))
    retold.spawn("worker")
    eventually(lambda: retold.values("SELECT count(*) FROM retold_log.vectors WHERE corpus = 'messages'") == [2])
    assert ids(retold, "new dog")[0] == "1"
