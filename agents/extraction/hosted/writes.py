"""Turns the model's writes into checked claims."""

from collections.abc import Hashable, Iterable, Iterator

from retold.agents.extraction.checks import checked, find_quote
from retold.agents.extraction.hosted.arguments import CreateFact, CreatePendingEntity, CreateRelation
from retold.agents.extraction.hosted.prompt import message_refs
from retold.agents.extraction.hosted.refs import Referent, Refs
from retold.agents.extraction.window import Message, Window
from retold.agents.validation import validated
from retold.agents.values import value_key
from retold.schemas.claims import Claim, FactClaim, Member, Mention, NameClaim, RelationClaim, Via
from retold.schemas.errors import InvalidInput


class BadQuote(InvalidInput):
    """Of a new entity that was introduced all the same."""


class Writes:
    """Each write returns the message that it quotes, or raises `InvalidInput` with what to mend."""

    def __init__(self, window: Window, refs: Refs) -> None:
        self._ontology, self._refs = window.ontology, refs
        self._messages = message_refs(window)
        self._claims: dict[Hashable, tuple[str, Claim]] = {}  # keyed, since a model may repeat a good call
        self._introductions: dict[Mention, tuple[str, Claim]] = {}

    def claims(self) -> dict[str, list[Claim]]:
        """By message id. A new entity has a claim of its own only if no other claim names it."""
        found = list(self._claims.values())
        if self._introductions:
            everything = (*found, *self._introductions.values())
            used = {mention for _, claim in found for mention in _mentions(claim)}
            used.update(m.via.of for _, claim in everything for m in _mentions(claim) if m.via)
            found += [entry for mention, entry in self._introductions.items() if mention not in used]
        by_message: dict[str, list[Claim]] = {}
        for message_id, claim in found:
            by_message.setdefault(message_id, []).append(claim)
        return by_message

    def fact(self, call: CreateFact) -> Message:
        message = self._source(call.message, call.quote)
        claim = FactClaim(
            subject=self._mention(call.entity),
            predicate=_term(call.predicate, self._ontology.predicates),
            value=call.value,
            quote=call.quote,
            confidence=call.confidence,
            reading=call.reading,
            replaces=call.replaces,
            valid_from=call.valid_from,
            valid_until=call.valid_until,
        )
        key = (message.id, claim.subject, claim.predicate, value_key(claim.value), claim.reading, claim.valid_from)
        self._claims[key] = message.id, self._checked(claim, message)
        return message

    def relation(self, call: CreateRelation) -> Message:
        message = self._source(call.message, call.quote)
        relation_type = _term(call.relation_type, self._ontology.relations)
        members = tuple(
            Member(
                entity=self._mention(member.entity),
                role=_term(member.role, self._roles(relation_type)),
                label=member.label,
                valid_from=member.valid_from or call.valid_from,
                valid_until=member.valid_until or call.valid_until,
            )
            for member in call.members
        )
        claim = RelationClaim(
            relation_type=relation_type,
            members=members,
            quote=call.quote,
            confidence=call.confidence,
            reading=call.reading,
        )
        key = (message.id, relation_type, frozenset((m.entity, m.role) for m in members), claim.reading)
        self._claims[key] = message.id, self._checked(claim, message)
        return message

    def pending_entity(self, call: CreatePendingEntity) -> Message | None:
        ref = call.ref or call.name
        if not ref:
            raise InvalidInput("ref is missing; pick one, like n1")
        anchors = [self._refs[self._refs.resolve(given)] for given in call.candidates or ()]
        via = self._via(call)
        mention = Mention(
            name=call.name,
            kind=_term(call.kind, self._ontology.kinds),
            via=via,
            unclear=bool(anchors) or not (call.name or via),
            candidates=tuple(anchor.mention for anchor in anchors),
        )
        claim = validated(NameClaim(subject=mention, quote=call.quote), self._ontology)
        if call.related_to:
            anchors.append(self._refs[self._refs.resolve(call.related_to)])
        anchor_ids = tuple(key for anchor in anchors for key in (*anchor.entity_ids, *anchor.anchor_ids))
        # Introduced before its quote is checked, so that facts with good quotes of their own don't fail too.
        names = (call.name,) if call.name else ()
        self._refs.introduce(ref, Referent(mention=mention, names=names, anchor_ids=anchor_ids))
        if not call.quote:
            return None
        try:
            message = self._source(call.message, call.quote)
            claim = self._checked(claim, message)
        except InvalidInput as error:
            raise BadQuote(str(error)) from None
        if not mention.unclear:  # alone, it would only ask a reviewer who nobody is
            self._introductions[mention] = message.id, claim
        return message

    def _via(self, call: CreatePendingEntity) -> Via | None:
        label = call.mentioned_as or call.role
        if not call.related_to or (call.name and not label):
            return None
        if not label:
            raise InvalidInput("related_to needs mentioned_as, like wife or cousin")
        of = self._mention(call.related_to)
        relation_type = _term(call.relation_type or "", self._ontology.relations)
        if not (roles := self._roles(relation_type)):  # a cousin, say: the label alone tells who is meant
            return Via(of=of, label=label)
        role = _term(call.role, roles) if call.role else roles[0] if len(roles) == 1 else None
        if role not in roles:
            raise InvalidInput(f"role must be one of {', '.join(roles)}")
        return Via(of=of, label=label, relation_type=relation_type, role=role)

    def _roles(self, relation_type: str) -> tuple[str, ...]:
        known = self._ontology.relations.get(relation_type)
        return known.roles if known else ()

    def _mention(self, given: str) -> Mention:
        return self._refs[self._refs.resolve(given)].mention

    def _source(self, ref: str, quote: str) -> Message:
        """The message named, if it holds the quote; else the only one that does."""
        named = self._messages.get(ref) or self._messages.get(f"m{ref}")
        if named and find_quote(quote, named.text):
            return named
        holding = {key: m for key, m in self._messages.items() if quote in m.text} or {
            key: m for key, m in self._messages.items() if find_quote(quote, m.text)
        }
        holding = {key: m for key, m in holding.items() if m.sender.role == "user"} or holding
        if not holding:
            raise InvalidInput("the quote is in none of the new messages; copy one's words exactly")
        if len(holding) > 1:
            raise InvalidInput(f"the quote is in {', '.join(holding)}; say which in message")
        return next(iter(holding.values()))

    def _checked(self, claim: Claim, message: Message) -> Claim:
        claim = checked(claim, message, self._ontology)
        author = message.forwarded_from
        if author and (author_ref := self._refs.of_named(author)) != self._refs.of_named(message.sender):
            others = [mention for mention in _mentions(claim) if mention != self._refs[author_ref].mention]
            if any(self._may_be_sender(mention, message) for mention in others):
                raise InvalidInput(f"a forward is no evidence about its sender; its author is {author_ref}")
        return claim

    def _may_be_sender(self, mention: Mention, message: Message) -> bool:
        sender = self._refs[self._refs.of_named(message.sender)]
        if ref := self._refs.of_mention(mention):
            return not set(sender.entity_ids).isdisjoint(self._refs[ref].entity_ids)
        # Fusion would take a bare name for the person in the chat who has it.
        return not mention.via and value_key(mention.name or "") in map(value_key, sender.names)


def _mentions(claim: Claim) -> Iterator[Mention]:
    """Those whom a claim names, and those on whom they hang."""
    named = [member.entity for member in claim.members] if isinstance(claim, RelationClaim) else [claim.subject]
    for mention in named:
        yield mention
        while mention.via:
            mention = mention.via.of
            yield mention


def _term(given: str, known: Iterable[str]) -> str:
    """The ontology's spelling of a term. An unknown one is left for validation to explain."""
    if given in known:
        return given
    return next((term for term in known if term.casefold() == given.casefold()), given)
