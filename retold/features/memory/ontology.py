"""Reads and changes the ontology, for one space or for all."""

from pathlib import Path

from retold.projections.claims.space_settings import settings_of, shared_ontology
from retold.projections.db.database import column
from retold.schemas import ids
from retold.schemas.errors import InvalidInput
from retold.schemas.events.claims import OntologyChanged
from retold.schemas.events.envelope import Draft
from retold.schemas.ontology import Ontology, default_ontology, parse_ontology
from retold.schemas.topics import ALL_SPACES
from retold.streams.runtime.settle import settle_decisions
from retold.system import System

_MAX_BYTES = 256 * 1024


def read_ontology(path: Path) -> Ontology:
    try:
        with path.open("rb") as file:
            body = file.read(_MAX_BYTES + 1)
        if len(body) > _MAX_BYTES:
            raise InvalidInput(f"{path}: an ontology takes at most {_MAX_BYTES // 1024} KiB")
        text = body.decode("utf-16" if body[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path}: not UTF-8; save it as UTF-8") from None
    return parse_ontology(text.replace("\r\n", "\n").replace("\r", "\n"), str(path))


def ontology_of(system: System, space: str | None) -> Ontology:
    with system.database.connection() as connection:
        return settings_of(connection, [space])[space].ontology if space else shared_ontology(connection)


def change_ontology(system: System, ontology: Ontology | None, space: str | None) -> Ontology:
    """None goes back to the default, or for one space to the ontology of all. Known facts are fused again."""
    with system.store.commit() as commit:
        connection = commit.connection
        if space:
            spaces, inherited, ontology = [space], ontology is None, ontology or shared_ontology(connection)
        else:
            # Each space gets a copy, which fixes where in its own order the change takes effect.
            followers = """SELECT space FROM (SELECT space FROM claims UNION SELECT space FROM ontologies) s
                WHERE coalesce(
                (SELECT inherited FROM ontologies o WHERE o.space = s.space ORDER BY seq DESC LIMIT 1), true)"""
            spaces, inherited = sorted({ALL_SPACES, *column(connection, followers)}), True
            ontology = ontology or default_ontology()
        commit.lock(spaces)
        change = OntologyChanged(ontology=ontology, inherited=inherited)
        commit.emit(*(Draft(each, ids.digest(each, "ontology", commit.now.isoformat()), change) for each in spaces))
    settle_decisions(system.store)
    return ontology
