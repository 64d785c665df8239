"""Turns the statements of a history's last message into claims about mentions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from retold.agents.extraction.local.clause import GUESSED, LIKELY, SURE
from retold.agents.extraction.local.history import History
from retold.agents.extraction.local.own_words import carried_over
from retold.agents.extraction.local.replies import Replies
from retold.agents.extraction.local.resolver import MentionResolver, Position, organization, related
from retold.agents.extraction.local.statements import (
    Appearance,
    Fact,
    Kin,
    Kinship,
    Name,
    Naming,
    Note,
    Party,
    Referent,
    Relative,
    Response,
    Said,
    Stance,
    Statement,
    Team,
)
from retold.agents.names import gender_of_name
from retold.agents.values import words
from retold.schemas.claims import Claim, FactClaim, Member, Mention, NameClaim, Reading, RelationClaim
from retold.schemas.ontology import Ontology

_HEARSAY = 0.8
_QUOTED = 80  # characters of a message that is evidence only by being an answer


class ClaimBuilder:
    def __init__(self, history: History, ontology: Ontology) -> None:
        self._history, self._ontology = history, ontology
        self._line = len(history.lines) - 1
        self._message = history.lines[-1].message
        self._resolver = MentionResolver(history)
        self._replies = Replies(history, self._resolver)
        self.notes = self._replies.notes

    def claims(self) -> list[Claim]:
        earlier = [line.message for line in self._history.lines[self._history.first_in_order : -1]]
        if carried_over(self._message, earlier):
            return []
        statements = [s for s in self._replies.statements(self._line) if not s.asked]
        claims = [claim for statement in statements for claim in self._claims(statement)]
        claims += self._answered()
        claims += self._recognised()
        claims += self._team([s for s in statements if isinstance(s, Team)])
        return _distinct(claims)

    def _claims(self, statement: Statement) -> Iterator[Claim]:
        match statement:
            case Fact():
                yield from self._fact(statement)
            case Kinship():
                yield from self._kinship(statement)
            case Naming():
                yield from self._naming(statement)
            case Appearance(who=Relative() as who, real=True):
                relation = self._ontology.relations.get(who.kin.relation or "")
                definite = relation and relation.definite and who.of is not Party.ADDRESSEE
                # "A friend" or "your mum", of whom nothing is said, would only be a nameless entity.
                yield from self._introduction(who if who.name or definite else who.of, statement)

    def _answered(self) -> Iterator[Claim]:
        """Whoever answers "hi Dad" is the father, if the greeting itself could not say whom it was for."""
        at = self._history.answered(self._line)
        if at is None or not self._resolver.is_for(at, self._message.sender):
            return
        me = self._message.sender.mention()
        refused = any(isinstance(s, Response) and s.stance is Stance.NO for s in self._replies.statements(self._line))
        for kinship in self._history.lines[at].reader.utterance.statements if not refused else ():
            if not isinstance(kinship, Kinship) or kinship.asked or kinship.reading is not Reading.PLAIN:
                continue
            if {kinship.holder, kinship.other} != {Party.SPEAKER, Party.ADDRESSEE} or self._was_sure(at, kinship):
                continue
            holder, other = (
                self._resolver.resolve(who, Position(at, kinship.start, me)) for who in (kinship.holder, kinship.other)
            )
            if holder and other and _may_be(holder, kinship.kin):
                yield from self._relation(replace(kinship, confidence=GUESSED, start=0, end=_QUOTED), holder, other)

    def _was_sure(self, line: int, kinship: Kinship) -> bool:
        """Whether that line made the claim itself. Only those who had written by then could be its "you"."""
        lines = self._history.lines
        spoke = any(earlier.message.sender.id == self._message.sender.id for earlier in lines[:line])
        you = self._resolver.resolve(Party.ADDRESSEE, Position(line, kinship.start))
        return bool(you and you.id and (spoke or you.id != self._message.sender.id))

    def _recognised(self) -> Iterator[Claim]:
        """A nameless sender turns out to be the one who was just called or introduced."""
        if not (speaker := self._resolver.speakers.identified_at(self._line)):
            return
        me, said = speaker.sender.mention(), Said(start=0, end=_QUOTED)
        if speaker.name:
            yield NameClaim(subject=me.model_copy(update={"aliases": (speaker.name,)}), quote=self._quote(said))
        for s in self._history.lines[speaker.source].reader.utterance.statements:
            if isinstance(s, Appearance) and isinstance(s.who, Relative) and s.who == speaker.who:
                kin, of = s.who.kin, s.who.of
            elif isinstance(s, Kinship) and not s.asked and s.reading is Reading.PLAIN and s.holder == speaker.who:
                kin, of = s.kin, s.other
            else:
                continue
            other = self._resolver.resolve(of, Position(speaker.source, s.start))
            if other and other != me and not (other.unclear or kin.former):
                yield from self._relation(Kinship(me, kin, other, GUESSED, start=0, end=_QUOTED), me, other)

    def _resolve(self, who: Referent, said: Said) -> Mention | None:
        mention = self._resolver.resolve(who, Position(self._line, said.start))
        if not mention and who is not Party.COMPANION:
            named = who.of if isinstance(who, Relative) else who
            stranger = isinstance(named, Name) and f"{named.name} seems to be a public figure or a character"
            self._drop(said, stranger or "nobody is known whom it could be about")
        return mention

    def _drop(self, said: Said, reason: str) -> None:
        self.notes.append(Note(said.start, said.end, said.rule, reason))

    def _quote(self, said: Said) -> str:
        return self._message.text[said.start : said.end]

    def _fact(self, fact: Fact) -> Iterator[Claim]:
        subject = self._resolve(fact.subject, fact)
        if not subject:
            return
        if not (predicate := self._ontology.fact_predicates.get(fact.predicate)):
            self._drop(fact, f"the ontology has no fact called {fact.predicate}")
            return
        unsure = subject.unclear or (
            fact.subject is Party.ADDRESSEE and not self._resolver.surely_addressed(self._line)
        )
        if unsure and (fact.confidence <= GUESSED or fact.reading is Reading.DENIED):
            self._drop(fact, "its subject is unclear, and it is not worth a person's review")
            return
        if fact.predicate == "position" and fact.confidence == SURE and self._is_of_listener(subject):
            self._drop(fact, "it is a compliment: nobody tells a person what their own relative does")
            return
        chosen = [choice for choice in predicate.values if words(choice) <= words(fact.value or "")]
        yield from self._introduction(fact.subject, fact)
        own = subject == self._message.sender.mention()
        yield FactClaim(
            subject=subject,
            predicate=fact.predicate,
            value=max(chosen, key=len, default=fact.value or ""),  # "the Pro plan" is Pro
            quote=self._quote(fact),
            confidence=fact.confidence if own else min(fact.confidence, _HEARSAY),
            reading=fact.reading,
            replaces=fact.replaces,
            valid_from=fact.valid_from,
            valid_until=fact.valid_until,
        )

    def _is_of_listener(self, subject: Mention) -> bool:
        return bool(subject.via and subject.via.of.id and subject.via.of != self._resolver.speaker(self._line))

    def _introduction(self, who: Referent, said: Said) -> Iterator[Claim]:
        """The relations that "my sister's husband Tom" takes for granted."""
        if not isinstance(who, Relative):
            return
        mention, of = self._resolve(who, said), self._resolve(who.of, said)
        if not mention or not of:
            return
        yield from self._introduction(who.of, said)
        if who.kin.relation in self._ontology.relations and (who.name or not who.kin.former):
            reading = Reading.ENDED if who.kin.former else Reading.PLAIN
            kinship = Kinship(mention, who.kin, of, SURE, reading, start=said.start, end=said.end)
            yield from self._relation(kinship, mention, of)
        elif mention.name:
            yield NameClaim(subject=mention, quote=self._quote(said))

    def _kinship(self, kinship: Kinship) -> Iterator[Claim]:
        holder, other = self._resolve(kinship.holder, kinship), self._resolve(kinship.other, kinship)
        if other and not holder and kinship.holder is Party.COMPANION and kinship.kin.relation == "marriage":
            holder = related(other, kinship.kin)
        elif (
            other
            and not holder
            and kinship.holder is Party.COMPANION
            and kinship.kin.role in ("friend", "acquaintance")
        ):
            holder = self._resolver.other_friend(Position(self._line, kinship.start))
        if not holder or not other or holder == other or (holder.unclear and other.unclear):
            return
        if holder.unclear or other.unclear:
            if (
                kinship.confidence > LIKELY and kinship.reading is not Reading.DENIED
            ):  # a hint is not worth a person's review
                yield from self._relation(kinship, holder, other)
            return
        if holder.id and kinship.holder is Party.ADDRESSEE and not _may_be(holder, kinship.kin):
            return
        yield from self._introduction(kinship.holder, kinship)
        yield from self._introduction(kinship.other, kinship)
        if isinstance(kinship.holder, Name):
            other = (
                self._resolver.participant(kinship.other.name) or other if isinstance(kinship.other, Name) else other
            )
            holder = self._introduced(kinship.holder, other, kinship.kin, kinship) or holder
        elif isinstance(kinship.other, Name) and (kin := self._counterpart(kinship.kin)):
            other = self._introduced(kinship.other, holder, kin, kinship) or other
        if kinship.kin.relation in self._ontology.relations:
            yield from self._relation(kinship, holder, other)
        elif holder.via and kinship.reading is Reading.PLAIN:
            yield NameClaim(subject=holder, quote=self._quote(kinship))

    def _introduced(self, name: Name, of: Mention, kin: Kin, kinship: Kinship) -> Mention | None:
        """A name that is new here belongs to this relative, and not to any namesake."""
        if firm := organization(kin, name):
            return firm
        if known := self._resolver.participant(name.name):
            return known if known != of else None
        if kinship.reading is not Reading.PLAIN or not of.id or self._resolver.spoken_of_before(name.name, self._line):
            return None
        return related(of, kin, name)

    def _counterpart(self, kin: Kin) -> Kin | None:
        if not (relation := self._ontology.relations.get(kin.relation or "")):
            return None
        return Kin(None, kin.relation, next((role for role in relation.roles if role != kin.role), kin.role))

    def _relation(self, kinship: Kinship, holder: Mention, other: Mention) -> Iterator[RelationClaim]:
        counterpart = self._counterpart(kinship.kin)
        if not (counterpart and counterpart.role and kinship.kin.relation and kinship.kin.role):
            return
        if kinship.reading is Reading.DENIED and not (holder.name and other.name):
            return
        since, until = (None, kinship.date) if kinship.reading is Reading.ENDED else (kinship.date, None)
        yield RelationClaim(
            relation_type=kinship.kin.relation,
            members=(
                Member(entity=other, role=counterpart.role, valid_from=since, valid_until=until),
                Member(
                    entity=holder, role=kinship.kin.role, label=kinship.kin.label, valid_from=since, valid_until=until
                ),
            ),
            quote=self._quote(kinship),
            confidence=kinship.confidence,
            reading=kinship.reading,
        )

    def _naming(self, naming: Naming) -> Iterator[Claim]:
        mention, name = self._resolve(naming.who, naming), naming.name.name
        if not mention or mention.unclear:
            return
        if (via := mention.via) and not mention.name:
            kin = Kin(via.label, via.relation_type, via.role, mention.gender)
            yield from self._introduction(Relative(via.of, kin, naming.name), naming)
        elif mention.name and name.lower() not in (mention.name.lower(), *mention.name.lower().split()):
            yield NameClaim(subject=mention.model_copy(update={"aliases": (name,)}), quote=self._quote(naming))

    def _team(self, parts: list[Team]) -> Iterator[RelationClaim]:
        """One team from "I lead it, and the team is Jun and Pablo"."""
        if not any(part.members for part in parts):
            return
        leads = [self._resolve(part.lead, part) for part in parts if part.lead] or self._lead_named_before()
        members = [Member(entity=lead, role="lead") for lead in leads[:1] if lead and not lead.unclear]
        today = self._message.sent_at.date().isoformat()
        for part in parts:
            until = today if part.reading is Reading.ENDED else None
            for who in part.members if part.reading is not Reading.DENIED else ():
                mention = self._resolve(who, part)
                doubtful = mention and mention.unclear and any(m.entity.unclear for m in members)  # a review asks one
                if mention and not doubtful and not any(m.entity == mention for m in members):
                    leaves = until if who is not Party.SPEAKER or len(part.members) == 1 else None
                    members.append(Member(entity=mention, role="member", valid_until=leaves))
        if len(members) > 1:
            quote = self._quote(replace(parts[0], end=parts[-1].end))
            yield RelationClaim(relation_type="team", members=tuple(members), quote=quote, confidence=SURE)

    def _lead_named_before(self) -> list[Mention | None]:
        return [
            self._resolver.resolve(statement.lead, Position(at, statement.start))
            for at in list(self._history.context(self._line))[:2]
            for statement in self._replies.statements(at)
            if isinstance(statement, Team) and statement.lead and not statement.asked
        ]


def _may_be(mention: Mention, kin: Kin) -> bool:
    """Nobody called Peter is the "Mum" of a greeting."""
    return kin.gender is None or gender_of_name(mention.name or "") in (None, kin.gender)


def _distinct(claims: Iterable[Claim]) -> list[Claim]:
    """Each claim once, and no nameless wife beside the same wife with her name."""
    by_content: dict[str, Claim] = {}
    for claim in claims:
        by_content.setdefault(claim.model_dump_json(exclude={"quote", "confidence"}), claim)
    relatives = [c.members[-1].entity for c in by_content.values() if isinstance(c, RelationClaim)]
    named = {mention.via for mention in relatives if mention.name and mention.via}

    def superfluous(claim: Claim) -> bool:
        if isinstance(claim, RelationClaim):
            last = claim.members[-1].entity
            return not last.name and last.via in named and claim.reading is Reading.PLAIN
        return False

    return [claim for claim in by_content.values() if not superfluous(claim)]
