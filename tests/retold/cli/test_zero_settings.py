"""A setting of 0 is taken at its word, or refused. It never becomes the default."""

import pytest

from retold.adapters.kernel.limits import Limits
from retold.api.limits import Limits as ServerLimits
from retold.features.chat.tool_servers import ToolServers
from retold.features.thinking import records
from retold.schemas.errors import Misconfigured
from retold.settings import Settings
from retold.system import System
from tests.events import chat


@pytest.mark.parametrize("name", ["patience", "summary_wait", "window_wait", "daily_budget"])
def test_zero_is_kept(name):
    assert getattr(Settings.load({f"RETOLD_{name.upper()}": "0"}), name) == 0


def test_without_patience_a_healthy_import_still_finishes(on_either_log):
    on_either_log.environment["RETOLD_PATIENCE"] = "0"
    on_either_log.ingest(*chat("Ann Lee: I live in Riga"))
    assert on_either_log.facts() == [("Ann Lee", "city", "Riga")]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("MODEL_TIMEOUT", lambda settings: settings),
        ("TOOL_TIMEOUT", lambda settings: ToolServers(settings.values)),
        ("TOOL_START_TIMEOUT", lambda settings: ToolServers(settings.values)),
        ("NOTEBOOK_TIMEOUT", lambda settings: Limits.of(settings.values)),
        ("NOTEBOOK_INSTALL_TIMEOUT", lambda settings: Limits.of(settings.values, installing=True)),
        ("CLIENT_TIMEOUT", lambda settings: ServerLimits.of(settings.values)),
        ("REVEAL_SECONDS", lambda settings: records.reveal_span(System(settings))),
    ],
)
def test_a_time_limit_of_zero_is_refused_by_name(name, read):
    with pytest.raises(Misconfigured, match=f"RETOLD_{name} is '0'; give a number above 0"):
        read(Settings.load({f"RETOLD_{name}": "0"}))
