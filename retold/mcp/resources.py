"""The resources and the prompts: catalogues, the status page, and the texts for thinking."""

from collections.abc import Iterator
from importlib.metadata import version
from urllib.parse import unquote

from mcp.types import (
    GetPromptResult,
    Prompt,
    PromptArgument,
    PromptMessage,
    Resource,
    ResourceTemplate,
    TextContent,
    TextResourceContents,
)
from pydantic import BaseModel

from retold.adapters.markdown_text import inline
from retold.agents.thinking import library
from retold.features.admin.status import status
from retold.features.operation import Call
from retold.features.work.commands import reading
from retold.mcp.asking import Caller
from retold.mcp.catalogue import CATALOGUES, OFFERED, catalogue_index, described, described_catalogue
from retold.schemas.errors import NotFound
from retold.schemas.work.thoughts import ThoughtChain

_JSON, _MARKDOWN = "application/json", "text/markdown"
GUIDE, CIPHER = "retold://thinking/guide", "retold://thinking/cipher"
CATALOGUE_URI, OPERATION_URI, MODEL_URI = "retold://catalogue", "retold://operations", "retold://mental-models"
STATUS = "retold://status"

TEMPLATES = [
    ResourceTemplate(
        uri_template=f"{OPERATION_URI}/{{name}}",
        name="operation",
        description="Its schema and example",
        mime_type=_JSON,
    ),
    ResourceTemplate(
        uri_template=f"{STATUS}/{{space}}", name="space-status", description="Of another space", mime_type=_MARKDOWN
    ),
]

_PROBLEM = PromptArgument(name="problem", description="What to apply it to", required=False)


def listed() -> Iterator[Resource]:
    yield Resource(uri=STATUS, name="status", description="What the memory holds, and its lag", mime_type=_MARKDOWN)
    yield Resource(uri=CATALOGUE_URI, name="catalogue", description="Every operation, in a line each", mime_type=_JSON)
    for name in CATALOGUES:
        about = f"The {name} operations, with schemas and examples"
        yield Resource(uri=f"{CATALOGUE_URI}/{name}", name=f"catalogue-{name}", description=about, mime_type=_JSON)
    yield Resource(uri=GUIDE, name="guide", description="Patterns of reasoning", mime_type=_MARKDOWN)
    yield Resource(uri=CIPHER, name="cipher", description="A short notation for thoughts", mime_type=_MARKDOWN)
    for model in map(library.mental_model, library.MODELS):
        uri = f"{MODEL_URI}/{model.name}"
        yield Resource(uri=uri, name=model.name, title=model.title, description=model.summary, mime_type=_MARKDOWN)


def read(caller: Caller, uri: str) -> TextResourceContents:
    found = _content(caller, uri)
    if isinstance(found, str):
        return TextResourceContents(uri=uri, mime_type=_MARKDOWN, text=found)
    return TextResourceContents(uri=uri, mime_type=_JSON, text=found.model_dump_json(exclude_none=True))


def _content(caller: Caller, uri: str) -> str | BaseModel:
    folder, _, name = uri.rpartition("/")
    if uri in (GUIDE, CIPHER):
        return library.guide() if uri == GUIDE else library.primer()
    if STATUS in (uri, folder):
        return _status_page(caller.call(unquote(name) if folder == STATUS else None))
    if uri == CATALOGUE_URI:
        return catalogue_index(caller.access)
    if folder == CATALOGUE_URI and name in CATALOGUES:
        return described_catalogue(name, caller.access)
    if folder == OPERATION_URI and name in OFFERED:
        return described(OFFERED[name])
    if folder == MODEL_URI and name in library.MODELS:
        return library.mental_model(name).text
    raise NotFound(f"no resource has the URI {uri!r:.200}; resources/list gives them")


def _status_page(call: Call) -> str:
    now, settings = status(call), call.system.settings
    with reading(call) as reader:
        sessions = reader.count(ThoughtChain, is_session=True)
        active = reader.count(ThoughtChain, is_session=True, status="active")
    rows = {
        "Space": inline(call.space),
        "Your scope": call.access.scope,
        "Messages": f"{now.messages:,} ({now.unread:,} unread)",
        "Open reviews": f"{now.open_reviews:,}",
        "Dead letters": f"{now.dead_letters:,}",
        "Thinking sessions": f"{sessions:,} ({active:,} active)",
        "Extractor": settings.extractor,
        "Hosted model": ", ".join(settings.providers) or "none (RETOLD_PROVIDERS)",
        "Model spend": f"${now.spend.cost:.2f} in {now.spend.calls:,} calls",
        "Log": now.log.partition(":")[0],
        "Lag": ", ".join(f"{stage} {left:,}" for stage, left in now.lag.items() if left) or "none",
    }
    return f"# Retold {version('retold')}\n\n" + "".join(f"- {name}: {value}\n" for name, value in rows.items())


def listed_prompts() -> list[Prompt]:
    models = map(library.mental_model, library.MODELS)
    return [
        Prompt(name=model.name, title=model.title, description=model.summary, arguments=[_PROBLEM]) for model in models
    ]


def filled_prompt(name: str, problem: str | None) -> GetPromptResult:
    if name not in library.MODELS:
        raise NotFound(f"no prompt is called {name!r:.80}; there are {', '.join(library.MODELS)}")
    model = library.mental_model(name)
    texts = [f"{model.text}\n{library.text('apply.txt')}", *([problem] if problem else [])]
    messages = [PromptMessage(role="user", content=TextContent(text=text)) for text in texts]
    return GetPromptResult(description=model.summary, messages=messages)
