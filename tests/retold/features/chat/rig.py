"""A served Retold with both model servers on loopback, and real MCP servers as subprocesses."""

import json
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, call
from tests.product import Product
from tests.served import Served

EXAMPLES = Path(__file__).parents[4] / "examples"
LITERATURE = {"command": sys.executable, "args": [str(EXAMPLES / "literature_server.py")]}
ODD = {"command": sys.executable, "args": [str(Path(__file__).with_name("odd_server.py"))], "env": {"OWN": "mine"}}


def servers_file(folder, **servers):
    (path := folder / "servers.json").write_text(json.dumps({"mcpServers": servers}))
    return str(path)


def calling(tool, /, **arguments):
    return Answer([call(tool, **arguments)])


def offered(asked):
    return [item.get("function", item)["name"] for item in asked.body.get("tools", [])]


def last_said(asked):
    content = asked.body["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


class Model:
    """Its script is for the chat and the goal loop. Calls without tools, such as summaries, are answered apart."""

    def __init__(self, server):
        self.server, self.steps, self.requests, self.aside = server, [], [], []
        server.respond = self._respond

    def says(self, *steps):
        self.steps[:], self.requests[:] = steps, []

    def _respond(self, asked):
        if not (asked.body.get("tools") or "<context>" in last_said(asked)):
            self.aside.append(asked)
            return Answer(text="Things are going well.")
        self.requests.append(asked)
        return self.steps.pop(0) if self.steps else Answer(text="The script has ended.")


@dataclass
class Rig:
    product: Product
    served: Served
    models: dict

    def log(self, space):
        """All of a space's events, as text."""
        bodies = (row["body"] for row in self.product.sql("SELECT body FROM retold_log.events"))
        texts = (item if isinstance(item, str) else bytes(item).decode() for item in bodies)
        return "\n".join(item for item in texts if f'"space":"{space}"' in item)


@contextmanager
def rigged(postgres, folder, **environment):
    with ExitStack() as stack:
        models = {item.provider: Model(stack.enter_context(item())) for item in (FakeAnthropic, FakeOpenAI)}
        settings = {
            "RETOLD_PROVIDERS": "claude,openai",
            "RETOLD_CLAUDE_MODEL_URL": models["claude"].server.url,
            "RETOLD_OPENAI_MODEL_URL": models["openai"].server.url,
            "ANTHROPIC_API_KEY": FakeAnthropic.key,
            "OPENAI_API_KEY": FakeOpenAI.key,
            "RETOLD_MCP_SERVERS": servers_file(folder, literature=LITERATURE, odd=ODD),
            "RETOLD_RETRY_WAIT": "0.01",
        }
        product = postgres.product(folder, **settings | environment)
        stack.callback(postgres.drop, product)
        stack.callback(product.close)
        yield Rig(product, stack.enter_context(Served(product)), models)
