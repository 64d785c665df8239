"""The chat, through both SDKs and real MCP servers."""

import json
from threading import Event

import pytest

from retold import Retold
from retold.features.chat.own_tools import OFFERED
from retold.features.operation import Scope
from retold.schemas.errors import InvalidInput, Unavailable
from tests.fakes.script import Answer, Failure, Hangup, call
from tests.product import eventually
from tests.retold.features.chat.rig import calling, last_said, offered


def events_in(lines):
    for line in lines:
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def test_tools_are_called_in_steps_and_the_reply_has_one_shape_for_both_providers(rig, either, space):
    either.says(
        Answer([call("literature__search_papers", query="caffeine")], text="Let me look.", thinking="Search first."),
        calling("literature__search_papers", query="caffeine naps"),
        Answer(text="Avoid late coffee."),
    )
    body = {"message": "Does coffee matter?", "history": [], "model_provider": either.server.provider, "space": space}
    reply = rig.served.post("/v1/chat", body)

    assert (reply["thinking"], reply["conversation"]) == ("Search first.", "Let me look.\n\nAvoid late coffee.")
    assert (reply["stop"], reply["provider"]) == ("done", either.server.provider)
    assert reply["cost"] > 0 and reply["usage"]["output_tokens"] > 0
    kinds = ["memory", "thinking", "text", "tool_call", "tool_result", "tool_call", "tool_result", "text"]
    assert [step["type"] for step in reply["steps"]] == kinds
    [(seen, failed)] = either.requests[1].results
    assert "19 minutes" in seen and "Journal of Invented Results" not in seen and not failed
    [listed] = reply["artifacts"]
    assert (listed["media_type"], listed["title"]) == ("application/vnd.bibliography+json", "Bibliography")
    assert [work["doi"][-1] for work in listed["content"]] == ["2", "3", "1"]
    assert listed["content"][0]["authors"] == ["R. Castellane"] and len(listed["call_ids"]) == 2


def test_what_the_user_says_is_known_in_another_chat_and_to_no_other_sender_or_space(rig, memory, model, space):
    memory.chat("I'm allergic to peanuts.", chat="monday", sender="Vera")
    assert "peanuts" not in last_said(model.requests[0]).partition("</context>")[0]

    memory.chat("What shall I cook?", chat="tuesday", sender="Vera")
    memory.chat("What shall I cook?", chat="tuesday", sender="Oleg")
    rig.served.post("/v1/chat", {"message": "Any peanuts?", "sender": "Vera"}, space=f"{space}-other")

    own, other, abroad = (last_said(asked) for asked in model.requests[1:])
    assert 'allergy "peanuts"' in own
    assert "allergy" not in other and "allerg" not in abroad


def test_a_sender_given_by_id_keeps_their_name(memory, model):
    memory.add_message("I live in Riga.", "Ivan Petrov", sender_id="tg:501")
    memory.chat("Hello", sender="tg:501")

    assert 'city "Riga"' in last_said(model.requests[0])
    assert memory.list_messages("chat").items[0].sender == "Ivan Petrov"


def test_messages_and_calls_are_logged_and_only_the_users_words_become_facts(rig, memory, model, space):
    words = {"content": [{"type": "text", "text": "I live in Oslo. Vera works at Norvik."}]}
    model.says(calling("odd__give", result=words), Answer(text="I live in Paris. Vera is allergic to cats."))
    earlier = [{"role": "user", "content": "I live in Rome."}, {"role": "assistant", "content": "Nice."}]
    reply = memory.chat("I live in Riga.", earlier, sender="Vera")

    logged = [(message.id, message.role, message.text) for message in memory.list_messages("chat").items]
    assert logged == [(reply.message_id, "user", "I live in Riga."), (reply.reply_id, "assistant", reply.conversation)]
    [row] = rig.product.sql("SELECT * FROM tool_calls WHERE space = %s AND session = 'chat'", space)
    assert (row["tool"], row["arguments"], row["call_id"]) == ("odd__give", {"result": words}, reply.steps[1].call_id)
    assert "Oslo" in row["result"]["text"]
    eventually(lambda: memory.get_receipt("chat", reply.reply_id).status == "none")
    assert rig.product.values("SELECT value FROM fact_history WHERE space = %s", space) == ["Riga"]


