"""Turns the entries that a model records into checked claims."""

from collections.abc import Hashable, Iterable, Iterator

from retold.agents.extraction.checks import checked
from retold.agents.extraction.hosted.arguments import Fact, Item, Name, NewEntity, Quoted, Relation
from retold.agents.extraction.hosted.prompt import message_refs
from retold.agents.extraction.hosted.quotes import quoted
from retold.agents.extraction.hosted.refs import Referent, Refs
from retold.agents.extraction.hosted.window_memory import WindowMemory, entry_of
from retold.agents.extraction.item_book import BookedItem
from retold.agents.extraction.window import Message, Window
from retold.agents.fusion.state import item_group_of
from retold.agents.validation import validated
from retold.agents.values import value_key
from retold.schemas.claims import Claim, FactClaim, ItemClaim, Member, Mention, NameClaim, RelationClaim, Via
from retold.schemas.errors import InvalidInput

OWN_WORD, HEARSAY, GUESS = 0.9, 0.7, 0.5


class BadQuote(InvalidInput):
    """Of a new entity that was introduced all the same."""


class Writes:
    """Each write returns the message that it quotes, or raises `InvalidInput` with what to mend."""

    def __init__(self, window: Window, refs: Refs, memory: WindowMemory) -> None:
        self._window, self._ontology, self._refs, self._memory = window, window.ontology, refs, memory
        self._messages, self._book = message_refs(window), memory.book(window)
        self._claims: dict[Hashable, tuple[str, Claim]] = {}  # keyed, since a model may repeat a good entry
        self._introductions: dict[Mention, tuple[str, Claim]] = {}
        self._new_items: dict[str, BookedItem | None] = {}  # by the model's refs; None if one was used for two

    def claims(self) -> dict[str, list[Claim]]:
        """By message id. A new entity has a claim of its own only if no other claim says as much."""
        found = list(self._claims.values())
        if self._introductions:
            everything = (*found, *self._introductions.values())
            used = {mention for _, claim in found for mention in mentions_in(claim)}
            used.update(m.via.of for _, claim in everything for m in mentions_in(claim) if m.via)
            tied = {_tie(claim) for _, claim in found if isinstance(claim, RelationClaim)}
            found += [
                (message_id, claim)
                for mention, (message_id, claim) in self._introductions.items()
                if (_tie(claim) not in tied if isinstance(claim, RelationClaim) else mention not in used)
            ]
        by_message: dict[str, list[Claim]] = {}
        for message_id, claim in found:
            by_message.setdefault(message_id, []).append(claim)
        return by_message

    def fact(self, entry: Fact) -> Message:
        message, quote = quoted(self._messages, entry.message, entry.quote)
        predicate = _term(entry.predicate, self._ontology.predicates)
        subject = self._subject(entry, message, predicate)
        claim = FactClaim(
            subject=subject,
            predicate=predicate,
            value=entry.value,
            quote=quote,
            confidence=self._confidence(entry, message, [subject]),
            reading=entry.reading,
            replaces=entry.replaces,
            valid_from=entry.valid_from,
            valid_until=entry.valid_until,
        )
        key = (message.id, subject, predicate, value_key(claim.value), claim.reading, claim.valid_from)
        self._claims[key] = message.id, self._checked(claim, message)
        return message

    def name(self, entry: Name) -> Message:
        message, quote = quoted(self._messages, entry.message, entry.quote)
        subject = self._subject(entry, message).model_copy(update={"aliases": (entry.name,)})
        self._claims[message.id, subject] = message.id, self._checked(NameClaim(subject=subject, quote=quote), message)
        return message

    def relation(self, entry: Relation) -> Message:
        message, quote = quoted(self._messages, entry.message, entry.quote)
        relation_type = _term(entry.type, self._ontology.relations)
        members = tuple(
            Member(
                entity=self._mention(member.entity),
                role=_term(member.role, self._roles(relation_type)),
                label=member.label,
                valid_from=member.valid_from or entry.valid_from,
                valid_until=member.valid_until or entry.valid_until,
            )
            for member in entry.members
        )
        claim = RelationClaim(
            relation_type=relation_type,
            members=members,
            quote=quote,
            confidence=self._confidence(entry, message, [member.entity for member in members]),
            reading=entry.reading,
        )
        key = (message.id, relation_type, frozenset((m.entity, m.role) for m in members), claim.reading)
        self._claims[key] = message.id, self._checked(claim, message)
        return message

    def item(self, entry: Item) -> Message:
        message, quote = quoted(self._messages, entry.message, entry.quote)
        key = message.id, entry.model_dump_json(exclude={"message", "quote", "ref"})
        if key not in self._claims:
            try:
                self._write_item(key, entry, message, quote)
            except InvalidInput:
                if entry.ref in self._new_items and not entry.of:  # its follow-ups must not land on the first
                    self._new_items[entry.ref] = None
                raise
        if entry.ref and not entry.of:
            self._name_item(entry.ref, message, self._claims[key][1])
        return message

    def _write_item(self, key: Hashable, entry: Item, message: Message, quote: str) -> None:
        known, replaced = (self._item(ref) if ref else None for ref in (entry.of, entry.replaces))
        if entry.ends and not known:
            raise InvalidInput("ends needs of, the id of the item that ends")
        named = entry.predicate or (replaced.predicate if replaced else "")
        predicate = known.predicate if known else _term(named, self._ontology.predicates)
        kinds = found.properties if (found := self._ontology.predicates.get(predicate)) else {}
        given = entry.properties.items()
        parties = {name: self._party(str(value)) for name, value in given if kinds.get(name) == "entity"}
        properties = {name: value for name, value in given if name not in parties}
        subject = known.subject if known else self._subject(entry, message, predicate)
        confidence = self._confidence(entry, message, [subject])
        self._check_forward([subject, *([replaced.subject] if replaced else [])], message)
        if known:
            claim = self._book.follow_up(
                message,
                known,
                quote,
                confidence,
                status=entry.status,
                date=entry.date,
                text=entry.text,
                properties=properties,
                parties=parties,
                ends=entry.ends,
            )
        else:
            opening = ItemClaim(
                subject=subject,
                predicate=predicate,
                text=entry.text,
                quote=quote,
                confidence=confidence,
                status=entry.status,
                date=entry.date,
                properties=properties,
                parties=parties,
            )
            claim = self._book.open(message, opening)
        self._claims[key] = message.id, claim
        if replaced and not self._is_on(claim, message, replaced):
            ending = self._book.follow_up(message, replaced, quote, confidence, ends="replaced")
            self._claims[message.id, replaced.item_id] = message.id, ending

    def _item(self, ref: str) -> BookedItem:
        if item := self._new_items.get(ref, self._refs.items.get(ref)):
            return item
        raise InvalidInput(f"no single item is {ref[:40]!r}; give a listed id, or the ref of an item recorded before")

    def _name_item(self, ref: str, message: Message, claim: Claim) -> None:
        item = next((item for item in self._book.items() if self._is_on(claim, message, item)), None)
        taken = self._new_items.get(ref, self._refs.items.get(ref, item))
        self._new_items[ref] = item if taken and item and taken.item_id == item.item_id else None

    def _is_on(self, claim: Claim, message: Message, item: BookedItem) -> bool:
        assert isinstance(claim, ItemClaim)
        group = item_group_of(self._window.space, entry_of(self._window, message, claim))
        return (item.opened_in, item.predicate, item.ordinal) == (group, claim.predicate, claim.ordinal)

    def new_entity(self, entry: NewEntity) -> Message | None:
        ref = entry.ref or entry.name
        if not ref:
            raise InvalidInput("ref is missing; pick one, like n1")
        anchors = [self._refs[self._refs.resolve(given)] for given in entry.candidates or ()]
        via = self._via(entry)
        mention = Mention(
            name=entry.name,
            kind=_term(entry.kind, self._ontology.kinds),
            via=via,
            unclear=bool(anchors) or not (entry.name or via),
            candidates=tuple(anchor.mention for anchor in anchors),
        )
        validated(NameClaim(subject=mention), self._ontology)
        if entry.related_to:
            anchors.append(self._refs[self._refs.resolve(entry.related_to)])
        anchor_ids = tuple(key for anchor in anchors for key in (*anchor.entity_ids, *anchor.anchor_ids))
        # Introduced before its quote is checked, so that facts with good quotes of their own don't fail too.
        names = (entry.name,) if entry.name else ()
        self._refs.introduce(ref, Referent(mention=mention, names=names, anchor_ids=anchor_ids))
        if not entry.quote:
            return None
        try:
            message, quote = quoted(self._messages, entry.message, entry.quote)
            claim = self._checked(self._introduction(mention, message, quote), message)
        except InvalidInput as error:
            raise BadQuote(str(error)) from None
        if not mention.unclear:  # alone, it would only ask a reviewer who nobody is
            self._introductions[mention] = message.id, claim
        return message

    def _introduction(self, mention: Mention, message: Message, quote: str) -> Claim:
        """The relation that "my wife Ann" asserts, where the role of "my" follows from hers."""
        via = mention.via
        if not (via and via.relation_type and via.role):
            return NameClaim(subject=mention, quote=quote)
        relation = self._ontology.relations[via.relation_type]
        others = [role for role in relation.roles if role != via.role] or [via.role]
        if relation.min_members > 2 or len(others) > 1 or (len(relation.roles) > 1 and relation.max_members > 2):
            return NameClaim(subject=mention, quote=quote)
        members = Member(entity=via.of, role=others[0]), Member(entity=mention, role=via.role, label=via.label)
        confidence = OWN_WORD if self._is_author(via.of, message) else HEARSAY
        return RelationClaim(relation_type=via.relation_type, members=members, quote=quote, confidence=confidence)

    def _via(self, entry: NewEntity) -> Via | None:
        label = entry.mentioned_as or entry.role
        if not entry.related_to or (entry.name and not label):
            return None
        if not label:
            raise InvalidInput("related_to needs mentioned_as, like wife or cousin")
        of = self._mention(entry.related_to)
        relation_type = _term(entry.relation_type or "", self._ontology.relations)
        if not (roles := self._roles(relation_type)):  # a dentist, say: the label alone tells who is meant
            return Via(of=of, label=label)
        role = _term(entry.role, roles) if entry.role else roles[0] if len(roles) == 1 else None
        if role not in roles:
            raise InvalidInput(f"role must be one of {', '.join(roles)}")
        return Via(of=of, label=label, relation_type=relation_type, role=role)

    def _roles(self, relation_type: str) -> tuple[str, ...]:
        known = self._ontology.relations.get(relation_type)
        return known.roles if known else ()

    def _mention(self, given: str) -> Mention:
        return self._refs[self._refs.resolve(given)].mention

    def _party(self, given: str) -> Mention:
        try:
            return self._mention(given)
        except InvalidInput as error:
            raise InvalidInput(f"the property's value {given[:40]!r}: {error}") from None

    def _author(self, message: Message) -> str:
        return self._refs.of_named(message.forwarded_from or message.sender)

    def _subject(self, entry: Quoted, message: Message, name: str = "") -> Mention:
        ref = self._refs.resolve(entry.who) if entry.who else self._author(message)
        predicate, entity_id = self._ontology.predicates.get(name), self._refs[ref].mention.entity_id
        if predicate and predicate.subject_kind and entity_id:  # a relation's member is listed without its kind
            for profile in self._memory.visible.profiles([entity_id]).values():
                self._refs.identify(ref, profile)
        return self._refs[ref].mention

    def _is_author(self, mention: Mention, message: Message) -> bool:
        author = self._author(message)
        return mention == self._refs[author].mention or self._refs.of_mention(mention) == author

    def _confidence(self, entry: Quoted, message: Message, about: Iterable[Mention]) -> float:
        if entry.guess:
            return GUESS
        return OWN_WORD if any(self._is_author(mention, message) for mention in about) else HEARSAY

    def _checked(self, claim: Claim, message: Message) -> Claim:
        claim = checked(claim, message, self._ontology)
        self._check_forward(mentions_in(claim), message)
        return claim

    def _check_forward(self, named: Iterable[Mention], message: Message) -> None:
        if message.forwarded_from and (author := self._author(message)) != self._refs.of_named(message.sender):
            others = [
                mention for one in named for mention in _with_anchors(one) if not self._is_author(mention, message)
            ]
            if any(self._may_be_sender(mention, message) for mention in others):
                raise InvalidInput(f"a forward is no evidence about its sender; its author is {author}")

    def _may_be_sender(self, mention: Mention, message: Message) -> bool:
        sender = self._refs[self._refs.of_named(message.sender)]
        if ref := self._refs.of_mention(mention):
            return not set(sender.entity_ids).isdisjoint(self._refs[ref].entity_ids)
        # Fusion would take a bare name for the person in the chat who has it.
        return not mention.via and value_key(mention.name or "") in map(value_key, sender.names)


def _tie(claim: RelationClaim) -> Hashable:
    return claim.relation_type, frozenset(member.entity for member in claim.members)


def mentions_in(claim: Claim) -> Iterator[Mention]:
    """Those whom a claim names, and those on whom they hang."""
    named = [member.entity for member in claim.members] if isinstance(claim, RelationClaim) else [claim.subject]
    for mention in (*named, *(claim.parties.values() if isinstance(claim, ItemClaim) else ())):
        yield from _with_anchors(mention)


def _with_anchors(mention: Mention) -> Iterator[Mention]:
    yield mention
    if mention.via:
        yield from _with_anchors(mention.via.of)


def _term(given: str, known: Iterable[str]) -> str:
    """The ontology's spelling of a term. An unknown one is left for validation to explain."""
    if given in known:
        return given
    return next((term for term in known if term.casefold() == given.casefold()), given)
