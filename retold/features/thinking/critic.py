"""Gets a critique from the chosen model, or else from the MCP client's own."""

from retold.agents.models.interface import Request, Stop
from retold.features.thinking.peer import peer
from retold.schemas.errors import Misconfigured, RetoldError
from retold.schemas.storable import storable
from retold.system import System

_LONGEST = 20_000


def critique_of(system: System, space: str, request: Request) -> str:
    if system.settings.providers:
        reply = system.caller("ASK").complete(space, "critique", request)
        if reply.stop not in (Stop.END_TURN, Stop.MAX_TOKENS):
            raise RetoldError(f"the model gave no critique ({reply.stop})")
        said = reply.text
    elif (sampled := peer().sample(request)) is not None:
        said = sampled
    else:
        raise Misconfigured(
            "a critique needs a model: set RETOLD_PROVIDERS to claude or openai, and its key, "
            "or use an MCP client that offers sampling"
        )
    if not (text := storable(said).strip()):
        raise RetoldError("the model's critique was empty")
    return text[:_LONGEST]