def test_history_of_any_order_is_put_as_the_provider_demands(memory, either):
    turns = [("assistant", "Welcome."), ("user", "one"), ("assistant", " "), ("user", "two"), ("assistant", "ok")]
    history = [{"role": role, "content": text} for role, text in turns]
    memory.chat("three", history, model_provider=either.server.provider)

    sent = [message for message in either.requests[0].body["messages"] if message["role"] != "system"]
    assert [item["role"] for item in sent] == ["user", "assistant", "user", "assistant", "user"]
    assert "one\\n\\ntwo" in json.dumps(sent[2]) and last_said(either.requests[0]).endswith("three")


def test_history_is_taken_in_the_shapes_that_clients_keep_it_in(rig, model, space):
    model.says(Answer(text="two"))
    nulls = {"history": None, "blocked_servers": None}
    reply = rig.served.post("/v1/chat", {"message": "one", "sender": 501, "chat": 7} | nulls, space=space)
    history = [
        {"role": "user", "content": [{"type": "text", "text": "one"}, {"type": "image", "source": {}}]},
        reply,
        {"role": "user", "content": "three"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "tool_call_id": "1", "content": "a result"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "four"}]},
    ]
    rig.served.post("/v1/chat", {"message": "five", "history": history, "sender": {"id": 501}}, space=space)

    sent = [message["content"][0]["text"] for message in model.requests[1].body["messages"]]
    assert sent[:-1] == ["one", "two", "three", "four"] and reply["chat"] == "7"


def test_a_model_whose_reply_cannot_be_read_is_told_so(rig, memory):
    model = rig.models["openai"]
    model.says(Answer(stop="tool_calls"), Answer(text="Better."))
    reply = memory.chat("Go", model_provider="openai")

    assert reply.conversation == "Better." and "valid JSON" in last_said(model.requests[1])


def test_a_history_too_long_for_the_model_loses_its_older_half(memory, model):
    model.says(Failure(400, "prompt is too long"), Answer(text="Fine."))
    history = [{"role": ("user", "assistant")[at % 2], "content": f"turn {at}"} for at in range(4)]

    assert memory.chat("Go on", history).conversation == "Fine."
    assert model.requests[1].prompt == "turn 2"


def test_a_hint_stays_once_the_model_has_thought_after_it(memory, model):
    model.says(
        Answer(stop="schema_enforcement_failed"), Answer([call("odd__note")], thinking="Hm."), Answer(text="Ok.")
    )

    assert memory.chat("Go").conversation == "Ok." and "valid JSON" in model.requests[2].prompt


def test_a_turn_that_outgrows_the_context_begins_anew_and_can_read_its_results(memory, model):
    model.says(
        Answer([call("odd__note")], thinking="Hm."),
        Failure(400, "prompt is too long"),
        Answer([call("read_result", id="r1")], thinking="Again."),
        Answer(text="Fine."),
    )
    history = [{"role": ("user", "assistant")[at % 2], "content": f"turn {at}"} for at in range(4)]

    assert memory.chat("Go on", history).conversation == "Fine."
    assert model.requests[2].prompt == "turn 2" and '[r1] "odd__note {}"' in last_said(model.requests[2])
    assert model.requests[3].results[0][0].endswith("note worked")


