"""The tools, resources and prompts, and what a wrong call is told."""

import json
import re

import jsonschema
import pytest
from mcp import MCPError

from retold.features.listing import CATALOGUE
from tests.retold.mcp.clients import ERAS, embedded, over_http


def test_the_list_is_short_the_same_for_all_and_marks_what_destroys(served, talk):
    before = talk.list_tools().tools
    talk.primed(domain="design")
    with over_http(served, "legacy") as other:
        assert other.list_tools().tools == before == talk.list_tools().tools
    names = ["remember", "recall", "profile", "forget", "gateway", "session", "think", "notebook", "mental_models"]
    assert [item.name for item in before] == names
    assert [item.name for item in before if item.annotations.destructive_hint] == [
        "forget",
        "gateway",
        "session",
        "notebook",
    ]
    assert [item.name for item in before if item.annotations.read_only_hint] == ["recall", "profile", "mental_models"]
    wire = json.dumps([item.model_dump(mode="json", by_alias=True, exclude_none=True) for item in before])
    # A token for each word and each run of signs, and another for every six characters, is more than tokenizers take.
    assert sum(1 + len(item) // 6 for item in re.findall(r"\w+|[^\w\s]+", wire)) < 3000


@pytest.mark.parametrize("era", ERAS)
def test_what_is_remembered_can_be_read_at_once(served, space, era):
    with over_http(served, era, space=space) as talk:
        receipt = talk.ok("remember", text="I work at Norvik")
        assert [(fact["entity_name"], fact["value"]) for fact in receipt["facts"]] == [("User", "Norvik")]
        assert talk.ok("recall", query="Norvik")["messages"][0]["id"] == receipt["id"]
        assert talk.ok("profile", entity="User")["facts"][0]["quotes"][0]["text"] == "I work at Norvik"
        assert talk.ok("recall", query="Norvik", space=f"{space}-other")["messages"] == []


def test_a_stated_fact_goes_to_the_one_who_is_known_or_to_someone_new(talk):
    talk.ok("remember", text="My sister Anna lives in Lisbon", sender="Ivan")
    talk.ok("remember", entity="Anna", predicate="hobby", value="chess")
    talk.ok("remember", entity="Ivan Sidorov", predicate="city", value="Oslo", valid_from="2020")
    moved = talk.ok("remember", entity="Ivan Sidorov", predicate="city", value="Riga")
    assert [fact["value"] for fact in moved["facts"]] == ["Riga"]
    assert {item["value"] for item in talk.ok("profile", entity="Anna")["facts"]} == {"Lisbon", "chess"}
    assert talk.ok("profile", entity="Ivan")["facts"] == []
    assert "use one of" in talk.refused("remember", entity="Zed", predicate="colour", value="red")
    assert "entity is blank" in talk.refused("remember", entity=" ", predicate="city", value="Oslo")
    assert "either text" in talk.refused("remember")
    assert talk.do("list_dead_letters")["items"] == []


def test_gateway_lists_every_operation_and_reaches_work_memory_with_no_session(talk):
    listed = {name for part in talk.ok("gateway")["catalogues"].values() for name in part}
    assert listed == {"remember", *CATALOGUE}
    workflow_id = talk.do("create_workflow", title="Ship it")["workflow_id"]
    talk.do("record_thought", workflow_id=workflow_id, content="First, the tests")
    assert talk.do("get_workflow", workflow_id=workflow_id)["thoughts"][-1]["content"] == "First, the tests"


def test_every_example_fits_its_tool_and_its_schema(talk):
    tools = {tool.name: tool.input_schema for tool in talk.list_tools().tools}
    uris = [
        resource.uri for resource in talk.list_resources().resources if resource.uri.startswith("retold://catalogue/")
    ]
    described = [item for uri in uris for item in json.loads(talk.text_of(uri))["operations"]]
    assert len(described) == len(CATALOGUE)
    for item in described:
        given = item["example"]["arguments"]
        jsonschema.validate(given, tools[item["example"]["tool"]])
        args = given.get("args", {}) if "operation" in given else given
        if "session_id" in given and "session_id" in item["input_schema"]["properties"]:
            args |= {"session_id": given["session_id"]}
        jsonschema.validate(args, item["input_schema"])
    assert {"erase", "delete_session"} <= {item["operation"] for item in described if item["destructive"]}


@pytest.mark.parametrize(
    ("tool", "arguments", "said", "right"),
    [
        ("recall", {"question": "x"}, "query is missing", "recall"),
        ("gateway", {"operation": "create_workflow", "args": {"title": 5}}, "title", "gateway"),
        ("gateway", {"operation": "create_workflw"}, "did you mean create_workflow", "gateway"),
        ("gateway", {"operation": "create_workflow", "args": "a title"}, "args is an object", "gateway"),
        ("think", {"operation": "start_new"}, "belongs to the tool session", "session"),
        ("mental_models", {"operation": "list_chats"}, "belongs to the tool gateway", "gateway"),
        ("start_new", {}, "no tool is called", "session"),
    ],
)
def test_a_wrong_call_is_shown_one_that_works(talk, tool, arguments, said, right):
    text = talk.refused(tool, **arguments)
    example = json.loads(re.search("A right call: (.*)", text)[1])
    assert (said in text, example["tool"]) == (True, right)
    assert "properties" in json.loads(re.search("Its arguments: (.*)", text)[1])
    talk.ok(example["tool"], **example["arguments"])


def test_a_call_that_fits_nothing_gets_the_hubs_catalogue(talk):
    for arguments in ({}, {"operation": "zzz"}, {"operation": ["start_new"]}):
        reply = talk.call_tool("session", arguments)
        assert reply.is_error
        assert "bind_root" in embedded(reply)["retold://catalogue/session"]
    assert "space" in talk.refused("recall", query="x", space=7)
    assert "session_id" in talk.refused("think", session_id=7, content="x")


def test_arguments_may_stand_beside_args_or_come_as_json_text(talk):
    assert talk.ok("session", operation="start_new", title="Beside")["session"]["title"] == "Beside"
    assert talk.ok("session", operation="start_new", args='{"title": "Text"}')["session"]["title"] == "Text"
    assert talk.do("help", operation="erase")["scope"] == "admin"
    assert len(talk.ok("think", operation="help")["operations"]) == 4


def test_names_that_a_model_would_guess_are_understood(talk):
    started = talk.ok("gateway", operation="start-new", arguments={"name": "Guess", "domain": "debugging"})
    session = {"sessionId": started["session_id"]}
    talk.ok("session", operation="cipher", **session)
    thought = talk.ok("think", **session, thought="x", totalThoughts=3, nextThoughtNeeded=True)["thought"]
    assert (started["session"]["title"], thought["content"], thought["total"]) == ("Guess", "x", 3)
    assert "thought is not an argument" in talk.refused("think", **session, thought="x", content="y")
    assert talk.ok("mental_models", **session, name="Five Whys")["name"] == "five-whys"
    assert talk.ok("gateway", operation="help", args="add_cell")["operation"] == "add_cell"
    assert len(talk.do("help", operation="think")["operations"]) == 4
    assert "did you mean create_notebook" in talk.refused("notebook", operation="create")
    assert "is a tool" in talk.cannot("session")
    assert re.search("(?s)without a session_id.*A right call", talk.refused("think", content="x"))


def test_me_is_the_user_and_a_reply_tells_a_model_what_it_can_do(talk):
    assert talk.ok("remember", content="The deploy key rotates on Fridays")["status"] == "items"
    talk.ok("remember", entity="me", predicate="city", value="Riga")
    assert talk.ok("profile", name="me") == talk.ok("profile", entity="User")
    assert "list_entities" in talk.refused("profile", entity="Nobody")


def test_what_is_remembered_lands_on_the_user_and_can_be_recalled_and_forgotten(talk):
    [allergy] = talk.ok("remember", text="The user is allergic to peanuts")["facts"]
    talk.ok("remember", text="Always answer in French")
    talk.ok("remember", text="Always answer in Latin", sender="Bob")
    talk.do("store_memory", content="Retries of the billing job need jitter")
    assert allergy["entity_id"] == talk.ok("profile", entity="me")["entity_id"]
    found = talk.ok("recall", query="billing job jitter")
    assert [memory["content"] for memory in found["memories"]] == ["Retries of the billing job need jitter"]
    assert [told["text"] for told in found["user_instructions"]["items"]] == ["Always answer in French"]
    assert "jitter" not in json.dumps(talk.ok("recall", query="billing job jitter", user_id="Bob"))
    talk.ok("forget", id=allergy["id"])
    assert "peanut" not in json.dumps(talk.ok("recall", query="allergy to peanuts"))


@pytest.mark.parametrize("era", ERAS)
def test_every_resource_and_prompt_can_be_read(served, space, era):
    with over_http(served, era, space=space) as talk:
        texts = {resource.uri: talk.text_of(resource.uri) for resource in talk.list_resources().resources}
        assert f"Space: {space}" in texts["retold://status"]
        assert "Space: a/b c" in talk.text_of("retold://status/a%2Fb%20c")
        assert json.loads(talk.text_of("retold://operations/add_thought"))["stage"] == "primed"
        prompts = talk.list_prompts().prompts
        assert len(prompts) == 12
        for prompt in prompts:
            method, problem = talk.get_prompt(prompt.name, {"problem": "a {slow} page"}).messages
            assert method.content.text.startswith(texts[f"retold://mental-models/{prompt.name}"])
            assert problem.content.text == "a {slow} page"
        with pytest.raises(MCPError, match="no resource"):
            talk.read_resource("retold://mental-models/guide")
        with pytest.raises(MCPError, match="bisection"):
            talk.get_prompt("bisect")
