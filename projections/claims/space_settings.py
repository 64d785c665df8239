"""The ontology and the live runs of each space, as the log has set them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from retold.projections.db.database import Connection, column, scalar
from retold.schemas.events.claims import INITIAL_RUN
from retold.schemas.ontology import Ontology, default_ontology
from retold.schemas.topics import ALL_SPACES

LATEST = 2**62


class SpaceSettings(NamedTuple):
    ontology: Ontology
    chain: tuple[str, ...]


@lru_cache(maxsize=256)
def _ontology(body: str | None) -> Ontology:
    return Ontology.model_validate_json(body) if body else default_ontology()


def shared_ontology(connection: Connection) -> Ontology:
    query = "SELECT body::text FROM ontologies WHERE space = %s ORDER BY seq DESC LIMIT 1"
    return _ontology(scalar(connection, query, ALL_SPACES))


def settings_at(connection: Connection, seqs: dict[str, int]) -> dict[str, SpaceSettings]:
    """As they were at a `seq` of each space's claims."""
    rows = connection.execute(
        """SELECT s.space,
                  (SELECT body::text FROM ontologies o WHERE o.space = s.space AND seq <= s.seq
                   ORDER BY seq DESC LIMIT 1),
                  (SELECT body::text FROM ontologies WHERE space = %s ORDER BY seq DESC LIMIT 1),
                  (SELECT chain FROM promotions p WHERE p.space = s.space AND seq <= s.seq ORDER BY seq DESC LIMIT 1)
           FROM unnest(%b::text[], %b::bigint[]) AS s (space, seq)""",
        (ALL_SPACES, list(seqs), list(seqs.values())),
    )
    return {
        space: SpaceSettings(_ontology(own or shared), tuple(chain or [INITIAL_RUN]))
        for space, own, shared, chain in rows
    }


def settings_of(connection: Connection, spaces: Iterable[str]) -> dict[str, SpaceSettings]:
    return settings_at(connection, dict.fromkeys(spaces, LATEST))


def inheriting_spaces(connection: Connection) -> list[str]:
    """The spaces that have no ontology of their own."""
    query = """SELECT space FROM (SELECT space FROM claims UNION SELECT space FROM ontologies) s WHERE coalesce(
                   (SELECT inherited FROM ontologies o WHERE o.space = s.space ORDER BY seq DESC LIMIT 1), true)"""
    return column(connection, query)