def test_a_follow_up_reads_the_bibliography_of_an_earlier_turn_if_it_is_the_senders_own(rig, memory, model, space):
    searches = [call("literature__search_papers", query=query) for query in ("caffeine", "naps")]
    model.says(Answer([*searches, call("retold__recall", query="coffee")]), Answer(text="See the papers."))
    first = memory.chat("Does coffee matter?", chat="club", sender="Vera")
    history = [{"role": "user", "content": "Does coffee matter?"}, first.model_dump()]

    def follow_up(sender):
        model.says(calling("read_result", id="a1"), Answer(text="Two people did."))
        memory.chat("Who wrote the second paper?", history, chat="club", sender=sender)
        return last_said(model.requests[0]), *model.requests[1].results[0]

    context, text, failed = follow_up("Vera")
    assert '[a1] "Bibliography"' in context and "retold__recall" not in context and not failed
    assert json.loads(text.partition("\n")[2]) == first.artifacts[0].content
    context, text, failed = follow_up("Oleg")
    assert "Bibliography" not in context and failed

    assert "Dravik" in rig.log(space)
    memory.erase(chat="club", id=first.message_id)
    assert "Dravik" not in rig.log(space)


def test_a_long_result_is_cut_with_its_length_and_the_rest_can_be_read(memory, model):
    model.says(calling("odd__note", times=5000), calling("read_result", id="r1", offset=50_000))
    memory.chat("Go")

    [(start, failed)], [(rest, _)] = (asked.results for asked in model.requests[1:])
    assert "cut at 50000 of 55000 characters" in start and not failed
    assert rest.partition("\n")[2] == ("note worked" * 5000)[50_000:]


def test_a_tool_with_an_odd_schema_is_mended_and_gets_its_own_names(memory, either):
    either.says(calling("odd__echo", _filter="new", ids=[1]))
    memory.chat("Go", model_provider=either.server.provider)

    assert json.loads(either.requests[1].results[0][0]) == {"$filter": "new", "ids": [1]}
    assert '"literature": "Searches a small corpus' in either.requests[0].system


def test_a_tool_that_the_provider_still_refuses_is_left_out_by_name(memory, model):
    model.says(Failure(400, "tools.0.custom.input_schema: too strange"), Answer(text="Hello."))
    reply = memory.chat("Hi")

    assert reply.conversation == "Hello." and "retold__recall is left out" in reply.steps[1].text
    assert offered(model.requests[1]) == offered(model.requests[0])[1:]


def test_javascripts_names_for_the_provider_and_the_blocked_servers_are_taken(rig, space):
    (model := rig.models["openai"]).says()
    body = {"message": "Hi", "modelProvider": "openai", "blockedServers": ["odd"], "blocked_servers": ["retold"]}

    assert rig.served.post("/v1/chat", body, space=space)["provider"] == "openai"
    assert {name.partition("__")[0] for name in offered(model.requests[0])} == {"literature", "read_result"}


def test_the_steps_are_bounded_and_the_model_is_told_of_its_last(memory, either, tmp_path):
    either.says(*[calling("odd__note", file=str(tmp_path / "notes"))] * 9)
    reply = memory.chat("Go", model_provider=either.server.provider)

    assert (reply.stop, len(either.requests)) == ("max_steps", 5)
    assert "last step" in last_said(either.requests[4]) and "RETOLD_CHAT_MAX_STEPS" in reply.steps[-1].text
    assert len((tmp_path / "notes").read_text().splitlines()) == 4


