"""A setting of 0 is taken at its word, or refused. It never becomes the default."""

import pytest

from retold.schemas.errors import Misconfigured
from retold.settings import Settings
from tests.events import chat


@pytest.mark.parametrize("name", ["patience", "summary_wait", "window_wait", "daily_budget"])
def test_zero_is_kept(name):
    assert getattr(Settings.load({f"RETOLD_{name.upper()}": "0"}), name) == 0


def test_without_patience_a_healthy_import_still_finishes(on_either_log):
    on_either_log.environment["RETOLD_PATIENCE"] = "0"
    on_either_log.ingest(*chat("Ann Lee: I live in Riga"))
    assert on_either_log.facts() == [("Ann Lee", "city", "Riga")]


@pytest.mark.parametrize(
    "name",
    [
        "MODEL_TIMEOUT",
        "TOOL_TIMEOUT",
        "TOOL_START_TIMEOUT",
        "NOTEBOOK_TIMEOUT",
        "NOTEBOOK_INSTALL_TIMEOUT",
        "CLIENT_TIMEOUT",
        "REVEAL_SECONDS",
    ],
)
def test_a_time_limit_of_zero_is_refused_by_name(name):
    with pytest.raises(Misconfigured, match=f"RETOLD_{name} is '0'; give a number above 0"):
        Settings.load({f"RETOLD_{name}": "0"})
