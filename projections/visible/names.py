"""What an entity is called, going only by the claims that one person may see."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from retold.agents.fusion.state import Entry, StoredClaim, mentions_of
from retold.agents.memory import KnownEntity
from retold.agents.values import tidy, words
from retold.projections.visible.claims import is_looked_up
from retold.schemas.claims import Mention, NameClaim
from retold.schemas.ontology import Ontology
from retold.schemas.rows import EntityRow


class VisibleEntity(NamedTuple):
    entity: KnownEntity
    handles: tuple[str, ...]
    identities: tuple[str, ...]


class _Authority(IntEnum):
    PLACEHOLDER = 0  # "wife (Ivan)", a handle or an id
    SPOKEN = 1
    GIVEN_WITH_ID = 2
    OWN = 3  # by the sender, or in a producer's statement
    OPERATOR = 4


class _Name(NamedTuple):
    authority: _Authority
    rank: tuple[float, ...]  # among names of one authority, as fusion ranks them
    text: str


def mentions_in(
    claims: Iterable[StoredClaim], ids: Collection[str], ontology: Ontology
) -> Iterator[tuple[Entry, Mention]]:
    for entry, placement in claims:
        if entry.claim and placement:
            placed = zip(mentions_of(entry.claim, ontology), placement.entities, strict=False)
            yield from ((entry, mention) for mention, entity_id in placed if mention and entity_id in ids)


def is_naming(entry: Entry) -> bool:
    """Whether the operator confirmed the entity, under a new name or under the one that it had."""
    return entry.origin.kind == "manual" and isinstance(entry.item, NameClaim)


def named(cluster: Sequence[EntityRow], mentions: Sequence[tuple[Entry, Mention]]) -> VisibleEntity | None:
    """None if nothing visible says who it is."""
    root = next(row for row in cluster if row.entity_id == row.root_id)
    stored = {alias for row in cluster for alias in row.aliases}
    names = [name for entry, mention in mentions for name in _names(entry, mention, cluster, stored)]
    if not names:
        return None
    own = [mention for entry, mention in mentions if _is_own_word(entry, mention, cluster)]
    aliases = {name.text for name in names if name.authority} | {tidy(alias) for m in own for alias in m.aliases}
    entity = KnownEntity(
        entity_id=root.entity_id, name=max(names).text, kind=root.kind, status=root.status, aliases=(*sorted(aliases),)
    )
    handles = sorted({mention.handle.lstrip("@") for mention in own if mention.handle})
    return VisibleEntity(entity, tuple(handles), tuple(row.entity_id for row in cluster))


def _is_speaker(entry: Entry, cluster: Sequence[EntityRow]) -> bool:
    return any(row.entity_id == entry.origin.speaker_id for row in cluster)


def _is_own_word(entry: Entry, mention: Mention, cluster: Sequence[EntityRow]) -> bool:
    return not is_looked_up(mention, entry.origin) or (mention.id is not None and _is_speaker(entry, cluster))


def _names(entry: Entry, mention: Mention, cluster: Sequence[EntityRow], stored: Collection[str]) -> Iterator[_Name]:
    origin, name = entry.origin, tidy(mention.name or "")

    def spoken(text: str) -> _Name:
        is_cased = not (text.islower() or text.isupper())
        return _Name(_Authority.SPOKEN, (len(text.split()), is_cased, len(text)), text)

    if name and is_naming(entry):
        yield _Name(_Authority.OPERATOR, (origin.said_at.timestamp(),), name)
    elif not _is_own_word(entry, mention, cluster):
        claim = entry.claim
        was_quoted = claim and claim.wording and not claim.inferred  # then its expired quote held the name
        said = words((claim and claim.quote) or (name if was_quoted else ""))
        for alias in stored:
            if part := " ".join(word for word in alias.split() if words(word) and words(word) <= said):
                yield spoken(part)
        if origin.kind == "manual" and name and any(row.producer_id for row in cluster):
            yield spoken(name)  # a fact was set for someone whose name came with their id, not from anyone's words
    elif name and mention.id:
        own = origin.statement_id or _is_speaker(entry, cluster)
        is_root = any(row.producer_id == mention.id and not row.merged_into for row in cluster)
        yield _Name(_Authority.OWN if own else _Authority.GIVEN_WITH_ID, (is_root, origin.said_at.timestamp()), name)
    elif name:
        yield spoken(name)
    elif via := mention.via:
        anchor = via.of.name if via.of.id and not is_looked_up(via.of, origin) else None
        yield _Name(_Authority.PLACEHOLDER, (0,), f"{via.label} ({anchor})" if anchor else via.label)
    elif placeholder := mention.handle or mention.id:
        yield _Name(_Authority.PLACEHOLDER, (1,), placeholder)
