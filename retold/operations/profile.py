"""An entity's profile, by name or id."""

from datetime import datetime

from retold.agents.memory import Profile
from retold.projections.queries.entities import the_one
from retold.projections.queries.profiles import Lens, profiles
from retold.system import System


def profile(
    system: System, space: str, name: str, as_of: datetime | None = None, known_at: datetime | None = None
) -> Profile:
    with system.database.snapshot() as connection:
        entity_id = the_one(connection, space, name).entity_id
        return profiles(connection, space, [entity_id], Lens(as_of, known_at))[entity_id]
