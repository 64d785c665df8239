"""The profiles that an extractor's prompts share."""

from retold.projections.facts.memory import RecentProfiles
from retold.schemas import ids
from tests.events import chat, fact


def test_a_kept_profile_follows_fusion_while_it_has_room_and_never_outlives_an_erasure(retold):
    recent, ann = RecentProfiles(), ids.entity_id("default", "crm:Ann")

    def values():
        return {fact.value for fact in recent.of(retold.system.database, "default", [ann])[ann].facts}

    retold.ingest(fact("c", "Ann", "city", "Riga"))
    assert values() == {"Riga"}
    said = chat("Ann: I'm allergic to peanuts")[0] | {"sender": {"id": "crm:Ann", "name": "Ann"}}
    retold.ingest(said, *(fact(n, "Ann", "likes", f"thing {n}") for n in range(40)))
    assert "peanuts" in values()
    retold.json("erase", "--chat", "chat", "--yes")
    assert "peanuts" not in values()
