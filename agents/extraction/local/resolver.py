"""Resolves "I", "you", "she" and "my wife" to mentions, from a message's history."""

from itertools import islice
from typing import NamedTuple, assert_never

from retold.agents.extraction.local.history import History
from retold.agents.extraction.local.language import fold
from retold.agents.extraction.local.speakers import SpeakerNames
from retold.agents.extraction.local.statements import (
    Appearance,
    Fact,
    Handle,
    Kin,
    Kinship,
    Name,
    Naming,
    Omitted,
    Party,
    Pronoun,
    Question,
    Referent,
    Relative,
)
from retold.agents.extraction.local.strangers import is_stranger
from retold.agents.names import gender_of_name, likeness
from retold.schemas.claims import Gender, Mention, Via
from retold.schemas.people import Sender

_PRONOUN_REACH = 6
_MAX_MENTIONS = 50
_ADJACENT = 12
_THE_USER = ("user", "пользователь")


class Position(NamedTuple):
    """A line of the history and a character in it. `you` is set once someone has taken the words to be for them."""

    line: int
    offset: int
    you: Mention | None = None


class ThirdParty(NamedTuple):
    offset: int
    mention: Mention | None  # None for an animal
    subject: bool
    gender: Gender | None = None  # of a stranger, who has no mention either


def same(one: Mention, other: Mention) -> bool:
    if one.id and other.id:
        return one.id == other.id
    if one.handle and other.handle:
        return one.handle.lower().lstrip("@") == other.handle.lower().lstrip("@")
    return one == other or bool(one.name and other.name and likeness(one.name, other.name))


def organization(kin: Kin, name: Name | None) -> Mention | None:
    """A client or a supplier without a person's name is a firm."""
    if name and not name.personal and kin.relation == "client_vendor":
        return Mention(name=name.name, kind="organization")
    return None


def related(of: Mention, kin: Kin, name: Name | None = None) -> Mention:
    """A former wife is not the one whom "my wife" means, so she is reached by her label alone."""
    if firm := organization(kin, name):
        return firm
    relation, role = (None, None) if kin.former else (kin.relation, kin.role)
    via = Via(of=of, label=kin.label or kin.role or "", relation_type=relation, role=role)
    return Mention(name=name.name if name else None, gender=kin.gender or (name.gender if name else None), via=via)


