"""The goal loop is tested with the chat's server, model and tools."""

from tests.retold.features.chat.conftest import either, memory, model, rig  # noqa: F401
