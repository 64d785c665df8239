"""Through the whole pipeline, neither order, duplication nor batching changes what is known."""

import random
from itertools import permutations, product, zip_longest

import pytest

from retold.agents.memory import OPENINGS
from tests.events import delete, edit, entity, fact, item, post, relation, withdraw

NAMES = ["Ann Lee", "Ben Ode", "Cat Roy", "Dan Ito"]
VALUES = {
    "city": ["Oslo", "OSLO", "Riga"],
    "company": ["Alda", "alda", "Brio"],
    "birthday": ["--03-15", "1985-03-15", "--04-01"],
}
ORDERS, ROUNDS = 5, 4


def statements(chance):
    def day():
        return f"{chance.randint(2018, 2021)}-0{chance.randint(1, 2)}-01"

    def period():
        return chance.choice([{}, {}, {"valid_from": day()[: chance.choice([4, 7, 10])]}, {"valid_until": "2023-05"}])

    for number in range(30):
        if (kind := chance.random()) < 0.6:
            predicate = chance.choice(sorted(VALUES))
            source = chance.choice(["imported"] * 3 + ["manual"])
            value = chance.choice(VALUES[predicate])
            yield fact(number, chance.choice(NAMES[:2]), predicate, value, day(), source=source, **period())
        elif kind < 0.7:
            employer = {"entity": entity(chance.choice(["Alda", "Brio"]), "organization")}
            yield relation(number, "employment", (NAMES[0], "employee", period()), ("", "employer", employer), at=day())
        else:
            name, role, most = chance.choice([("team", "member", 4), ("friendship", "friend", 2)])
            members = [(name, role, period()) for name in chance.sample(NAMES, chance.randint(2, most))]
            yield relation(number, name, *members, at=day())
        if chance.random() < 0.15:
            yield withdraw(number)


def items(chance):
    yield fact("x", NAMES[0], "city", "Oslo")
    for number in range(30):
        optional = {
            "key": chance.choice(["#1", "1", "2"]),
            "status": chance.choice(["open", "done", "cancelled"]),
            "date": chance.choice(["2022", "2022-03-04"]),
            "properties": {"to": entity(chance.choice(NAMES))},
            "source": "manual",
        }
        given = {name: value for name, value in optional.items() if chance.random() < 0.6}
        text, day = chance.choice(["refund", "call back"]), f"2021-0{chance.randint(1, 4)}-01"
        yield item(number, chance.choice(NAMES[:2]), "commitment", text, day, **given)
        if chance.random() < 0.15:
            yield withdraw(number)


def messages(chance):
    def text():
        return chance.choice([f"I live in {chance.choice(['Oslo', 'Riga'])}", "I work at Alda", "I left Alda", "hello"])

    for number in range(20):
        yield post(number, chance.choice(NAMES[:2]), text(), number * 100_000, chat=f"chat {number}")
        if chance.random() < 0.3:
            yield edit(number, text(), "2029-01-01", chat=f"chat {number}")
        if chance.random() < 0.2:
            yield delete(number, chat=f"chat {number}")


@pytest.mark.parametrize(("make", "seed"), [*product([statements, messages], range(3)), (items, 0)])
@pytest.mark.long_after(1)
def test_any_arrival_gives_the_same_views_and_a_rebuild_equals_them(retold, make, seed):
    chance, rounds = random.Random(seed), [[] for _ in range(ROUNDS)]
    for case in range(3):
        events = list(make(chance))
        rounds[0] += [event | {"space": f"{case}/0"} for event in events]
        for order in range(1, ORDERS):
            for event in events + chance.sample(events, 5):
                chance.choice(rounds).append(event | {"space": f"{case}/{order}"})
    for events in rounds:
        chance.shuffle(events)
        retold.ingest(*events)

    known = retold.knowledge()
    assert known["facts"] and (make is not items or known["items"])
    for view, rows in known.items():
        for case in range(3):
            first, *others = ([row[1:] for row in rows if row[0] == f"{case}/{order}"] for order in range(ORDERS))
            assert all(other == first for other in others), (view, case)
    assert retold.sql("TABLE dead_letters") == []
    live = retold.views()
    retold.json("rebuild")
    assert retold.views() == live


def promises(chat, quiet, busy, thing):
    """More than can be followed up, and then news of the first and the last of them."""
    lines = [(quiet, f"I'll send you the {chat} invoice by Friday.")]
    lines += [(busy, f"I'll send you {thing} {100 + number} by Friday.") for number in range(OPENINGS + 2)]
    lines += [lines[1], lines[-1], (quiet, f"Just sent the {chat} invoice.")]
    return [post(number, name, text, chat=chat) for number, (name, text) in enumerate(lines)]


def items_after(retold, *ways):
    """Each way is a list of batches, and has a space of its own."""
    for batches in zip_longest(*ways, fillvalue=()):
        retold.ingest(*(event | {"space": str(space)} for space, batch in enumerate(batches) for event in batch))
    states = "SELECT entity_name, text, status, valid_from FROM item_history WHERE space = %s"
    return [retold.values(states, str(space)) for space in range(len(ways))]


def test_items_depend_neither_on_the_order_of_chats_nor_on_batches(retold):
    chats = [promises("garage", "Ann", "Ben", "photo"), promises("bakery", "Ben", "Ann", "report")]
    ways = [[chats[0] + chats[1]]]
    for order, size in product(permutations(chats), (15, 100)):
        ways.append([chat[at : at + size] for at in range(0, len(order[0]), size) for chat in order])
    first, *others = items_after(retold, *ways)
    assert [name for name, _, status, _ in first if status == "done"] == ["Ann", "Ben"]
    assert others == [first] * len(others)


def test_a_message_meets_an_item_as_it_was_then_whatever_else_is_in_its_window(retold):
    plan = "I'm flying to Lisbon on March 3."
    opened = [post(1, "Bob", "Hi", chat="team"), post(2, "Ann", plan, chat="team")]
    off = [post(5, "Ann", "The Lisbon trip is off.", chat="private")]
    late = [post(3, "Ann", plan, chat="team"), post(9, "Bob", "Bye", chat="team")]
    together, apart = items_after(retold, [opened, off, late], [opened, off, late[:1], late[1:]])
    assert together == apart and [status for _, _, status, _ in apart] == ["cancelled", "open"]
