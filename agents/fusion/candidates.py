"""The known entities that a mention without an id may mean, best ones only. Several mean it is unclear."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from retold.agents import names
from retold.agents.fusion import keys
from retold.agents.fusion.relations import groups, resolved_claims
from retold.agents.fusion.workspace import Workspace
from retold.agents.names import Likeness
from retold.agents.values import base_forms, value_key
from retold.schemas.claims import PERSON, Gender, Mention, Via
from retold.schemas.events.claims import Origin
from retold.schemas.rows import EntityRow

_ROLE_NAME = re.compile(r"(?i)(user|human|customer|client|visitor|guest|me|you|пользователь|клиент)(\b|[_\d])")


def is_full(name: str) -> bool:
    return names.word_count(name) > 1


def likeness_to(name: str, entity: EntityRow) -> Likeness:
    """Whether a name can mean an entity, given all the names that the entity goes by."""
    found = {alias: names.likeness(name, alias) for alias in entity.aliases}
    if is_full(name) and (full := [like for alias, like in found.items() if is_full(alias)]):
        return max(full)  # Anna Keller is also called Anna, which does not make her Anna Roos
    if found.get(entity.name):
        return max(found.values())
    # Alexander is called Sasha, and so is Alexandra: a nickname of a nickname is no likeness.
    indirect = {alias for alias in found if found[alias] is Likeness.NICKNAME and names.likeness(alias, entity.name)}
    return max((found[alias] for alias in found.keys() - indirect), default=Likeness.NONE)


def fully_alike(name: str, entity: EntityRow) -> bool:
    """Alike in given name and surname."""
    return is_full(name) and any(is_full(alias) and names.likeness(name, alias) for alias in entity.aliases)


def gender_fits(gender: Gender | None, entity: EntityRow) -> bool:
    known = entity.gender or (names.gender_of_name(entity.name) if entity.aliases else None)
    return gender is None or known is None or gender == known


class Candidates:
    """Weighs a name by who is in the chat and who is related to the speaker."""

    def __init__(self, work: Workspace, origin: Origin) -> None:
        self._work, self._origin = work, origin
        self._speaker = work.cluster(origin.speaker_id) if origin.speaker_id else set()
        chat = origin.chat or ""
        self._present, self._named_here = keys.scope(keys.PRESENT, chat), keys.scope(keys.NAMED_IN, chat)
        self._related_scopes = {keys.scope(keys.RELATED_TO, member) for member in self._speaker}
        self._named_by = {keys.scope(keys.NAMED_BY, member) for member in self._speaker}

    def by_handle(self, handle: str) -> list[EntityRow]:
        wanted = [keys.handle_key(handle)]
        if len(found := self._work.find(wanted)) >= keys.ENTITIES_A_KEY:
            found += self._work.find_within(wanted, frozenset([self._present]))
        return self._best(found, lambda row: (self._present in row.scopes,))

    def things(self, name: str, kind: str) -> list[EntityRow]:
        forms = base_forms(name) if self._origin.kind == "extracted" else [name]
        for form in forms:
            if found := [row for row in self._work.find([keys.exact_key(form, kind)]) if row.kind == kind]:
                return self._best(found, lambda row: (row.producer_id is not None,))[:1]
        return []

    def by_name(self, name: str, mention: Mention) -> list[EntityRow]:
        around = self._around(name)
        if own := [row for row in around if row.entity_id in self._speaker and self._is_own_name(name, row)]:
            return own[:1]
        near = [row for row in self._fitting(around, name, mention) if not self._is_anothers(name, row)]
        if exact := [row for row in near if fully_alike(name, row)]:
            near = exact
        elif anywhere := self._anywhere(name):
            return anywhere
        elif near and len(around) >= keys.ENTITIES_A_KEY:
            # The lookup may have left some out, so none of these is known to fit best.
            return several if len(several := self._best(near)) > 1 else []
        if near:
            return self._best(near, lambda row: (self._closeness(row), likeness_to(name, row) > Likeness.NICKNAME))
        # One word is enough outside this chat only if it is the whole name of someone whom the speaker knows.
        same = (row for row in self.acquaintances(name) if names.likeness(name, row.name) is Likeness.SAME)
        return self._best(same)

    def acquaintances(self, name: str) -> list[EntityRow]:
        """Alike people who share another chat with the speaker, or whom a producer stated by that name."""
        rows = filter(None, map(self._work.entity, self._speaker))
        chats = frozenset(scope for row in rows for scope in keys.scopes_of(row, keys.PRESENT))
        exact = self._work.find([keys.exact_key(name, PERSON)])
        stated = [row for row in exact if row.status == "active" and not keys.scopes_of(row, keys.PRESENT)]
        found = [*(self._work.find_within(keys.word_keys(name), chats) if chats else ()), *stated]
        return self._best(row for row in found if row.entity_id not in self._speaker and likeness_to(name, row))

    def by_relation(self, mention: Mention, via: Via, anchor_id: str) -> list[EntityRow]:
        work, said = self._work, self._origin.said_at
        kind = work.ontology.relations.get(via.relation_type or "")
        gender = mention.gender or names.gender_of_label(via.label)
        relatives, former = self._relatives(via, anchor_id, said)
        if mention.name and (named := [row for row in relatives if likeness_to(mention.name, row)]):
            return self._best(named, lambda row: (likeness_to(mention.name or "", row) > Likeness.NICKNAME,))
        fitting = [row for row in relatives if gender_fits(gender, row) and row.root_id not in former]
        if kind and not kind.definite:  # "my friend" is anyone, unless it goes on from today's "my friend"
            today = keys.scope(keys.SAME_DAY, str(said.date()))
            fitting = [row for row in fitting if today in row.scopes]
        if not mention.name:
            return self._best(fitting)
        known = self._introduced(mention.name, mention, via, anchor_id)
        return known or self._best(row for row in fitting if not row.aliases)[:1]

    def _relatives(self, via: Via, anchor_id: str, said: datetime) -> tuple[list[EntityRow], set[str]]:
        """All who are or were this to the anchor, and the ids of those who no longer are."""
        work, root = self._work, self._work.root(anchor_id)
        found = work.find([keys.via_scope(member, via) for member in work.cluster(anchor_id)], limit=None)
        current: set[str] = set()
        ever: set[str] = set()
        if via.relation_type and (kind := work.ontology.relations.get(via.relation_type)):
            for group in groups(resolved_claims(work, root, via.relation_type), kind):
                holders = {member.entity_id for member in group.members if via.role in (None, member.role)} - {root}
                ever |= holders
                present = group.present(said)
                current |= holders & present.keys() if root in present else set()
        members = (work.entity(member) for holder in sorted(ever) for member in sorted(work.cluster(holder)))
        return [*found, *filter(None, members)], ever - current

    def _introduced(self, name: str, mention: Mention, via: Via, anchor_id: str) -> list[EntityRow]:
        """Who "my sister Anna" can be, if not a known sister: two people's Annas stay two."""
        work = self._work
        if anywhere := [row for row in self._anywhere(name) if row.root_id != work.root(anchor_id)]:
            return anywhere
        kind = work.ontology.relations.get(via.relation_type or "")
        anchor = work.entities[work.root(anchor_id)]

        def fits(row: EntityRow) -> bool:
            if self._present in row.scopes:
                if names.share_surname(row.name, anchor.name):
                    return True
                return not (kind and kind.family) and len(work.find([self._present])) > 2
            mine = not self._related_scopes.isdisjoint(row.scopes) or not self._named_by.isdisjoint(row.scopes)
            other_relative = keys.FAMILY in row.scopes and kind is not None and kind.family
            return not keys.scopes_of(row, keys.VIA) or (mine and not other_relative and anchor_id not in self._speaker)

        near = (row for row in self._near(name, mention) if row.root_id != anchor.entity_id)
        return self._best(filter(fits, near), lambda row: (self._closeness(row),))

    def namesakes_present(self, name: str, mention: Mention) -> list[EntityRow]:
        return [row for row in self._near(name, mention) if self._present in row.scopes]

    def _near(self, name: str, mention: Mention) -> list[EntityRow]:
        return self._fitting(self._around(name), name, mention)

    def _around(self, name: str) -> list[EntityRow]:
        if not self._speaker:
            return []
        scopes = frozenset([self._present, self._named_here, *self._related_scopes, *self._named_by])
        return self._work.find_within(keys.word_keys(name) | keys.selective_keys(name, PERSON), scopes)

    def _fitting(self, rows: list[EntityRow], name: str, mention: Mention) -> list[EntityRow]:
        gender = mention.gender or (names.gender_of_label(mention.via.label) if mention.via else None)
        alike = (row for row in rows if likeness_to(name, row) and gender_fits(gender, row))
        return [row for row in alike if row.entity_id not in self._speaker or fully_alike(name, row)]

    def _anywhere(self, name: str) -> list[EntityRow]:
        if not is_full(name):
            return []
        found = (row for row in self._work.find(keys.selective_keys(name, PERSON)) if fully_alike(name, row))
        return self._best(found, lambda row: (likeness_to(name, row),))

    def _is_own_name(self, name: str, speaker: EntityRow) -> bool:
        """An Anna who speaks of Anna means another, but "User" from the sender User is the sender."""
        return value_key(name.lower().removeprefix("the ")) == value_key(speaker.name) and bool(
            _ROLE_NAME.match(speaker.name)
        )

    def _is_anothers(self, name: str, row: EntityRow) -> bool:
        """Whether a full name would only be guessed onto another speaker's relative."""
        is_relative = bool(keys.scopes_of(row, keys.VIA))
        return is_relative and is_full(name) and not fully_alike(name, row) and self._closeness(row) < 2

    def _closeness(self, row: EntityRow) -> int:
        if self._present in row.scopes or not self._related_scopes.isdisjoint(row.scopes):
            return 3
        return 1 if self._named_by.isdisjoint(row.scopes) else 2

    def _best(
        self, rows: Iterable[EntityRow], rank: Callable[[EntityRow], Sequence[int]] = lambda _: ()
    ) -> list[EntityRow]:
        """The best-ranked rows, one for each merged entity."""
        ranked = [((row.status != "gone", *rank(row)), row) for row in rows]
        top = max((score for score, _ in ranked), default=None)
        best: dict[str, EntityRow] = {}
        for score, row in ranked:
            if score == top:
                best.setdefault(row.root_id, row)
        return list(best.values())
