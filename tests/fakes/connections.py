"""Connects the real SDKs to a fake server, and to nothing else."""

import os
from contextlib import closing, contextmanager
from unittest.mock import patch

from retold.adapters.models.connect import open_model


@contextmanager
def without_provider_settings():
    """The SDKs read URLs, headers and accounts from the environment."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("ANTHROPIC_", "OPENAI_"))}
    with patch.dict(os.environ, kept, clear=True):
        yield


@contextmanager
def model_of(server, **options):
    """A model for a running server."""
    with without_provider_settings():
        defaults = {"model": None, "url": server.url, "api_key": server.key, "timeout": 30}
        model = open_model(server.provider, **defaults | options)
    with closing(model):
        yield model
