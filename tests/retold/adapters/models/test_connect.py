"""Opening a model from settings. Nothing here makes a call."""

import subprocess
import sys
from typing import get_args

import pytest
from anthropic.types import Model
from openai.types import ChatModel

from retold.adapters.models.connect import DEFAULT_MODELS, open_model
from retold.schemas.errors import Misconfigured

URL = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("provider", "url", "key", "named"),
    [
        ("claude", URL, None, "ANTHROPIC_API_KEY"),
        ("claude", URL, " ", "ANTHROPIC_API_KEY"),
        ("claude", URL, "ключ", "ANTHROPIC_API_KEY"),
        ("openai", None, None, "OPENAI_API_KEY"),
        ("openai", "localhost:11434", None, "RETOLD_MODEL_URL"),
        ("openai", "http://localhost:port", None, "RETOLD_MODEL_URL"),
        ("gemini", URL, "dummy", "claude or openai"),
    ],
)
def test_a_missing_or_wrong_setting_is_named(provider, url, key, named):
    with pytest.raises(Misconfigured, match=named):
        open_model(provider, model=None, url=url, api_key=key, timeout=1)


def test_a_missing_sdk_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    monkeypatch.delitem(sys.modules, "retold.adapters.models.openai", raising=False)
    with pytest.raises(Misconfigured, match=r"\.\[openai\]"):
        open_model("openai", model=None, url=URL, api_key=None, timeout=1)


def test_the_default_models_are_in_the_sdks_own_lists():
    assert DEFAULT_MODELS["claude"] in get_args(get_args(Model)[0])
    assert DEFAULT_MODELS["openai"] in get_args(ChatModel)


def test_no_sdk_is_imported_until_a_model_is_opened():
    code = (
        "import sys, retold.adapters.models.connect, retold.agents.extraction.hosted;"
        "sys.exit('anthropic' in sys.modules or 'openai' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
