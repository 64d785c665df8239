"""Completes what leans on an earlier message: short answers, "yes", "me too", "there" and corrections."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from retold.agents.extraction.local.clause import LIKELY
from retold.agents.extraction.local.dates import number
from retold.agents.extraction.local.history import History
from retold.agents.extraction.local.reader import Reader
from retold.agents.extraction.local.resolver import MentionResolver, Position, same
from retold.agents.extraction.local.statements import (
    Appearance,
    Correction,
    Fact,
    Kinship,
    Note,
    Party,
    Question,
    Referent,
    Response,
    Stance,
    Statement,
)
from retold.schemas.claims import Mention, Reading

_REACH = 4
_WHERE = {"@work": "company", "@moved": "city"}
_SHORT_REPLY = 30
_FRAGMENT = 120
_TASTES = ("likes", "dislikes", "hobby")
_LOOSELY_MEANT = (*_TASTES, "pet")
_ALIKE = {
    **dict.fromkeys(("city", "hometown"), ("city", "hometown")),
    **dict.fromkeys(("likes", "dislikes"), ("likes", "dislikes")),
    "allergy": ("likes", "dislikes", "allergy"),
}
_OFTEN_MISTYPED = ("company", "position", "city", "hometown", "birthday", "phone", "email", "school")


class Replies:
    def __init__(self, history: History, resolver: MentionResolver) -> None:
        self._history, self._resolver = history, resolver
        self.notes: list[Note] = []  # of the last line
        self._complete: dict[int, list[Statement]] = {}

    def statements(self, line: int) -> list[Statement]:
        """All that a line says, given those before it."""
        if line not in self._complete:
            own = list(self._history.lines[line].reader.utterance.statements)
            if not self._history.lines[line].message.forwarded_from:
                own = self._corrected(line, [*self._implied(line, own), *own])
            self._complete[line] = list(self._with_values(line, own))
        return self._complete[line]

    def _facts(self, line: int) -> list[Fact]:
        """What a person stated in a line. An assistant's words are no evidence, even when repeated."""
        if self._history.lines[line].message.sender.role != "user":
            return []
        return [s for s in self.statements(line) if isinstance(s, Fact) and not s.asked]

    def _implied(self, line: int, own: list[Statement]) -> Iterator[Statement]:
        stated = {s.predicate for s in own if isinstance(s, Fact) and not s.asked and s.value}
        if any(isinstance(s, Kinship) and not s.asked and s.holder is not Party.COMPANION for s in own):
            stated.add("kin")
        yield from self._answer(line, stated)
        for response in own:
            if isinstance(response, Response):
                for statement in self._responded(line, response):
                    if response.stance in (Stance.MINE, Stance.INSTEAD):
                        yield statement
                    elif response.stance is not Stance.YES or getattr(statement, "predicate", "kin") not in stated:
                        yield replace(statement, start=response.start, end=response.end, asked=False)

    def _answer(self, line: int, stated: set[str]) -> list[Statement]:
        me = self._history.lines[line].message.sender.mention()
        for at, question in self._resolver.questions(line):
            if question.subject is Party.SPEAKER:
                continue
            subject = self._resolver.resolve(question.subject, Position(at, question.start, me))
            if question.topic == "where":
                subject = self._subject_of_news(at, subject)
            for topic in self._topics(at, question) if subject else ():
                if topic in stated and topic not in ("phone", "email"):
                    return []
                if subject and (answer := self._history.lines[line].reader.answer(topic, subject)):
                    return [s for s in answer if not self._is_echo(s, line, at)]
        return []

    def _is_echo(self, answer: Statement, line: int, asked_in: int) -> bool:
        """A name from the asker's own message is being taken up, unless it was one of the choices."""
        question, reply = (self._history.lines[at].message.text for at in (asked_in, line))
        words, rest = reply[answer.start : answer.end], reply[answer.end :]
        offered = re.search(r"\b(or|или)\b", question, re.IGNORECASE)
        echo = isinstance(answer, Fact) and words.lower() in question.lower() and not offered
        if echo := echo and not re.search(r"\b(too|well|also|same|here|тоже)\b", rest, re.IGNORECASE):
            self._drop(answer, line, "it repeats the asker's words")
        return echo

    def _drop(self, statement: Statement, line: int, reason: str) -> None:
        if line == len(self._history.lines) - 1:
            self.notes.append(Note(statement.start, statement.end, statement.rule, reason))

    def _subject_of_news(self, line: int, asked: Mention | None) -> Mention | None:
        """After "Tom got a new job", "where?" is about Tom."""
        for at in islice(self._history.context(line), 1):
            news = self._history.lines[at].reader
            if others := [s for s in news.utterance.statements if isinstance(s, Appearance)]:
                sole = len(others) == 1 and others[0].start == 0 and not isinstance(others[0].who, Party)
                return self._resolver.resolve(others[0].who, Position(at, 0)) if sole else None
            if "@kin" in news.cues:
                return None
        return asked

    def _topics(self, line: int, question: Question) -> list[str]:
        """A bare "where?" is about the news before it. "And you?" asks what the asker just told or was asked."""
        if question.topic == "where":
            news = next((self._history.lines[at].reader.cues for at in self._history.context(line)), set())
            told = [topic for cue, topic in _WHERE.items() if cue in news]
            return [] if news & {"@third", "@wish", "@not_yet"} else told[:1]
        if question.topic != "same":
            return [question.topic]
        told = [fact.predicate for fact in reversed(self._facts(line))]
        return told or [earlier.topic for _, earlier in self._resolver.questions(line)[:1]]

    def _responded(self, line: int, response: Response) -> Iterator[Fact | Kinship]:
        sender = self._history.lines[line].message.sender
        me = sender.mention()
        if response.stance is Stance.JOKE:
            for at in islice(self._own_lines(line), 1):
                for fact in self._facts(at):
                    if subject := self._resolver.resolve(fact.subject, Position(at, fact.start)):
                        yield replace(fact, subject=subject, reading=Reading.DENIED)
            return
        said = [s for s in self._history.lines[line].reader.utterance.statements if s.start < response.start]
        if response.stance is Stance.SAME and (facts := [s for s in said if isinstance(s, Fact) and not s.asked]):
            # "I'm a teacher, my wife too", or "I'm not a doctor, my wife is".
            yield from (
                _shared(fact, response.who)
                for fact in facts
                if fact.end == facts[-1].end and response.who != fact.subject
            )
            return
        for at in islice(self._history.context(line), 1):
            if response.stance is Stance.SAME:
                yield from self._echo(at, line, response)
            elif self._history.lines[at].message.sender.id == sender.id:
                return
            elif response.stance is Stance.MINE:
                answers = (self._history.lines[line].reader.answer(f.predicate, me) for f in reversed(self._facts(at)))
                yield from (s for s in next(filter(None, answers), []) if isinstance(s, Fact))
            elif response.stance is Stance.INSTEAD:
                for fact in self._facts(at)[-1:]:
                    subject = self._resolver.resolve(fact.subject, Position(at, fact.start))
                    if subject and subject.id != self._history.lines[at].message.sender.id:
                        answer = self._history.lines[line].reader.answer(fact.predicate, subject)
                        yield from (s for s in answer if isinstance(s, Fact))
            elif self._resolver.is_for(at, sender):
                # Before a long message, "yeah" is as often a way to begin as an answer.
                short = len(self._history.lines[line].message.text) <= _SHORT_REPLY
                implied = self._yes_or_no(at, response.stance, Position(at, 0, me))
                yield from (s for s in implied if short or isinstance(s, Kinship) or s.predicate not in _TASTES)

    def _echo(self, at: int, line: int, response: Response) -> Iterator[Fact]:
        """ "Me too" takes up the last thing said, if that was a fact."""
        facts = [fact for fact in self._facts(at) if fact.reading is Reading.PLAIN]
        if not facts and response.who is not Party.SPEAKER:  # "who speaks Dutch?" "Tom does"
            asked = (s for s in self.statements(at) if isinstance(s, Fact) and s.asked)
            yield from (_shared(s, response.who) for s in asked if s.subject is Party.ADDRESSEE)
        text, who = (
            self._history.lines[at].message.text,
            self._resolver.resolve(response.who, Position(line, response.start)),
        )
        for fact in facts:
            last = fact.end == facts[-1].end and len(text[fact.end :].split()) <= 3
            other = self._resolver.resolve(fact.subject, Position(at, fact.start)) != who
            if last and other and fact.predicate not in ("phone", "email"):
                yield _shared(fact, response.who)

    def _yes_or_no(self, line: int, stance: Stance, position: Position) -> Iterator[Fact | Kinship]:
        """ "Yes" confirms what was asked. "No" denies it, and also what was just said of oneself."""
        statements, yes = self.statements(line), stance is Stance.YES
        questions = self._history.lines[line].message.text.count("?")
        for s in statements if questions <= 1 else ():
            if not isinstance(s, Fact | Kinship) or s.reading is Reading.DENIED:
                continue
            here = position._replace(offset=s.start)
            if isinstance(s, Kinship):
                holder, other = (self._resolver.resolve(who, here) for who in (s.holder, s.other))
                if yes and holder and other and (s.asked or Party.ADDRESSEE in (s.holder, s.other)):
                    yield replace(s, holder=holder, other=other)
            elif (subject := self._resolver.resolve(s.subject, here)) and s.predicate != "birthday":
                about_me = not questions and position.you is not None and same(subject, position.you)
                if yes and (s.asked or (about_me and s.subject is Party.ADDRESSEE)):
                    yield replace(s, subject=subject, confidence=LIKELY)
                elif not yes and s.reading is Reading.PLAIN and (s.asked or about_me):
                    reading = Reading.ENDED if stance is Stance.OVER else Reading.DENIED
                    yield replace(s, subject=subject, reading=reading, valid_from=None)

    def _own_lines(self, line: int) -> Iterator[int]:
        sender = self._history.lines[line].message.sender
        earlier = islice(self._history.context(line), _REACH)
        return (at for at in earlier if self._history.lines[at].message.sender.id == sender.id)

    def _corrected(self, line: int, statements: list[Statement]) -> list[Statement]:
        reader = self._history.lines[line].reader
        if not (correction := reader.utterance.correction):
            return statements
        text = self._history.lines[line].message.text
        earlier = [
            (fact, subject)
            for at in self._own_lines(line)
            for fact in reversed(self._facts(at))
            if fact.reading not in (Reading.ENDED, Reading.DENIED)
            and (correction is Correction.STATED or fact.predicate in _OFTEN_MISTYPED or _names(text, fact))
            and (subject := self._resolver.resolve(fact.subject, Position(at, fact.start)))
        ]
        answering = len(text) > _FRAGMENT or (correction is Correction.HINTED and self._resolver.questions(line))
        if not answering and not any(isinstance(s, Fact) and s.reading is Reading.PLAIN for s in statements):
            answers = (_amended(reader, fact, subject) for fact, subject in earlier)
            statements = [*statements, *next(filter(None, answers), [])]
        for index, new in enumerate(statements):
            if not isinstance(new, Fact) or new.reading is not Reading.PLAIN or new.asked:
                continue
            subject = self._resolver.resolve(new.subject, Position(line, new.start))
            old = [f.value for f, of in earlier if f.predicate == new.predicate and subject and same(of, subject)]
            if old and new.value not in old:
                statements[index] = replace(new, reading=Reading.CORRECTION, replaces=old[0])
            elif not old and correction is Correction.STATED and new.predicate in _OFTEN_MISTYPED:
                statements[index] = replace(new, reading=Reading.CORRECTION)
        return statements

    def _with_values(self, line: int, statements: list[Statement]) -> Iterator[Statement]:
        """Gives "I work there" the value that was last spoken of."""
        latest: list[Fact] = []
        for statement in statements:
            if isinstance(statement, Fact):
                if statement.if_held and not any(
                    _names(statement.if_held, fact) for fact in self._said_of_oneself(line, statement, latest)
                ):
                    self._drop(
                        statement, line, f"nothing shows that {statement.if_held} was their {statement.predicate}"
                    )
                    continue
                if statement.value is None:
                    value = next(filter(None, self._meant(line, statement, latest)), "")
                    # "I don't work there anymore" ends whatever held, if no firm was just named.
                    if not value and (statement.predicate, statement.reading) != ("company", Reading.ENDED):
                        self._drop(statement, line, "no value was just spoken of")
                        continue
                    statement = replace(statement, value=value, confidence=LIKELY)
                latest = [statement, *latest[:_REACH]]
            yield statement

    def _said_of_oneself(self, line: int, fact: Fact, latest: list[Fact]) -> Iterator[Fact]:
        """The sender's earlier facts of this predicate, latest first, however many days ago."""
        lines = self._history.lines
        own = (at for at in reversed(range(line)) if lines[at].message.sender.id == lines[line].message.sender.id)
        earlier = chain((f for f in latest if f.start < fact.start), (f for at in own for f in self._said(at)))
        return (f for f in earlier if f.predicate == fact.predicate and f.reading is Reading.PLAIN and not f.asked)

    def _meant(self, line: int, fact: Fact, latest: list[Fact]) -> Iterator[str | None]:
        """Nearest first. "Love it" and "I have two" are said of anything, so they reach only what was just named."""
        lines, kindred = self._history.lines, _ALIKE.get(fact.predicate, (fact.predicate,))
        if fact.called_off:
            today = lines[line].message.sent_at.date().isoformat()
            earlier = self._said_of_oneself(line, fact, latest)
            yield from (f.value for f in earlier if f.valid_from and f.valid_from >= today[: len(f.valid_from)])
            return
        loose = fact.predicate in _LOOSELY_MEANT and lines[line].reader.knows(f"mention_{fact.predicate}")
        if not loose:
            yield from (f.value for f in latest if f.predicate in kindred)
        yield lines[line].reader.mentioned(fact.predicate, fact.start)
        for distance, at in enumerate(islice(self._history.context(line), 1 if loose else 2)):
            if loose and fact.start > _SHORT_REPLY:
                return
            yield from (f.value for f in self._said(at) if f.predicate in kindred and (f.asked or not loose))
            if not distance:
                yield lines[at].reader.mentioned(fact.predicate)

    def _said(self, line: int) -> list[Fact]:
        return [s for s in reversed(self.statements(line)) if isinstance(s, Fact)]


def _amended(reader: Reader, fact: Fact, subject: Mention) -> list[Statement]:
    """Reads a fragment as the right value of a fact. Of a birthday it may give the day alone."""
    if (answer := reader.answer(fact.predicate, subject)) or fact.predicate != "birthday":
        return answer
    days = (day for day in reader.answer("day", subject) if isinstance(day, Fact))
    month = (fact.value or "").rpartition("-")[0]
    return [replace(day, predicate="birthday", value=f"{month}-{number(day.value or '')}") for day in days]


def _names(text: str, fact: Fact) -> bool:
    """Whether the text repeats the fact's value, in whatever case form."""
    return (fact.value or "")[:5].lower() in text.lower()


def _shared(fact: Fact, who: Referent) -> Fact:
    return Fact(who, fact.predicate, fact.value, LIKELY, start=fact.start, end=fact.end)