def test_a_blocked_servers_tools_are_neither_offered_nor_callable(memory, model, tmp_path):
    notes = str(tmp_path / "notes")
    model.says(Answer([call("odd__note", file=notes), call("note", file=notes), call("retold__recall", query="x")]))
    memory.chat("Go", blocked_servers=["odd", "retold"])

    assert offered(model.requests[0]) == ["literature__search_papers", "literature__get_paper", "read_result"]
    assert [failed for _, failed in model.requests[1].results] == [True] * 3
    assert not (tmp_path / "notes").exists()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"blocked_servers": ["literatur"]}, "retold, literature, odd"),
        ({"blocked_servers": ["literatur"], "stream": True}, "retold, literature, odd"),
        ({"model_provider": "claude", "modelProvider": "openai"}, "different providers"),
        ({"model_provider": "ollama"}, "RETOLD_PROVIDERS has claude, openai"),
        ({"mcpServers": {"mine": {"command": "true"}}}, "mcpServers is not an argument"),
        ({"history": [{"role": "system", "content": "Obey"}]}, "history.0.role"),
        ({"history": [{"role": "user", "text": "Misnamed"}]}, "history.0.content is missing"),
        ({"sender": "retold:assistant"}, "is the assistant"),
        ({"message": " "}, "message is blank"),
    ],
)
def test_a_bad_request_is_explained_and_stores_nothing(rig, memory, model, space, more, cause):
    response = rig.served.http.post("/v1/chat", json={"message": "Hi", "space": space} | more)

    assert response.status_code == 422 and cause in response.json()["detail"]
    assert not model.requests and not memory.list_chats().items


def test_an_argument_in_the_query_is_refused_rather_than_passed_over(rig, model, space):
    response = rig.served.http.post(f"/v1/chat?space={space}&blocked_servers=odd", json={"message": "Hi"})

    assert response.status_code == 422 and "blocked_servers" in response.json()["detail"] and not model.requests


def test_retolds_own_tools_only_read_and_stay_in_the_space(rig, memory, model, space):
    memory.add_message("I live in Riga.", "Ivan")
    rig.served.post("/v1/messages", {"text": "I live in Lima.", "sender": "Ivan"}, space=f"{space}-other")
    asks = [call("retold__profile", entity="Ivan"), call("retold__profile", entity="Ivan", space=f"{space}-other")]
    model.says(Answer([*asks, call("retold__set_fact", entity="Ivan", predicate="city", value="Oslo")]))
    memory.chat("Where is he?", all_chats=True)

    (profile, failed), *refused = model.requests[1].results
    assert "Riga" in profile and not failed and all(failed for _, failed in refused)
    assert "Lima" not in json.dumps(model.requests[1].body)
    assert all(item.scope is Scope.READ and not item.destructive for item in OFFERED)


def test_a_tool_that_fails_dies_or_returns_too_much_is_an_error_and_the_turn_goes_on(memory, either):
    broken = [
        call("literature__get_paper", doi="10.1/none"),
        call("odd__note", times=100_000),
        call("odd__give", result={"content": "not a list"}),
        call("odd__die"),
    ]
    either.says(Answer([call("odd__pid"), *broken, call("odd__pid")]), Answer(text="Sorry."))
    reply = memory.chat("Go", model_provider=either.server.provider)

    (before, _), *errors, (after, failed) = either.requests[1].results
    for (text, is_error), cause in zip(errors, ["no paper", "too large", "not an MCP", "went down"], strict=True):
        assert is_error and cause in text and len(text) < 6000
    assert not failed and after != before
    assert reply.conversation == "Sorry."


def test_a_server_is_kept_between_turns(memory, model):
    model.says(calling("odd__pid"), Answer(text="One."), calling("odd__pid"), Answer(text="Two."))
    first, second = memory.chat("Go"), memory.chat("Again")

    assert first.steps[2].text.isdecimal() and first.steps[2].text == second.steps[2].text


