"""Whatever is done in whatever order, the log stays the truth and nothing erased remains."""

import os
import random

import pytest

from retold.streams.admin import erasure
from tests.events import delete, edit, fact, post, withdraw
from tests.streams.admin.traces import in_tables, verified

SEEDS = range(int(os.environ.get("HISTORY_SEEDS", "4")))
PEOPLE = ["Ann Lee", "Bob Ray", "Cy Fox", "Dee Orr"]
FACTS = """SELECT entity_name, predicate, value, valid_from, valid_until, confidence, evidence_count
           FROM fact_history"""


class Story:
    """Each source has a marker word of its own. Values repeat, so that sources support each other's facts."""

    def __init__(self, product, seed, with_verdicts):
        self.product, self.random, self.with_verdicts = product, random.Random(seed), with_verdicts
        self.sources, self.erased, self.runs, self.clock = {}, [], ["initial"], 0

    def tell(self, number, event):
        self.sources.setdefault(number, []).append(event)
        self.product.ingest(event)

    def value(self, number):
        return self.random.choice(["Oslo", "Norvik", "Rome", f"Zq{number}x"])

    def text(self, number):
        who = self.random.choice(["I", "I", f"My friend Zq{number}xa" if self.with_verdicts else "I"])
        verb = self.random.choice(["work{} at", "live{} in"]).format("s" * (who != "I"))
        return f"{who} {verb} {self.value(number)}, zq{number}x"

    def some(self, kind):
        found = [(number, events[0]) for number, events in self.sources.items() if events[0].get("type") == kind]
        return self.random.choice(found) if found else (None, None)

    def post(self):
        name, chat = self.random.choice(PEOPLE), self.random.choice("ab")
        self.tell(self.clock, post(self.clock, {"id": f"crm:{name}", "name": name}, self.text(self.clock), chat=chat))

    def state(self):
        name, predicate = self.random.choice(PEOPLE), self.random.choice(["city", "company"])
        self.tell(self.clock, fact(self.clock, name, predicate, self.value(self.clock), at=self.clock))

    def edit(self):
        number, first = self.some(None)
        if first:
            self.tell(number, edit(number, self.text(number), at=self.clock, chat=first["chat"]))

    def take_back(self):
        number, first = self.some(self.random.choice([None, "fact.stated"]))
        if first:
            self.tell(number, delete(number, chat=first["chat"]) if "chat" in first else withdraw(number))

    def attempt(self, *command):
        outcome = self.product.run(*command)
        assert outcome.code in (0, 1) and "Traceback" not in outcome.err, outcome.err

    def rule(self):
        if facts := self.product.values("SELECT entity_name, predicate, value, fact_id FROM current_facts"):
            self.attempt("review", self.random.choice(["reject", "end"]), self.random.choice(facts)[-1])

    def merge(self):
        self.attempt("merge", *(f"crm:{name}" for name in self.random.sample(PEOPLE, 2)))

    def unmerge(self):
        self.attempt("unmerge", f"crm:{self.random.choice(PEOPLE)}")

    def reprocess(self):
        if (outcome := self.product.run("reprocess", *self.random.choice([[], ["--chat", "a"]]), "--json")).code == 0:
            self.runs.append(outcome.json["run"])

    def promote(self):
        run = self.random.choice(self.runs)
        self.attempt("diff", run)
        self.attempt("promote", run)

    def erase(self):
        number, first = self.some(None)
        if not first:
            return
        match self.random.choice(["message", "message", "chat", "entity"]):
            case "message":
                target, gone = ["--chat", first["chat"], "--id", number], [number]
            case "chat":
                target = ["--chat", first["chat"]]
                gone = [n for n, (event, *_) in self.sources.items() if event.get("chat") == first["chat"]]
            case _:
                target = ["--entity", first["sender"]["id"]]
                gone = [n for n, (e, *_) in self.sources.items() if e.get("sender", e.get("entity"))["id"] == target[1]]
        self.product.json("erase", *target, "--yes")
        for item in gone:
            self.erased += self.sources.pop(item)
            assert in_tables(self.product, f"zq{item}x") == []

    def unfold(self, steps):
        moves = [*[self.post] * 6, self.state, self.edit, self.edit, self.take_back, self.reprocess, self.promote]
        moves += [self.erase] * 2 + [self.rule, self.merge, self.merge, self.unmerge] * self.with_verdicts
        for self.clock in range(1, steps + 1):
            move = self.random.choice(moves) if self.sources else self.post
            print(self.clock, move.__name__)
            move()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.long_after(1)
def test_any_history_verifies_and_keeps_only_what_survives(hosted, seed, monkeypatch):
    monkeypatch.setattr(erasure, "_PARTS_AN_EVENT", 3)  # as a large erasure is split
    retold = hosted()
    story = Story(retold, seed, with_verdicts=seed % 2)
    story.unfold(30)
    known = retold.knowledge()
    retold.ingest(*story.erased)
    assert retold.knowledge() == known
    assert verified(retold)
    assert retold.values("SELECT reason FROM dead_letters") == []
    unsupported = "SELECT fact_id FROM fact_history EXCEPT SELECT fact_id FROM fact_evidence"
    ownerless = (
        "SELECT entity_id FROM retold_state.facts WHERE status = 'accepted' EXCEPT SELECT entity_id FROM entities"
    )
    assert (retold.values(unsupported), retold.values(ownerless)) == ([], [])
    if not story.with_verdicts:
        fresh = hosted()
        fresh.ingest(*(event for events in story.sources.values() for event in events))
        assert retold.values(FACTS) == fresh.values(FACTS)
