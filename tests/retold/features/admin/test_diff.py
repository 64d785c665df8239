"""A diff calls nothing lost that promoting the run would keep."""

from tests.events import post


def test_a_fact_from_a_message_that_is_owed_a_second_reading_is_unconfirmed_and_not_lost(retold):
    retold.ingest(post(2, "Bob", "Halifax"))
    run = retold.json("reprocess")["run"]
    retold.ingest(post(1, "Ann", "Bob, where do you live?"))

    diff = retold.json("diff", run)
    assert (diff["lost"], [side["value"] for side in diff["unconfirmed"]]) == ([], ["Halifax"])
    retold.json("promote", run)
    assert retold.facts() == [("Bob", "city", "Halifax")]
