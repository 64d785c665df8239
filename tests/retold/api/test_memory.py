"""Reading and correcting the memory over HTTP."""

import pytest

from tests.events import chat, fact, post, relation


def every_page(served, path, **parameters):
    items, cursor = [], {}
    while True:
        page = served.get(path, limit=2, **parameters, **cursor)
        items += page["items"]
        if not page["next_cursor"]:
            return items
        cursor = {"cursor": page["next_cursor"]}


def values(profile, part="facts"):
    return sorted(fact["value"] for fact in profile[part])


def test_paging_gives_each_item_once_and_in_order(served, space):
    names = ["ada", "Bo", "Cy", "Dee", "Ева"]
    events = [fact(f"{name}{n}", name, "birthday", f"198{n}-01-0{n}") for name in names for n in (1, 2)]
    events += [relation(name, "friendship", ("ada", "friend"), (name, "friend")) for name in names[1:]]
    events += [fact(f"c{n}", "ada", "city", f"Town {n}", f"202{n}-01-01") for n in range(5)]
    events += [post(n, "Zed", f"line {n}", at=0, chat=f"chat {n // 5}") for n in range(15)]
    served.post("/v1/events", [*events, *({"id": n} for n in range(3))], space=space, wait=True)

    assert [entity["name"] for entity in every_page(served, "/v1/entities", space=space)] == [*names[:4], "Zed", "Ева"]
    cities = every_page(served, "/v1/entities/ada/timeline", space=space, predicate="city")
    assert [fact["value"] for fact in cities] == [f"Town {n}" for n in range(5)]
    said = every_page(served, "/v1/messages", space=space, chat="chat 1")
    assert [event["text"] for event in said] == [f"line {n}" for n in range(5, 10)]
    for path, count in {"relations": 4, "reviews": 5, "chats": 3, "dead-letters": 3}.items():
        found = every_page(served, f"/v1/{path}", space=space)
        assert len({str(hit) for hit in found}) == len(found) == count, path
    assert space in every_page(served, "/v1/spaces")


def test_a_profile_is_read_as_of_a_date_and_as_known_at_a_time(served, space):
    served.post("/v1/events", [fact(1, "AC/DC fan", "city", "Riga", "2020-01-01")], space=space, wait=True)
    before = served.product.sql("SELECT now()")[0]["now"].isoformat()
    served.post("/v1/events", [fact(2, "AC/DC fan", "city", "Oslo", "2023-01-01")], space=space, wait=True)

    path = "/v1/entities/AC%2FDC fan"
    assert values(served.get(path, space=space)) == ["Oslo"]
    assert values(served.get(path, space=space, as_of="2021")) == ["Riga"]
    known = served.get(f"{path}/timeline", space=space, known_at=before)["items"]
    assert [(entity["value"], entity["valid_until"]) for entity in known] == [("Riga", None)]


def test_a_fact_leads_to_its_quote_its_conversation_and_its_decisions(served, space):
    lines = chat("Bo Ek: hi", "Ann Lee: I work at Norvik", "Bo Ek: nice", "Bo Ek: bye")
    served.post("/v1/events", lines, space=space, wait=True)
    profile = served.get("/v1/entities/Ann", space=space)

    evidence = served.get(f"/v1/facts/{profile['facts'][0]['fact_id']}", space=space)
    assert [decision["kind"] for decision in evidence["decisions"]] == ["CREATE"]
    assert (
        served.get(f"/v1/relations/{profile['relations'][0]['relation_id']}", space=space)["quotes"]
        == evidence["quotes"]
    )
    around = served.get(
        "/v1/messages/around", space=space, chat="chat", id=evidence["quotes"][0]["message_id"], reach=1
    )
    assert [message["id"] for message in around["items"]] == ["1", "2", "3"]
    assert served.get("/v1/recall", space=space, query="Norvik", k=1)["messages"][0]["id"] == "2"
    assert "Norvik" in served.get("/v1/context", space=space, entity="Ann Lee")["text"]


def test_a_retried_decision_is_made_once(served, space):
    served.post(
        "/v1/events", [fact(1, "Ann", "city", "Riga"), fact(2, "Anya", "hobby", "chess")], space=space, wait=True
    )

    def merge(into):
        body = {"space": space, "entity": "Anya", "into": into}
        return served.http.post("/v1/merge", json=body, headers={"Idempotency-Key": "once"})

    first = merge("Ann")
    assert (first.status_code, merge("Ann").json()) == (200, first.json())
    assert merge("Someone else").status_code == 409
    assert values(served.get("/v1/entities/Ann", space=space)) == ["Riga", "chess"]
    served.post("/v1/unmerge", {"entity": "crm:Anya"}, space=space)
    assert values(served.get("/v1/entities/crm:Ann", space=space)) == ["Riga"]


