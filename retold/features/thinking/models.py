"""The operations of a session that has chosen a domain: its mental models."""

from retold.agents.thinking import library, sessions
from retold.agents.thinking.library import MODELS, ListedModel, MentalModel
from retold.agents.thinking.stages import Locked
from retold.features.arguments import Key
from retold.features.operation import Call
from retold.features.paging import Page
from retold.features.thinking import records
from retold.features.thinking.arguments import SESSION, THINKING, SessionId
from retold.schemas.errors import NotFound


def _open_to(call: Call, session_id: str, operation: str) -> list[str]:
    with records.rehearsal(call.system, call.space) as unit:
        domain = sessions.enter(unit, session_id, operation).state.domain
    return [name for name, domains in MODELS.items() if domain in domains]


@THINKING.route(f"GET {SESSION}/mental-models", example={"session_id": "…"})
def list_mental_models(call: Call, session_id: SessionId) -> Page[ListedModel]:
    """List the mental models of the session's domain, and when each helps."""
    names = _open_to(call, session_id, "list_mental_models")
    return Page(items=[ListedModel.model_validate(vars(library.mental_model(each))) for each in names])


@THINKING.route(f"GET {SESSION}/mental-models/{{name}}", example={"session_id": "…", "name": "bisection"})
def get_mental_model(call: Call, session_id: SessionId, name: Key) -> MentalModel:
    """Get one mental model of the session's domain: its steps, an example and its traps."""
    names = _open_to(call, session_id, "get_mental_model")
    name = "-".join(name.lower().replace("_", " ").split())
    if name not in MODELS:
        raise NotFound(f"no mental model is called {name!r:.80}; this domain has {', '.join(names)}")
    if name not in names:
        domains = " or ".join(MODELS[name])
        raise Locked(f"{name} is locked. To unlock it, call navigate with the session_id and the domain {domains}")
    return library.mental_model(name)
