"""Each framework's example from the docs runs on the real package, against a loopback model."""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from textwrap import indent

import retold as package
from retold import Retold
from tests.e2e.docs.pages import blocks
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer

MODELS = {
    "langgraph": "from langchain_openai import ChatOpenAI\nmodel = ChatOpenAI(model='m', use_responses_api=False)",
    "openai_agents": "import agents, openai\nagents.set_tracing_disabled(True)\n"
    "model = agents.OpenAIChatCompletionsModel('m', openai.AsyncOpenAI())",
    "pydantic_ai": "model = 'openai-chat:m'",
}
WEATHER = 'def weather(city: str) -> str:\n    "Tell the weather."\n    return "sunny"\n'


def respond(asked):
    if not asked.results:
        return Answer(calls=[("weather", {"city": "Oslo"})])
    return Answer(text="Apples" if "peanuts" in asked.system else "Nuts")


def run(retold, tmp_path, program, respond):
    # With the repository itself on the path, its `agents` would hide the SDK's.
    (tmp_path / "retold").symlink_to(Path(package.__file__).parent)
    with FakeOpenAI(respond=respond) as server:
        loopback = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": server.key, "PYTHONPATH": str(tmp_path)}
        environment = os.environ | retold.environment | loopback | {"LANGSMITH_TRACING": "false"}
        command = [sys.executable, "-c", program]
        done = subprocess.run(command, env=environment, cwd=retold.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_each_puts_the_context_in_the_prompt_and_logs_turns_and_tool_calls(retold, tmp_path):
    program = ["import asyncio", WEATHER]
    with Retold(settings=retold.system.settings) as memory:
        for (name, model), example in zip(MODELS.items(), blocks("assistants.md", "python")[1:], strict=True):
            memory.add("I'm allergic to peanuts", user_id=name)
            body = indent(f"{model}\n{example}".replace('"u1"', repr(name)), "    ")
            program += ["async def main():", body, "asyncio.run(main())"]
    run(retold, tmp_path, "\n".join(program), respond)
    for name in MODELS:
        said = retold.values("SELECT text FROM messages WHERE chat = %s", f"user:{name}")
        assert said == ["A picnic for today?", "Apples", "I'm allergic to peanuts"]
        calls = retold.values("SELECT tool, arguments, result FROM tool_calls WHERE session = %s", f"user:{name}")
        assert calls == [("weather", {"city": "Oslo"}, "sunny")]


def test_the_users_words_are_logged_although_a_handoff_rewrites_the_history(retold, tmp_path):
    numbers = count()

    def hand_off(asked):
        if "Expert" not in asked.system:
            return Answer(text="One moment", calls=[("transfer_to_expert", {})])
        knows = asked.results and "sunny" in asked.results[-1][0]
        return Answer(text=f"Sunny {next(numbers)}") if knows else Answer(calls=[("weather", {"city": "Oslo"})])

    run(retold, tmp_path, Path(__file__).with_name("handoffs.py").read_text(), hand_off)
    for name in ("nested", "filtered", "resumed", "saved", "saved nested", "one wrapper", "the same wrapper"):
        said = retold.values("SELECT sender_role, text FROM messages WHERE chat = %s", f"user:{name}")
        assert [text for role, text in said if role == "user"] == ["And tomorrow?", f"I am {name}"]
        assert [text.split()[0] for role, text in said if role != "user"] == ["One"] * 2 + ["Sunny"] * 2
