"""The local extractor gives the same on several cores as on one."""

import os
from unittest.mock import Mock

from retold.agents.extraction.local import LocalExtractor
from retold.cores import Cores
from tests.events import chat
from tests.product import eventually


def test_a_backlog_read_in_a_child_gives_the_same_facts_and_follows_up_earlier_items(new_product, monkeypatch):
    talk = ["Ann: I'll send Ben the contract by Friday", *["Ben: ok", "Ann: right"] * 110]
    events = chat(*talk, "Ben: I live in Oslo", "Ann: I sent Ben the contract", chat="work")
    alone, parallel = new_product(), new_product()
    alone.ingest(*events)

    monkeypatch.setattr(Cores, "spare", 1)
    (cores := Cores()).start(os.getpid)
    eventually(lambda: cores.run(os.getpid) != os.getpid())
    monkeypatch.setattr("retold.system.Cores", Mock(return_value=cores, spare=1))
    monkeypatch.setattr(LocalExtractor, "extract", None)  # in this process
    parallel.ingest(*events)

    assert parallel.facts() == alone.facts() == [("Ben", "city", "Oslo")]
    items = "SELECT item_id, status FROM items"
    assert parallel.values(items) == alone.values(items)
    assert parallel.values("SELECT status FROM items") == ["done"]
