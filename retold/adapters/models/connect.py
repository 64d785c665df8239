"""Opens a hosted model from settings. An SDK is imported only when it is used, since that takes a second."""

from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

from retold.agents.models.failures import KEY_SETTINGS
from retold.agents.models.interface import Model
from retold.schemas.errors import Misconfigured

Provider = Literal["claude", "openai"]

DEFAULT_MODELS: Mapping[str, str] = {"claude": "claude-sonnet-5-6", "openai": "gpt-5.4-mini"}


def open_model(provider: Provider, *, model: str | None, url: str | None, api_key: str | None, timeout: float) -> Model:
    """Makes no call. An SDK is always handed a key, so that it never looks for one of its own."""
    if provider not in DEFAULT_MODELS:
        raise Misconfigured(f"unknown provider {provider!r}; use {' or '.join(DEFAULT_MODELS)}")
    if url:
        _check_url(url)
    name, key = model or DEFAULT_MODELS[provider], _key(provider, api_key, url)
    if provider == "claude":
        from retold.adapters.models.claude import ClaudeModel

        return ClaudeModel(name, url=url or None, api_key=key, timeout=timeout)
    try:
        from retold.adapters.models.openai import OpenAIModel
    except ModuleNotFoundError as error:
        if error.name != "openai":
            raise
        raise Misconfigured("the openai provider needs an extra: pip install '.[openai]' in Retold's folder") from None
    return OpenAIModel(name, url=url or None, api_key=key, timeout=timeout)


def _key(provider: Provider, api_key: str | None, url: str | None) -> str:
    key, setting = (api_key or "").strip(), KEY_SETTINGS[provider]
    if not (key.isascii() and key.isprintable()):
        raise Misconfigured(f"{setting} holds characters that no key has; copy it again")
    if key:
        return key
    if provider == "claude":
        raise Misconfigured(f"claude needs a key: set {setting}")
    if not url:
        raise Misconfigured(f"openai needs a key: set {setting}, or RETOLD_MODEL_URL for your own server")
    return "none"


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not (valid and url.isprintable()):
        raise Misconfigured("RETOLD_MODEL_URL is not a URL; write it like http://localhost:11434/v1")