def test_a_review_is_resolved_and_facts_are_set_ended_and_rejected(served, space):
    stated = [("birthday", "1980-01-01"), ("birthday", "1981-02-02"), ("hobby", "chess"), ("pet", "cat")]
    served.post(
        "/v1/events", [fact(n, "Ann", *listed_fact) for n, listed_fact in enumerate(stated)], space=space, wait=True
    )
    [review] = served.get("/v1/reviews", space=space)["items"]
    ids = {fact["value"]: fact["fact_id"] for fact in served.get("/v1/entities/Ann", space=space)["facts"]}

    served.post(f"/v1/reviews/{review['review_id']}/resolve", {"keep": "1981-02-02"}, space=space)
    served.post("/v1/facts", {"entity": "Ann", "predicate": "city", "value": "Graz"}, space=space)
    served.post(f"/v1/facts/{ids['chess']}/end", {"on": "2025-01"}, space=space)
    served.post(f"/v1/facts/{ids['cat']}/reject", space=space)

    profile = served.get("/v1/entities/Ann", space=space)
    assert (values(profile), values(profile, "history")) == (["1981-02-02", "Graz"], ["chess"])
    assert served.get("/v1/reviews", space=space)["items"] == []


def test_a_run_is_made_compared_and_promoted_and_a_message_erased(served, space):
    served.post("/v1/events", chat("Ann Lee: I live in Riga", "Ann Lee: I work at Norvik"), space=space, wait=True)
    run = served.post("/v1/runs", space=space)["run"]
    assert served.get(f"/v1/runs/{run}/diff", space=space)["lost"] == []
    assert served.post(f"/v1/runs/{run}/promote", space=space)["promoted"]
    assert [run["status"] for run in served.get("/v1/runs", space=space)["items"]] == ["standby", "live"]

    assert served.post("/v1/erase", {"chat": "chat", "id": "2"}, space=space)["messages"] == 1
    assert values(served.get("/v1/entities/Ann", space=space)) == ["Riga"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "detail"),
    [
        ("GET", "/v1/entities/Nobody", None, 404, "nobody is called 'Nobody'"),
        ("GET", "/v1/entities/Ann?as_of=last+week", None, 422, "as_of is not a date"),
        ("GET", "/v1/entities?cursor=junk", None, 422, "next_cursor"),
        ("GET", "/v1/messages?chat=c&cursor=WyJhIiwiYiJd", None, 422, "cannot take an argument"),
        ("GET", "/v1/recall?qeury=x", None, 422, "query is missing"),
        ("GET", "/v1/status?space=*", None, 422, "a space has"),
        ("GET", "/v1/nowhere", None, 404, "openapi.json"),
        ("PUT", "/v1/events", None, 405, "method"),
        ("POST", "/v1/events", "[{", 422, "not a JSON array"),
        ("POST", "/v1/events", "[" * 100_000, 422, "not a JSON array"),
        ("POST", "/v1/events", '{"events": []}', 422, "the array itself"),
        ("POST", "/v1/merge", "{", 422, "not JSON"),
        ("POST", "/v1/merge", b'{"entity": "\xff"}', 422, "UTF-8"),
        ("POST", "/v1/erase?id=1", '{"chat": "c"}', 422, "takes only space, not 'id'"),
        ("POST", "/v1/events?spce=a", "[]", 422, "not 'spce'"),
        ("DELETE", "/v1/links/x", '{"space": "b"}', 422, "takes no body"),
        ("POST", "/v1/erase", "{}", 422, "name one thing"),
        ("POST", "/v1/erase?space=a", '{"all": true, "space": "b"}', 422, "different spaces"),
        ("POST", "/v1/ask", '{"question": "Who?"}', 409, "RETOLD_PROVIDERS"),
        ("POST", "/v1/runs", '{"extractor": "claude"}', 403, "RETOLD_PROVIDERS"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_is_a_problem_that_names_its_cause(served, method, path, body, status, detail):
    response = served.http.request(method, path, content=body, headers={"Content-Type": "application/json"})
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
    assert detail in response.json()["detail"]
