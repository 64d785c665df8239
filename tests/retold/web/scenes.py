"""What the browser tests look at."""

import json
from importlib.resources import files

from tests.events import chat, fact, post, relation

DEMO = [json.loads(line) for line in (files("retold") / "demo.jsonl").read_text("utf-8").splitlines()]

TEAM = relation(
    "team", "team", ("Lena Park", "lead"), *((name, "member") for name in ("Omar Aziz", "Kit Shaw", "Uma Rao"))
)

CONFLICT = chat("Ann Lee: My birthday is March 3", "Ben Ode: Ann's birthday is April 9")
NEW_NAME = chat("Ben Ode: hi", "Ann Lee: Dmitri lives in Oslo", chat="news")
DUPLICATE = [post(1, {"id": name, "name": "Ida Marsh"}, "I live in Bern", chat=name) for name in ("tg:1", "wa:2")]
UNCLEAR = chat("Eva Keller: hi", "Eva Roos: hi", "Ben Ode: Eva lives in Oslo", chat="choir")


def crowd(size):
    """People in a chain of command, in firms of twenty, some married."""
    given, family = (
        ["Ada", "Bo", "Cy", "Di", "Eli", "Fay", "Gus", "Hal", "Ina", "Jo"],
        ["Alm", "Berg", "Cruz", "Dahl", "Eng", "Falk", "Gray", "Holm", "Ito", "Juhl"],
    )
    names = [f"{given[n % 10]} {family[n // 10 % 10]}{'-' + family[n // 100] if n >= 100 else ''}" for n in range(size)]
    return [
        *(fact(f"c{n}", name, "company", f"{family[n // 20 % 10]} Works") for n, name in enumerate(names[::2])),
        *(
            relation(f"r{n}", "reporting", (names[n], "subordinate"), (names[n // 5], "manager"))
            for n in range(1, size)
        ),
    ]


def record_workflow(send, title="Choose a database", text="Postgres is fast enough, and we know it"):
    """`send(route, body)` posts to the API. `text` goes into every kind of record."""
    workflow = send("/workflows", {"title": title, "goal": "Recommend one, with reasons", "tags": ["research"]})
    own = {"workflow_id": workflow["workflow_id"]}
    speed = send("/goals", own | {"title": "Measure the write speed", "priority": 1})["goal_id"]
    send("/goals", own | {"title": "Repeat it on a cold cache", "parent_goal_id": speed, "description": text})
    send("/goals", own | {"title": "Compare the costs", "status": "planned"})
    run = {"title": "Run the benchmark", "tool": "shell", "arguments": {"command": "pgbench"}, "goal_id": speed}
    first = send("/actions", own | run | {"reasoning": text})["action_id"]
    inner = send("/actions", own | {"title": "Warm the cache", "parent_action_id": first})["action_id"]
    send(f"/actions/{inner}/complete", {"error": "The disk was full"})
    send(f"/actions/{first}/complete", {"result": {"rows": 51000, "note": text}, "summary": "51,000 rows a second"})
    last = send("/actions", own | {"title": "Write the advice", "type": "analysis"})["action_id"]
    send(f"/actions/{last}/dependencies", {"depends_on_id": first})
    send("/thoughts", own | {"content": "Do we need more than one writer?", "type": "question"})
    send("/thoughts", own | {"content": text, "type": "decision"})
    send("/artifacts", own | {"name": "advice.md", "content": text, "is_output": True})
    send("/memories", own | {"content": "COPY beats INSERT for bulk writes", "level": "semantic"})
    return workflow["workflow_id"]
