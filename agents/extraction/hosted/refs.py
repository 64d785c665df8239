"""The short ids by which a prompt and a model name entities and items, and what each one stands for."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from retold.agents.extraction.item_book import BookedItem
from retold.agents.memory import KnownEntity
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.claims import Mention
from retold.schemas.errors import InvalidInput
from retold.schemas.people import Named

_CONTESTED = (
    "that ref or name was taken by two entities, and now names neither; call the first one {},"
    " and create the other with a new ref"
)


class Referent(Frozen):
    mention: Mention
    names: tuple[str, ...] = ()
    entity_ids: tuple[str, ...] = ()  # its own: a sender who was merged has two
    anchor_ids: tuple[str, ...] = ()  # for a new entity, those of the entities that it hangs on


class Refs:
    def __init__(
        self, space: str, referents: Mapping[str, Referent] | None = None, items: Mapping[str, BookedItem] | None = None
    ) -> None:
        self._space = space
        self.items = dict(items or {})
        self.referents: dict[str, Referent] = {}
        self._by_entity: dict[str, str] = {}
        self._blocked: frozenset[str] = frozenset()
        self._retired: set[str] = set()
        self._contested: dict[str, str] = {}  # a ref or name that was used for two entities, and the first one's ref
        for ref, referent in (referents or {}).items():
            self._put(ref, referent)

    def __getitem__(self, ref: str) -> Referent:
        return self.referents[ref]

    def of_named(self, named: Named) -> str:
        """The ref of a sender, an @mention or a forward's author. A shared name alone joins no two."""
        if named.id and (ref := self._by_entity.get(ids.entity_id(self._space, named.id))):
            return ref
        mention = named.mention() if named.id or named.name or named.handle else Mention(unclear=True)
        if not named.id:
            handle = _handle(mention)
            for ref, known in self.referents.items():
                if known.mention == mention or (handle and _handle(known.mention) == handle):
                    return ref
        own = (ids.entity_id(self._space, named.id),) if named.id else ()
        names = tuple(filter(None, (named.name, named.handle)))
        return self._add(Referent(mention=mention, names=names, entity_ids=own))

    def of_entity(self, entity_id: str, name: str) -> str:
        """The ref of an entity from memory, which is a sender's own if they are the same."""
        return self._by_entity.get(entity_id) or self._add(
            Referent(mention=Mention(entity_id=entity_id, name=name), names=(name,), entity_ids=(entity_id,))
        )

    def of_mention(self, mention: Mention) -> str | None:
        entity_id = mention.entity_id or (mention.id and ids.entity_id(self._space, mention.id))
        return self._by_entity.get(entity_id or "")

    def of_item(self, item: BookedItem) -> str:
        known = (ref for ref, listed in self.items.items() if listed.item_id == item.item_id)
        self.items[ref := next(known, f"i{len(self.items) + 1}")] = item
        return ref

    def identify(self, ref: str, entity: KnownEntity) -> None:
        """Notes the id and names that memory has for a ref."""
        known = self[ref]
        names = tuple(dict.fromkeys((*known.names, entity.name, *entity.aliases)))
        entity_ids = tuple(dict.fromkeys((*known.entity_ids, entity.entity_id)))
        mention = known.mention.model_copy(update={"kind": entity.kind}) if known.mention.entity_id else known.mention
        self._put(ref, known.model_copy(update={"mention": mention, "names": names, "entity_ids": entity_ids}))

    def introduce(self, ref: str, referent: Referent) -> None:
        if ref in self._retired or self.referents.get(ref, referent).mention != referent.mention:
            raise InvalidInput("that ref is taken; pick a new one, like n1 or n2")
        self._put(ref, referent)

    def copy(self) -> "Refs":
        copy = Refs(self._space, self.referents)
        copy._retired, copy._contested = set(self._retired), dict(self._contested)
        return copy

    def contest(self, given: str) -> None:
        """A refused new entity had this ref or name. If another has it too, from now on it resolves to neither."""
        try:
            ref = self.resolve(given)
        except InvalidInput:
            return
        if ref == given:
            self._retired.add(ref)
            self._by_entity = {entity_id: known for entity_id, known in self._by_entity.items() if known != given}
            ref = self._add(self.referents.pop(ref))
            self._contested = {label: ref if old == given else old for label, old in self._contested.items()}
        self._contested[_folded(given)] = ref

    def advice(self, given: str) -> str:
        """How to name each of the two entities, if this ref or name is contested."""
        first = self._contested.get(_folded(given))
        return _CONTESTED.format(first) if first else ""

    @contextmanager
    def blocking(self, given: Iterable[str]) -> Iterator[None]:
        """Meanwhile, these refs and names resolve to nobody."""
        self._blocked = frozenset(map(_folded, given))
        try:
            yield
        finally:
            self._blocked = frozenset()

    def is_called(self, ref: str, name: str) -> bool:
        return ref in self.referents and _folded(name) in map(_folded, self[ref].names)

    def resolve(self, given: str) -> str:
        """The ref for what a model wrote: a ref, an id, or a name that only one entity has."""
        if _folded(given) in self._blocked:
            raise InvalidInput(
                "an entry of people with that ref or name was refused, so it is unclear who is meant; "
                "mend that entry, and send this one again with the right id"
            )
        if given in self.referents:
            return given
        if advice := self.advice(given):
            raise InvalidInput(advice)
        if ref := self._by_entity.get(given):
            return ref
        found = [
            ref for ref, known in self.referents.items() if given == known.mention.id or self.is_called(ref, given)
        ]
        if len(found) > 1:
            raise InvalidInput(f"that name fits {', '.join(found)}; give the id")
        if not found:
            raise InvalidInput("unknown entity; give a listed id, or add it to people")
        return found[0]

    def _add(self, referent: Referent) -> str:
        number = len(self.referents) + 1
        while f"e{number}" in self.referents.keys() | self._retired:  # a model may have picked it
            number += 1
        self._put(f"e{number}", referent)
        return f"e{number}"

    def _put(self, ref: str, referent: Referent) -> None:
        self.referents[ref] = referent
        for entity_id in referent.entity_ids:
            self._by_entity.setdefault(entity_id, ref)


def _handle(mention: Mention) -> str:
    return _folded(mention.handle or "")


def _folded(name: str) -> str:
    return name.strip().casefold().removeprefix("@")
