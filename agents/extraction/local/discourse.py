"""Turns the statements of a scene's last message into claims about mentions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from retold.agents.extraction.local.cast import Cast, Spot, organization, related
from retold.agents.extraction.local.clause import GUESSED, LIKELY, SURE
from retold.agents.extraction.local.replies import Replies
from retold.agents.extraction.local.scene import Scene
from retold.agents.extraction.local.statements import (
    Appearance,
    Fact,
    Kin,
    Name,
    Naming,
    Party,
    Referent,
    Relative,
    Response,
    Said,
    Stance,
    Statement,
    Team,
    Tie,
)
from retold.agents.names import gender_of_name
from retold.schemas.claims import Claim, FactClaim, Member, Mention, NameClaim, Reading, RelationClaim
from retold.schemas.ontology import Ontology

_HEARSAY = 0.8
_QUOTED = 80  # characters of a message that is evidence only by being an answer


class Discourse:
    def __init__(self, scene: Scene, ontology: Ontology) -> None:
        self._scene, self._ontology = scene, ontology
        self._line = len(scene.lines) - 1
        self._message = scene.lines[-1].message
        self._cast = Cast(scene)
        self._replies = Replies(scene, self._cast)

    def claims(self) -> list[Claim]:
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
            case Tie():
                yield from self._tie(statement)
            case Naming():
                yield from self._naming(statement)
            case Appearance(who=Relative() as who, real=True):
                relation = self._ontology.relations.get(who.kin.relation or "")
                definite = relation and relation.definite and who.of is not Party.ADDRESSEE
                # "A friend" or "your mum", of whom nothing is said, would only be a nameless entity.
                yield from self._introduction(who if who.name or definite else who.of, statement)

    def _answered(self) -> Iterator[Claim]:
        """Whoever answers "hi Dad" is the father, if the greeting itself could not say whom it was for."""
        at = self._scene.answered(self._line)
        if at is None or not self._cast.is_for(at, self._message.sender):
            return
        me = self._message.sender.mention()
        refused = any(isinstance(s, Response) and s.stance is Stance.NO for s in self._replies.statements(self._line))
        for tie in self._scene.lines[at].reader.utterance.statements if not refused else ():
            if not isinstance(tie, Tie) or tie.asked or tie.reading is not Reading.PLAIN:
                continue
            if {tie.holder, tie.other} != {Party.SPEAKER, Party.ADDRESSEE} or self._was_sure(at, tie):
                continue
            holder, other = (self._cast.resolve(who, Spot(at, tie.start, me)) for who in (tie.holder, tie.other))
            if holder and other and _may_be(holder, tie.kin):
                yield from self._relation(replace(tie, confidence=GUESSED, start=0, end=_QUOTED), holder, other)

    def _was_sure(self, line: int, tie: Tie) -> bool:
        """Whether that line made the claim itself. Only those who had written by then could be its "you"."""
        lines = self._scene.lines
        spoke = any(each.message.sender.id == self._message.sender.id for each in lines[:line])
        you = self._cast.resolve(Party.ADDRESSEE, Spot(line, tie.start))
        return bool(you and you.id and (spoke or you.id != self._message.sender.id))

    def _recognised(self) -> Iterator[Claim]:
        """A nameless sender turns out to be the one who was just called or introduced."""
        if not (voice := self._cast.voices.first_heard(self._line)):
            return
        me, said = voice.sender.mention(), Said(start=0, end=_QUOTED)
        if voice.name:
            yield NameClaim(subject=me.model_copy(update={"aliases": (voice.name,)}), quote=self._quote(said))
        for s in self._scene.lines[voice.source].reader.utterance.statements:
            if isinstance(s, Appearance) and isinstance(s.who, Relative) and s.who == voice.who:
                kin, of = s.who.kin, s.who.of
            elif isinstance(s, Tie) and not s.asked and s.reading is Reading.PLAIN and s.holder == voice.who:
                kin, of = s.kin, s.other
            else:
                continue
            other = self._cast.resolve(of, Spot(voice.source, s.start))
            if other and other != me and not (other.unclear or kin.former):
                yield from self._relation(Tie(me, kin, other, GUESSED, start=0, end=_QUOTED), me, other)

    def _resolve(self, who: Referent, said: Said) -> Mention | None:
        return self._cast.resolve(who, Spot(self._line, said.start))

    def _quote(self, said: Said) -> str:
        return self._message.text[said.start : said.end]

    def _fact(self, fact: Fact) -> Iterator[Claim]:
        subject = self._resolve(fact.subject, fact)
        if not subject or fact.predicate not in self._ontology.predicates:
            return
        unsure = subject.unclear or (fact.subject is Party.ADDRESSEE and not self._cast.surely_addressed(self._line))
        if unsure and (fact.confidence <= GUESSED or fact.reading is Reading.DENIED):
            return  # not worth a person's review
        yield from self._introduction(fact.subject, fact)
        own = subject == self._message.sender.mention()
        yield FactClaim(
            subject=subject,
            predicate=fact.predicate,
            value=fact.value or "",
            quote=self._quote(fact),
            confidence=fact.confidence if own else min(fact.confidence, _HEARSAY),
            reading=fact.reading,
            replaces=fact.replaces,
            valid_from=fact.valid_from,
            valid_until=fact.valid_until,
        )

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
            tie = Tie(mention, who.kin, of, SURE, reading, start=said.start, end=said.end)
            yield from self._relation(tie, mention, of)
        elif mention.name:
            yield NameClaim(subject=mention, quote=self._quote(said))

    def _tie(self, tie: Tie) -> Iterator[Claim]:
        holder, other = self._resolve(tie.holder, tie), self._resolve(tie.other, tie)
        if other and not holder and tie.holder is Party.COMPANION and tie.kin.relation == "marriage":
            holder = related(other, tie.kin)
        elif other and not holder and tie.holder is Party.COMPANION and tie.kin.role in ("friend", "acquaintance"):
            holder = self._cast.other_friend(Spot(self._line, tie.start))
        if not holder or not other or holder == other or (holder.unclear and other.unclear):
            return
        if holder.unclear or other.unclear:
            if tie.confidence > LIKELY and tie.reading is not Reading.DENIED:  # a hint is not worth a person's review
                yield from self._relation(tie, holder, other)
            return
        if holder.id and tie.holder is Party.ADDRESSEE and not _may_be(holder, tie.kin):
            return
        yield from self._introduction(tie.holder, tie)
        yield from self._introduction(tie.other, tie)
        if isinstance(tie.holder, Name):
            other = self._cast.participant(tie.other.name) or other if isinstance(tie.other, Name) else other
            holder = self._introduced(tie.holder, other, tie.kin, tie) or holder
        elif isinstance(tie.other, Name) and (kin := self._counterpart(tie.kin)):
            other = self._introduced(tie.other, holder, kin, tie) or other
        if tie.kin.relation in self._ontology.relations:
            yield from self._relation(tie, holder, other)
        elif holder.via and tie.reading is Reading.PLAIN:
            yield NameClaim(subject=holder, quote=self._quote(tie))

    def _introduced(self, name: Name, of: Mention, kin: Kin, tie: Tie) -> Mention | None:
        """A name that is new here belongs to this relative, and not to any namesake."""
        if firm := organization(kin, name):
            return firm
        if known := self._cast.participant(name.name):
            return known if known != of else None
        if tie.reading is not Reading.PLAIN or not of.id or self._cast.spoken_of_before(name.name, self._line):
            return None
        return related(of, kin, name)

    def _counterpart(self, kin: Kin) -> Kin | None:
        if not (relation := self._ontology.relations.get(kin.relation or "")):
            return None
        return Kin(None, kin.relation, next((role for role in relation.roles if role != kin.role), kin.role))

    def _relation(self, tie: Tie, holder: Mention, other: Mention) -> Iterator[RelationClaim]:
        counterpart = self._counterpart(tie.kin)
        if not (counterpart and counterpart.role and tie.kin.relation and tie.kin.role):
            return
        if tie.reading is Reading.DENIED and not (holder.name and other.name):
            return
        since, until = (None, tie.date) if tie.reading is Reading.ENDED else (tie.date, None)
        yield RelationClaim(
            relation_type=tie.kin.relation,
            members=(
                Member(entity=other, role=counterpart.role, valid_from=since, valid_until=until),
                Member(entity=holder, role=tie.kin.role, label=tie.kin.label, valid_from=since, valid_until=until),
            ),
            quote=self._quote(tie),
            confidence=tie.confidence,
            reading=tie.reading,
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
            self._cast.resolve(statement.lead, Spot(at, statement.start))
            for at in list(self._scene.context(self._line))[:2]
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
