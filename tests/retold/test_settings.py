"""Reading the settings."""

from pathlib import Path

import pytest

from retold.schemas.errors import Misconfigured
from retold.settings import Settings


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("projections", "a.b:C, d:E f:G", ("a.b:C", "d:E", "f:G")),
        ("providers", "OpenAI,claude openai", ("openai", "claude")),
        ("providers", "both", ("claude", "openai")),
        ("extractor", " Claude ", "claude"),
        ("embeddings", "OFF", None),
        ("notebook_run", "On", True),
        ("window_size", " ", None),
        ("home", "~/caf\udce9", Path.home() / "caf\udce9"),
        ("mcp_user", "null", "null"),
    ],
)
def test_a_setting_is_read_as_people_write_it(name, text, value):
    assert getattr(Settings.load({f"RETOLD_{name.upper()}": text}), name) == value


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("EXTRACTOR", "gpt", "use one of local, claude, openai"),
        ("PROVIDERS", "claude,gpt", "list claude, openai or both, or say none"),
        ("WINDOW_SIZE", "0", "give a whole number from 1"),
        ("RATE_LIMIT", "1.5", "give a whole number from 1"),
        ("AGENT_CONTEXT_TOKENS", "999", "give at least 1000"),
        ("DAILY_BUDGET", "nan", "give a number that is not negative"),
        ("NOTEBOOK_RUN", "maybe", "use on or off"),
        ("TOPIC_PREFIX", "a b", "use letters, digits, dots, dashes and underscores"),
    ],
)
def test_a_bad_value_is_refused_with_its_variable_and_advice(name, text, advice):
    with pytest.raises(Misconfigured) as raised:
        Settings.load({f"RETOLD_{name}": text})
    assert str(raised.value) == f"RETOLD_{name} is {text!r}; {advice}"


def test_only_a_hosted_extractor_is_a_provider_unasked():
    assert Settings.load({"ANTHROPIC_API_KEY": "k"}).providers == ()
    assert Settings.load({"RETOLD_EXTRACTOR": "openai"}).providers == ("openai",)
    assert Settings.load({"RETOLD_EXTRACTOR": "openai", "RETOLD_PROVIDERS": "none"}).providers == ()


def test_a_given_environment_hides_that_of_the_process(monkeypatch):
    monkeypatch.setenv("RETOLD_KAFKA", "127.0.0.1:27001")
    assert Settings.load({}).kafka is None
    assert Settings.load({"RETOLD_KAFKA": "127.0.0.1:27002"}).kafka.servers == "127.0.0.1:27002"


def test_no_secret_is_printed():
    secrets = dict.fromkeys(("RETOLD_DATABASE_URL", "RETOLD_KAFKA_PASSWORD", "ANTHROPIC_API_KEY"), "hunter2")
    settings = Settings.load(secrets | {"RETOLD_KAFKA": "127.0.0.1:27001"})
    assert "hunter2" not in f"{settings!r} {settings} {settings.kafka} {settings.models}"
