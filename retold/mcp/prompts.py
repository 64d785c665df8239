"""The mental models as prompts. A person picks these, so no stage governs them."""

from mcp.types import GetPromptResult, Prompt, PromptArgument, PromptMessage, TextContent

from retold.agents.thinking import library
from retold.schemas.errors import NotFound

_PROBLEM = PromptArgument(name="problem", description="What to apply it to", required=False)


def listed() -> list[Prompt]:
    models = map(library.mental_model, library.MODELS)
    return [Prompt(name=each.name, title=each.title, description=each.summary, arguments=[_PROBLEM]) for each in models]


def filled(name: str, problem: str | None) -> GetPromptResult:
    if name not in library.MODELS:
        raise NotFound(f"no prompt is called {name!r:.80}; there are {', '.join(library.MODELS)}")
    model = library.mental_model(name)
    texts = [f"{model.text}\n{library.text('apply.txt')}", *([problem] if problem else [])]
    messages = [PromptMessage(role="user", content=TextContent(text=each)) for each in texts]
    return GetPromptResult(description=model.summary, messages=messages)
