"""An entity's profile, by name or id."""

from datetime import datetime

from retold.agents.memory import Profile
from retold.projections.facts.entities import the_one
from retold.projections.facts.profiles import Lens, profiles
from retold.projections.visible import directory
from retold.projections.visible.memory import memory_of
from retold.projections.visible.profiles import visible_profile
from retold.system import System


def profile(
    system: System,
    space: str,
    name: str,
    as_of: datetime | None = None,
    known_at: datetime | None = None,
    *,
    viewer: str | None = None,
) -> Profile:
    """With a `viewer`, which is an entity's id, only what that person may see."""
    with system.database.snapshot() as connection:
        if viewer:
            memory = memory_of(connection, space, viewer)
            entity_id = directory.the_one(memory, name).entity.entity_id
            return visible_profile(memory, entity_id, Lens(as_of, known_at), name)
        entity_id = the_one(connection, space, name).entity_id
        return profiles(connection, space, [entity_id], Lens(as_of, known_at))[entity_id]