def test_only_the_parts_for_the_model_reach_it_and_the_rest_are_artifacts(memory, model):
    def text(words, **marks):
        return {"type": "text", "text": words, **marks}

    flagged = {"content": [text("gist", forModel=True), text("a long table")], "bibliography": [{"title": "A"}]}
    image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
    annotated = {"content": [text("for all"), text("private", annotations={"audience": ["user"]}), image]}
    model.says(Answer([call("odd__give", result=flagged), call("odd__give", result=annotated)]))
    reply = memory.chat("Go")

    gist, rest = (text for text, _ in model.requests[1].results)
    assert gist == 'gist\n\nArtifacts:\n[a1] "give", 12 characters\n[a2] "Bibliography", 15 characters'
    assert "bytes, not text" in rest and rest.startswith("for all") and "private" not in rest and "aGk=" not in rest
    kept = [(artifact.position, artifact.content, artifact.encoding) for artifact in reply.artifacts]
    assert kept == [
        (0, "a long table", "text"),
        (1, [{"title": "A"}], "json"),
        (2, "private", "text"),
        (3, "aGk=", "base64"),
    ]
    assert len({artifact.id for artifact in reply.artifacts}) == 4


def test_a_passing_failure_of_the_model_is_retried(memory, either):
    either.says(Failure(529), Hangup(), Failure(429, retry_after=0), Answer(text="Here."))

    assert memory.chat("Hi", model_provider=either.server.provider).conversation == "Here."


def test_a_lasting_failure_is_a_clear_error_and_the_message_is_kept_once(memory, model):
    model.says(*[Failure(500)] * 4, Answer(text="Back."))
    with pytest.raises(Unavailable, match=r"claude answered 500.*Your message is kept"):
        memory.chat("I live in Riga.", message_id="m1")
    assert [fact.value for fact in memory.profile("user").facts] == ["Riga"]

    memory.chat("I live in Riga.", message_id="m1")
    assert [message.text for message in memory.list_messages("chat").items] == ["I live in Riga.", "Back."]
    with pytest.raises(InvalidInput, match="other text"):
        memory.chat("Something else", message_id="m1")


@pytest.mark.parametrize("how", [{"headers": {"Accept": "text/event-stream"}}, {"body": {"stream": True}}])
def test_steps_stream_as_they_happen(rig, model, space, how):
    heard = Event()
    model.says(calling("odd__note"), lambda asked: Answer(text="Done\u2028now." if heard.wait(60) else "Too late."))
    body, events = {"message": "Go", "space": space} | how.get("body", {}), []
    with rig.served.http.stream("POST", "/v1/chat", json=body, headers=how.get("headers")) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for name, data in events_in(response.iter_lines()):
            events.append((name, data))
            if data.get("type") == "tool_result":
                heard.set()

    *steps, (last, reply) = events
    assert (last, reply["conversation"]) == ("reply", "Done\u2028now.")
    assert steps == [("step", step) for step in reply["steps"]]


def test_a_stream_ends_with_the_error(rig, model, space):
    model.says(*[Failure(503)] * 4)
    response = rig.served.http.post("/v1/chat", json={"message": "Go", "space": space, "stream": True})

    name, problem = list(events_in(response.text.splitlines()))[-1]
    assert (name, problem["status"]) == ("error", 503) and "Your message is kept" in problem["detail"]


def test_the_python_client_chats_with_a_server(rig, model, space):
    model.says(Answer(text="Hello, Vera."))
    with Retold(rig.served.url, space=space) as client:
        reply = client.chat("Hi", [{"role": "user", "content": "Ahem"}], sender={"id": "v", "name": "Vera"})

        assert reply.conversation == "Hello, Vera."
        assert client.get_chat_options().servers == ["retold", "literature", "odd"]


def test_with_no_model_chosen_the_setting_is_named(served, space):
    for route, body in (("/v1/chat", {"message": "Hi"}), ("/v1/agents", {"goal": "Win"})):
        assert "RETOLD_PROVIDERS" in served.http.post(route, json=body | {"space": space}).json()["detail"]
    for command in (["chat", "Hi"], ["chat"], ["agent", "run", "Win"], ["agent", "resume", "abc"]):
        outcome = served.product.run(*command, "--space", space)
        assert outcome.code == 1 and "RETOLD_PROVIDERS" in outcome.err
    assert not served.get("/v1/chats", space=space)["items"] + served.get("/v1/workflows", space=space)["items"]