class MentionResolver:
    def __init__(self, history: History) -> None:
        self._history = history
        self.speakers = SpeakerNames(history)
        self._seen: dict[int, list[ThirdParty]] = {}

    def resolve(self, who: Referent, position: Position) -> Mention | None:
        match who:
            case Mention():
                return who
            case Party.SPEAKER:
                return self.speaker(position.line)
            case Party.ADDRESSEE:
                return position.you or self._addressee(position.line)
            case Party.COMPANION:
                return self._companion(position)
            case Party.NOBODY:
                return None
            case Name():
                return self._named(who, position)
            case Handle():
                return self._handle(who.handle, position.line)
            case Relative():
                if not (of := self.resolve(who.of, position)) or of.unclear:
                    return None
                present = self._named_speaker(who.name, position) if who.name else None
                return present if present and present != of else related(of, who.kin, self._own_name(who, position))
            case Pronoun():
                return self._antecedent(who.gender, position)
            case Omitted():
                return self._omitted(who, position)
        assert_never(who)

    def speaker(self, line: int) -> Mention | None:
        message = self._history.lines[line].message
        author = message.forwarded_from or message.sender
        return author.mention() if author.id or author.name or author.handle else None

    def participant(self, name: str) -> Mention | None:
        sender = self._history.roster.called(name) or self.speakers.called(name)
        return sender.mention() if sender else None

    def _named(self, name: Name, position: Position) -> Mention | None:
        sender = self._history.lines[position.line].message.sender
        if fold(name.name) == fold(sender.name):
            return sender.mention()
        if fold(name.name) in _THE_USER:  # as an assistant's notes call its one person
            other = self._history.roster.only_other(sender)
            return self.participant(name.name) or (None if other and other.role == "user" else sender.mention())
        if speaker := self._named_speaker(name, position):
            return speaker
        return None if is_stranger(name, self._history, position.line) else Mention(name=name.name, gender=name.gender)

    def _named_speaker(self, name: Name, position: Position) -> Mention | None:
        sender = self.speakers.called(name.name)
        return sender.mention() if sender and sender != self._history.lines[position.line].message.sender else None

    def addressed(self, line: int) -> Mention | None:
        """Whom the message itself points at: by a vocative, a lone @mention or a reply."""
        message = self._history.lines[line].message
        match self._history.lines[line].reader.utterance.vocative:
            case Handle(handle):
                return self._handle(handle, line)
            case Name(name, gender):
                other = self._history.roster.only_other(message.sender)
                if other and other.name.lower().startswith(name.lower()):
                    return other.mention()
                return self.participant(name) or Mention(name=name, gender=gender)
        if len(message.mentions) == 1:
            return message.mentions[0].mention()
        if (target := self._history.reply_target(line)) is not None:
            sender = self._history.lines[target].message.sender
            return sender.mention() if sender.id != message.sender.id else None
        return None

    def surely_addressed(self, line: int) -> bool:
        sender = self._history.lines[line].message.sender
        return bool(self.addressed(line) or self._history.roster.only_other(sender))

    def questions(self, line: int) -> list[tuple[int, Question]]:
        """The open questions that this line may answer, likeliest first."""
        history = self._history
        me = history.lines[line].message.sender
        target = history.reply_target(line)
        found: list[tuple[int, Question]] = []
        for at in islice(history.recent(line), _PRONOUN_REACH) if target is None else [target]:
            message = history.lines[at].message
            if message.sender.id == me.id:
                break
            asked = [s for s in history.lines[at].reader.utterance.statements if isinstance(s, Question)]
            if asked and not message.forwarded_from and self.is_for(at, me):
                found += [(at, question) for question in reversed(asked)]
            elif found or (history.roster.only_other(me) and "?" in message.text):
                break
        return found

    def is_for(self, line: int, sender: Sender) -> bool:
        addressed = self.addressed(line)
        return addressed is None or same(addressed, sender.mention())

    def spoken_of_before(self, name: str, line: int) -> bool:
        earlier = (seen.mention for at in self._history.context(line) for seen in self._mentions(at))
        return any(mention and mention.name == name for mention in earlier)

    def _own_name(self, who: Relative, position: Position) -> Name | None:
        """In "say hi to your wife, John", John is the one who is spoken to."""
        other = self._history.roster.only_other(self._history.lines[position.line].message.sender)
        if who.name and who.name.gender and who.kin.gender not in (None, who.name.gender):
            return None if self.participant(who.name.name) else who.name
        named = who.name and other and other.mention() == self.participant(who.name.name)
        return None if named and who.kin.gender is None else who.name

    def _handle(self, handle: str, line: int) -> Mention:
        if known := self.participant(f"@{handle}"):
            return known
        mentions = self._history.lines[line].message.mentions
        for named in mentions:
            if same(named.mention(), Mention(handle=handle, name=handle)) or (len(mentions) == 1 and not named.handle):
                return named.mention()
        return self.participant(handle) or Mention(handle=handle)

    def _addressee(self, line: int) -> Mention | None:
        history = self._history
        me = history.lines[line].message.sender
        if history.lines[line].message.forwarded_from:
            return None
        if found := self.addressed(line):
            return found if found.kind != "agent" else None
        if other := history.roster.only_other(me):
            return other.mention() if other.role == "user" else None
        turns = [(at, history.lines[at].message.sender) for at in history.recent(line)]
        if turns and turns[0][1].id == me.id and (found := self.addressed(turns[0][0])):
            return found
        speakers = list({sender.id: sender for _, sender in turns[:3]}.values())
        if len(speakers) > 1 and speakers[1].id == me.id and speakers[0].role == "user":
            return speakers[0].mention()  # these two are talking to each other
        others = {s.id: s.mention() for _, s in turns if s.id != me.id and s.role == "user"}
        return _one_of(list(others.values())[:4]) if len(others) > 1 else None

    def _omitted(self, who: Omitted, position: Position) -> Mention | None:
        me = self.speaker(position.line)
        if me is None or self._history.lines[position.line].message.forwarded_from:
            return me
        if who.gender and gender_of_name(me.name or "") not in (None, who.gender):
            return self._antecedent(who.gender, position)
        for at, question in self.questions(position.line)[:1]:
            if question.subject not in (Party.ADDRESSEE, Party.SPEAKER):
                return self.resolve(question.subject, Position(at, question.start, me))
            return me
        for at in islice(self._history.context(position.line), 1):
            subjects = [seen.mention for seen in self._mentions(at) if seen.subject]
            mine = self._history.lines[at].message.sender.id == me.id
            if subjects and (who.continues or (mine and who.gender)) and _fits(subjects[-1], who.gender):
                return subjects[-1]
        return me

    def _companion(self, position: Position) -> Mention | None:
        """ "We" takes in whoever was just named, or asked about."""
        for s in reversed(self._history.lines[position.line].reader.utterance.statements):
            if isinstance(s, Appearance) and 0 <= position.offset - s.end <= _ADJACENT:
                who = s.who.of if isinstance(s.who, Relative) and isinstance(s.who.of, Name) else s.who
                return self.resolve(who, Position(position.line, s.start))
        for at, question in self.questions(position.line)[:1]:
            told = "@kin" in self._history.lines[position.line].reader.cues
            if isinstance(question.subject, Name) and question.topic == "kin" and not told:
                return self.resolve(question.subject, Position(at, question.start))
        return None

    def other_friend(self, position: Position) -> Mention | None:
        """The other half of "we are friends": named in this line or the two before it, or else "you"."""
        lines = (position.line, *islice(self._history.context(position.line), 2))
        for at in lines:
            seen = [
                s.mention
                for s in self._mentions(at)
                if s.mention and (at != position.line or s.offset < position.offset)
            ]
            if named := {mention.name: mention for mention in seen if mention.name}:
                return _one_of(list(named.values())[:4])
        cues = {cue for at in lines for cue in self._history.lines[at].reader.cues}
        return self._addressee(position.line) if "@you" in cues and not cues & {"@third", "@someone"} else None

    def _antecedent(self, gender: Gender | None, position: Position) -> Mention | None:
        message = self._history.lines[position.line].message
        earlier = () if message.forwarded_from else islice(self._history.context(position.line), _PRONOUN_REACH)
        for at in (position.line, *earlier):
            fitting = [
                seen
                for seen in self._mentions(at)
                if (at != position.line or seen.offset < position.offset)
                and _fits(seen.mention, gender)
                and (None in (seen.gender, gender) or seen.gender == gender)
                and not (seen.mention and seen.mention.id == message.sender.id)
            ]
            if fitting:
                return _likeliest(fitting, gender)
        return None

    def _mentions(self, line: int) -> list[ThirdParty]:
        """The third parties of a line. A pronoun in it finds those that are already in the list."""
        if line not in self._seen:
            seen = self._seen[line] = []
            for statement in self._history.lines[line].reader.utterance.statements:
                match statement:
                    case Appearance(who=who) | Naming(who=who) | Kinship(holder=who):
                        subject = False
                    case Fact(subject=who) | Question(subject=who):
                        subject = True
                    case _:
                        continue
                if len(seen) == _MAX_MENTIONS:
                    break
                if who is Party.NOBODY:
                    seen.append(ThirdParty(statement.start, None, False))
                elif not isinstance(who, Party):
                    mention = self.resolve(who, Position(line, statement.start))
                    if mention and not mention.unclear and mention != self.speaker(line):
                        seen.append(ThirdParty(statement.start, mention, subject))
                    elif not mention and isinstance(who, Name | Relative):
                        gender = who.gender if isinstance(who, Name) else who.kin.gender
                        seen.append(ThirdParty(statement.start, None, subject, gender))
        return self._seen[line]


def _gender(mention: Mention) -> Gender | None:
    return mention.gender or gender_of_name(mention.name or "")


def _fits(mention: Mention | None, gender: Gender | None) -> bool:
    return mention is None or gender is None or _gender(mention) in (None, gender)


def _one_of(candidates: list[Mention]) -> Mention:
    return candidates[0] if len(candidates) == 1 else Mention(unclear=True, candidates=tuple(candidates))


def _likeliest(fitting: list[ThirdParty], gender: Gender | None) -> Mention | None:
    """The only one who fits, or the only one of whom something was said. Never a guess."""
    if fitting[-1].mention is None or gender is None:
        return fitting[-1].mention
    people: dict[object, Mention] = {}
    subjects = set()
    for _, mention, subject, _ in fitting:
        if mention:
            key = mention.name or mention
            if key not in people or mention.via:
                people[key] = mention
            if subject:
                subjects.add(key)
    if len(subjects) == 1 and (fitting[-1].subject or fitting[-1].mention.via is None):
        return people[subjects.pop()]
    certain = [mention for mention in people.values() if _gender(mention) == gender]
    return _one_of(certain or list(people.values()))
