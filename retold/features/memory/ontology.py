"""Reads and changes the ontology, for one space or for all."""

from pathlib import Path

from retold.features.operation import Call, Part, local
from retold.projections.claims.space_settings import inheriting_spaces, settings_of, shared_ontology
from retold.schemas import ids
from retold.schemas.errors import InvalidInput
from retold.schemas.events.claims import OntologyChanged
from retold.schemas.events.envelope import Draft
from retold.schemas.ontology import Ontology, default_ontology, parse_ontology
from retold.schemas.topics import ALL_SPACES
from retold.streams.runtime.settle import settle_decisions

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


@Part("Status").route("GET /ontology")
def get_ontology(call: Call) -> Ontology:
    """Get the space's predicates and relation types."""
    with call.system.database.connection() as connection:
        return settings_of(connection, [call.space])[call.space].ontology


@local
def set_ontology(call: Call, file: Path | None) -> Ontology:
    """With no file, go back to the default, or for one space to the ontology of all. Known facts are fused again."""
    system, space, ontology = call.system, call.space_filter, read_ontology(file) if file else None
    with system.store.commit() as commit:
        connection = commit.connection
        if space:
            spaces, inherited, ontology = [space], ontology is None, ontology or shared_ontology(connection)
        else:
            # Each space gets a copy, which fixes where in its own order the change takes effect.
            spaces, inherited = sorted({ALL_SPACES, *inheriting_spaces(connection)}), True
            ontology = ontology or default_ontology()
        commit.lock(spaces)
        change = OntologyChanged(ontology=ontology, inherited=inherited)
        commit.emit(*(Draft(name, ids.digest(name, "ontology", commit.now.isoformat()), change) for name in spaces))
    settle_decisions(system.store)
    return ontology
