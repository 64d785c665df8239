"""Whether a name can mean an entity, given all the names that the entity goes by."""

from retold.agents import names
from retold.agents.names import Likeness
from retold.schemas.claims import Gender
from retold.schemas.rows import EntityRow


def is_full(name: str) -> bool:
    return names.word_count(name) > 1


def likeness_to(name: str, entity: EntityRow) -> Likeness:
    found = {alias: names.likeness(name, alias) for alias in entity.aliases}
    if is_full(name) and (full := [like for alias, like in found.items() if is_full(alias)]):
        return max(full)  # Anna Keller is also called Anna, which does not make her Anna Roos
    if found.get(entity.name):
        return max(found.values())
    # Alexander is called Sasha, and so is Alexandra: a nickname of a nickname is no likeness.
    return max(
        (
            like
            for alias, like in found.items()
            if like is not Likeness.NICKNAME or not names.likeness(alias, entity.name)
        ),
        default=Likeness.NONE,
    )


def fully_alike(name: str, entity: EntityRow) -> bool:
    """Alike in given name and surname."""
    return is_full(name) and any(is_full(alias) and names.likeness(name, alias) for alias in entity.aliases)


def gender_fits(gender: Gender | None, entity: EntityRow) -> bool:
    known = entity.gender or (names.gender_of_name(entity.name) if entity.aliases else None)
    return gender is None or known is None or gender == known
