"""What a call may read: the whole space, or what one person may see."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from retold.agents.memory import Profile
from retold.features.operation import Call
from retold.projections.db.database import Connection
from retold.projections.facts.entities import identities_of, the_one
from retold.projections.facts.profiles import ProfileOptions, profiles
from retold.projections.items.reading import ItemReader
from retold.projections.visible import directory
from retold.projections.visible.items import VisibleItems
from retold.projections.visible.memory import memory_of
from retold.schemas import ids
from retold.schemas.claims import PERSON


def for_user(call: Call, user_id: str | None) -> Call:
    """A chat's own viewer goes first, so that its model cannot read as someone else."""
    return replace(call, viewer=call.viewer or ids.entity_id(call.space, user_id)) if user_id else call


class View:
    """For one snapshot. `memory` is None where the whole space may be read."""

    def __init__(
        self, connection: Connection, call: Call, user_id: str | None = None, writing_in: str | None = None
    ) -> None:
        self.connection, self.space, self.viewer = connection, call.space, for_user(call, user_id).viewer
        self.memory = memory_of(connection, call.space, self.viewer, writing_in) if self.viewer else None

    @property
    def own_identities(self) -> Sequence[str]:
        return self.memory.visibility.identities if self.memory else ()

    def entity_id(self, name: str) -> str:
        if self.memory:
            return directory.the_one(self.memory, name).entity.entity_id
        return the_one(self.connection, self.space, name).entity_id

    def identities_of(self, name: str) -> Sequence[str]:
        return identities_of(self.connection, self.space, self.entity_id(name))

    def profile(self, entity_id: str, options: ProfileOptions, unknown_as: str) -> Profile:
        if self.memory:
            return directory.visible_profile(self.memory, entity_id, options, unknown_as)
        known = profiles(self.connection, self.space, [entity_id], options)
        return known.get(entity_id) or Profile(entity_id=entity_id, name=unknown_as, kind=PERSON)

    def items(self, as_of: datetime | None = None) -> ItemReader:
        return VisibleItems(self.memory, as_of) if self.memory else ItemReader(self.connection, self.space, as_of)
