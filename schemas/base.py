"""The base of every stored model."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable, and deaf to fields that a later release adds."""

    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)
