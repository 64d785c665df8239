"""Chat and the goal loop."""

import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event, current_thread, main_thread
from typing import TYPE_CHECKING, Any

import click

from retold.cli.options import Command, Text, json_option, open_system, space_option
from retold.cli.output import answer, complain, say
from retold.cli.recall import all_chats_option

if TYPE_CHECKING:
    from retold.features.arguments import Arguments
    from retold.features.operation import Operation


def _model_options(command: Command) -> Command:
    provider = click.option("--provider", "model_provider", type=Text(), help="One of RETOLD_PROVIDERS.")
    blocked = click.option(
        "--block",
        "blocked_servers",
        type=Text(),
        multiple=True,
        metavar="SERVER",
        help="Leave its tools out. Repeatable.",
    )
    return provider(blocked(space_option(json_option(command))))


def _parsed(operation: "Operation[..., Any]", given: Mapping[str, object]) -> "Arguments":
    from retold.schemas.errors import InvalidInput

    try:
        return operation.parse({name: value for name, value in given.items() if value not in (None, ())})
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None


@click.command()
@click.argument("message", type=Text(), required=False)
@click.option("--chat", type=Text(), help="The chat to log it in.  [default: chat]")
@click.option("--sender", type=Text(), help="Your id in the memory.  [default: user]")
@click.option("--thinking", is_flag=True, help="Show the model's reasoning too.")
@all_chats_option
@_model_options
def chat(message: str | None, thinking: bool, space: str, json: bool, **flags: object) -> None:
    """Talk with a hosted model that has the memory and your MCP tools.

    With no MESSAGE, each line that you type is one, until /quit or the end of input. With -, all of stdin is one.
    """
    from retold.agents.chat.shapes import HistoryMessage
    from retold.cli.chat_text import StepPrinter, artifact_lines
    from retold.features.chat import operations
    from retold.features.operation import Call
    from retold.schemas.errors import Unavailable

    call, history, replies, failed = Call(open_system(), space), list[HistoryMessage](), [], False
    if not call.system.settings.providers:
        call.system.caller("CHAT")  # it names the setting, before anyone has typed a word
    if message == "-":
        message = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    for said in _typed(json) if message is None else [message]:
        arguments = _parsed(operations.chat, {**flags, "message": said, "history": tuple(history[-1000:])})
        try:
            reply = operations.chat.perform(replace(call, on_step=StepPrinter(json, thinking)), arguments)
        except Unavailable as error:
            if message is not None:
                raise
            complain(f"retold: {error}")
            failed = True
            continue
        history += [
            HistoryMessage(role="user", content=said),
            HistoryMessage(role="assistant", content=reply.conversation),
        ]
        replies.append(reply)
        failed |= reply.stop != "done"
        if not json:
            say(*artifact_lines(reply.artifacts))
    answer(json, replies if message is None else replies[0])
    if failed:
        raise SystemExit(1)


def _typed(json: bool) -> Iterator[str]:
    if prompting := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  # it gives `input` line editing
        complain("Type a message. /quit or Ctrl-D ends the chat.")
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    while True:
        try:
            line = input("> " if prompting and not json else "").strip()
        except (EOFError, KeyboardInterrupt):
            return
        if line in ("/quit", "/exit"):
            return
        if line:
            yield line


@click.group()
def agent() -> None:
    """Have a hosted model work towards a goal, on work memory."""


@agent.command()
@click.argument("goal", type=Text())
@click.option("--max-turns", type=int, help="Stop after so many turns.  [default: 50]")
@click.option("--max-cost", type=float, metavar="DOLLARS", help="Stop before spending more.  [default: 5]")
@_model_options
def run(space: str, json: bool, **given: object) -> None:
    """Start an agent in a new workflow, and show what it does. Ctrl-C stops it after the call under way."""
    from retold.features.goal_loop.operations import run_agent

    _watch(space, json, run_agent, given)


@agent.command()
@click.argument("workflow_id", type=Text())
@click.option("--max-turns", type=int, help="A new limit, earlier turns included.")
@click.option("--max-cost", type=float, metavar="DOLLARS", help="A new limit, earlier cost included.")
@_model_options
def resume(space: str, json: bool, **given: object) -> None:
    """Go on with an agent that has stopped, or whose process has died."""
    from retold.features.goal_loop.operations import resume_agent

    _watch(space, json, resume_agent, given)


def _watch(space: str, json: bool, operation: "Operation[..., Any]", given: dict[str, object]) -> None:
    from retold.cli.chat_text import status_lines
    from retold.features.operation import Call

    arguments = _parsed(operation, given)
    with _stopping_on_signal() as stop:
        ended = operation.perform(Call(open_system(), space, on_step=complain, stop=stop), arguments)
    answer(json, ended, *status_lines(ended))
    if ended.status != "completed":
        raise SystemExit(1)


@contextmanager
def _stopping_on_signal() -> Iterator[Event]:
    """The first signal asks for a clean stop, and the second does what it always does."""
    stop, numbers = Event(), (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask(*_: object) -> None:
        stop.set()
        restore()

    usual = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield stop
    finally:
        restore()


@agent.command()
@click.argument("workflow_id", type=Text())
@click.argument("advice", type=Text())
@space_option
@json_option
def guide(space: str, json: bool, **given: object) -> None:
    """Give an agent advice, and make it replan."""
    from retold.features.goal_loop.operations import guide_agent
    from retold.features.operation import Call

    memory = guide_agent.perform(Call(open_system(), space), _parsed(guide_agent, given))
    answer(json, memory, f"The agent will replan in its next turn. The advice is the memory {memory.id}.")


@agent.command()
@click.argument("workflow_id", type=Text(), required=False)
@space_option
@json_option
def status(workflow_id: str | None, space: str, json: bool) -> None:
    """Show how an agent stands, or list the latest agents."""
    from retold.cli.chat_text import agent_table, status_lines
    from retold.features.goal_loop.operations import get_agent_status, list_agents
    from retold.features.operation import Call

    call = Call(open_system(), space)
    if workflow_id is None:
        agents = list_agents(call).items
        answer(json, agents, *agent_table(agents))
    else:
        found = get_agent_status(call, workflow_id)
        answer(json, found, *status_lines(found))


COMMANDS: list[click.Command] = [chat, agent]
