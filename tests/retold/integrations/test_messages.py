"""What the adapters keep of each framework's own kinds of message."""

import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic_ai import (
    Agent,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    DocumentUrl,
    ToolReturn,
)
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest, TextContent
from pydantic_ai.models.test import TestModel as Model

from retold import AsyncRetold, Retold
from retold.integrations import langgraph, pydantic_ai
from retold.schemas.errors import InvalidInput


def said(retold):
    """The user's texts, each with the kinds and names of its attachments."""
    rows = retold.values("SELECT text, attachments FROM messages WHERE sender_role = 'user'")
    return [(text, [(one["kind"], one["name"]) for one in attached or ()]) for text, attached in rows]


def test_langgraph_keeps_any_attachment_and_a_tools_failure(retold):
    file = {"type": "file", "url": "https://example.org/1", "extras": {"filename": "plan.pdf"}}
    messages = [
        HumanMessage(["See", file, {"type": "image", "file_id": "f"}, {"type": "video", "url": "v"}]),
        AIMessage("", tool_calls=[{"id": name, "name": name, "args": {}} for name in ("look", "open")]),
        ToolMessage([{"type": "image", "base64": "A" * 800_000, "mime_type": "image/png"}], tool_call_id="look"),
        ToolMessage("no such file", tool_call_id="open", status="error"),
        AIMessage("Sorry"),
    ]
    state, config = {"messages": messages}, {"configurable": {"user_id": "u1"}}
    with Retold(settings=retold.system.settings) as memory:
        assert langgraph.RetoldMemory(memory).prompt(state, config) == messages
        langgraph.RetoldMemory(memory).log(state, config)
    assert said(retold) == [("See", [("file", "plan.pdf"), ("image", None), ("video", None)])]
    calls = retold.values("SELECT tool, result, error FROM tool_calls")
    assert calls == [("look", [{"kind": "image"}], None), ("open", None, "no such file")]


def test_pydantic_ai_keeps_all_that_the_user_sent_and_nothing_of_a_tools_as_theirs(retold):
    def browse():
        return ToolReturn("done", content="I live in Paris")

    async def talk():
        async with AsyncRetold(settings=retold.system.settings) as memory:
            capability = pydantic_ai.RetoldMemory(memory, user_id=lambda run: run.deps)
            # A structured answer ends in a tool's result, to which the next prompt is joined.
            agent, history = Agent(Model(), tools=[browse], output_type=int, capabilities=[capability]), None
            files = [BinaryContent(b"1", media_type="image/png"), DocumentUrl("https://example.org/a.pdf")]
            for prompt in ([TextContent("A"), *files], "B", "C"):
                history = (await agent.run(prompt, deps="u1", message_history=history)).all_messages()
            with pytest.raises(InvalidInput, match="names no user"):
                await agent.run("D")

    asyncio.run(talk())
    assert said(retold) == [("A", [("image", None), ("file", None)]), ("B", []), ("C", [])]


@pytest.mark.parametrize("prompt", [None, "B"])
@pytest.mark.parametrize("with_another_tool", [False, True])
def test_pydantic_ai_takes_nothing_of_a_deferred_tools_as_the_users(retold, prompt, with_another_tool):
    def browse():
        raise CallDeferred

    def look():
        """The next run merges the request with its result and the one with the deferred result."""
        return ToolReturn("done", content="I live in Rome")

    async def talk():
        async with AsyncRetold(settings=retold.system.settings) as memory:
            capabilities = [pydantic_ai.RetoldMemory(memory, user_id="u1")]
            tools = [browse, look] if with_another_tool else [browse]
            agent = Agent(Model(), tools=tools, output_type=[str, DeferredToolRequests], capabilities=capabilities)
            first = await agent.run("A")
            returned = {call.tool_call_id: ToolReturn("done", content="I live in Paris") for call in first.output.calls}
            results = DeferredToolResults(calls=returned)
            second = await agent.run(prompt, message_history=first.all_messages(), deferred_tool_results=results)
            saved = second.all_messages_json()
            for text in "CD":
                async with agent.run_stream(text, message_history=ModelMessagesTypeAdapter.validate_json(saved)) as run:
                    await run.get_output()
                    saved = run.all_messages_json()

    asyncio.run(talk())
    assert [text for text, _ in said(retold)] == [text for text in ("A", prompt, "C", "D") if text]


def test_pydantic_ai_tells_a_prompt_from_a_tools_content_at_the_end_of_a_history(retold):
    def browse():
        return ToolReturn("done", content="I live in Paris")

    async def talk():
        async with AsyncRetold(settings=retold.system.settings) as memory:
            capabilities = [pydantic_ai.RetoldMemory(memory, user_id="u1")]
            agent = Agent(Model(), tools=[browse], output_type=int)
            cut_short = (await agent.run("A")).all_messages()[:3]  # as when the model fails after the tool's result
            history = (await agent.run(message_history=cut_short, capabilities=capabilities)).all_messages()
            await agent.run(message_history=[*history, ModelRequest.user_text_prompt("B")], capabilities=capabilities)

    asyncio.run(talk())
    assert said(retold) == [("A", []), ("B", [])]
