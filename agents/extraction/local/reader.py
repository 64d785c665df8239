"""Reads one message by itself: walks each sentence and matches its clauses against the grammar."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import filterfalse
from typing import TypeGuard

from retold.agents.extraction.local.clause import LIKELY, Clause, rule_of
from retold.agents.extraction.local.patterns import Parse
from retold.agents.extraction.local.referents import kin_of, named, people, referents
from retold.agents.extraction.local.sentence import Sentence
from retold.agents.extraction.local.statements import (
    Appearance,
    Correction,
    Fact,
    Handle,
    Introduction,
    Kinship,
    Name,
    Note,
    Omitted,
    Party,
    Question,
    Referent,
    Relative,
    Response,
    Stance,
    Statement,
    Utterance,
)
from retold.agents.extraction.local.subjects import Subjects
from retold.schemas.claims import Reading

MAX_STATEMENTS = 200
_ANSWER_SENTENCES = 2
_UNREAL = "a condition, a wish or a story governs it"
_QUOTED = "someone else said or believes it"


class Reader:
    """`utterance` needs no context. `answer` reads the same words as the answer to a question."""

    def __init__(self, sentences: Sequence[Sentence], today: date) -> None:
        self._sentences, self._today = sentences, today
        self.cues = {cue for sentence in sentences for cue in sentence.cues}
        self.notes: list[Note] = []
        self._statements: list[Statement] = []
        self._vocative: Name | Handle | None = None
        self._subjects = Subjects()
        self._topics: set[str] = set()  # so "I'm in Oslo" can go on from "Kate lives in Rome"
        self._explained: dict[tuple[Sentence, int], str] = {}  # tokens, and the captures that took them
        for sentence in sentences:
            if len(self._statements) > MAX_STATEMENTS:
                break
            self._read(sentence)
            sentence.chart.found.clear()  # a window's worth of parses would keep the garbage collector busy
        self.utterance = self._utterance()

    def answer(self, topic: str, subject: Referent) -> list[Statement]:
        """An answer opens the message. A corrected value may come after an apology of any length."""
        for sentence in self._sentences[:_ANSWER_SENTENCES]:
            if f"answer_{topic}" not in sentence.grammar:
                continue
            starts, length = _past_fillers(sentence), len(sentence.tokens)
            if self.utterance.correction:
                starts += filter(sentence.chart.opens, range(starts[-1] + 1, length + 1))
            for at in filterfalse(sentence.asked, starts):
                for found in sentence.parses(f"answer_{topic}", at):
                    clause = Clause(sentence, at, found, self._today, self.cues | {"likely"})
                    if clause.objection() or sentence.find("remark", found.end):
                        continue
                    if statements := list(clause.statements([subject])):
                        self.notes.append(clause.note(said=statements)._replace(rule=f"answer_{topic}"))
                        return [replace(statement, rule=f"answer_{topic}") for statement in statements]
            if starts[-1] < length and not self.utterance.correction and topic != "position":
                break
        return []

    def knows(self, phrase: str) -> bool:
        return any(phrase in sentence.grammar for sentence in self._sentences)

    def mentioned(self, predicate: str, before: int | None = None) -> str | None:
        """What "it" or "there" may mean: the last such value before an offset, or in the last sentence."""
        phrase, value = f"mention_{predicate}", None
        earlier = [s for s in self._sentences if s.tokens and (before is None or s.tokens[0].start < before)]
        for sentence in earlier[-1:] if before is None else earlier[-2:]:
            end = 0
            for at in sentence.starts(phrase) if phrase in sentence.grammar else ():
                if at < end or not (found := sentence.find(phrase, at)):
                    continue
                if before is not None and sentence.span(at, found.end)[1] > before:
                    break
                end = found.end
                values = (sentence.tokens[c.start : c.end] for c in found.captures if c.name[0] == "%")
                value = next((sentence.language.value(predicate, tokens, None) for tokens in values), None)
        return value

    def _utterance(self) -> Utterance:
        statements = sorted(self._statements, key=lambda statement: statement.start)
        homes = {s.subject for s in statements if _is_home(s) and s.confidence > LIKELY}
        # "A dentist in Perth" lives there, unless the message says where they do.
        statements = [s for s in statements if not (_is_home(s) and s.confidence <= LIKELY and s.subject in homes)]
        # "Are you a doctor?" also asks what you are, and "no, a nurse" answers that.
        doubts = [s for s in statements if isinstance(s, Fact) and s.asked]
        statements += [Question(s.subject, s.predicate, start=s.start, end=s.end) for s in doubts]
        jokes = [s for s in statements if isinstance(s, Response) and s.stance is Stance.JOKE]
        if jokes and any(isinstance(s, Fact | Kinship) and s.start < jokes[-1].start for s in statements):
            self.notes += [
                Note(s.start, s.end, s.rule, "it was a joke") for s in statements if s.end <= jokes[-1].start
            ]
            statements = [s for s in statements if s.start > jokes[-1].start]
        return Utterance(tuple(statements), self._vocative, self._correction())

    def _correction(self) -> Correction | None:
        for phrase, correction in (("correction", Correction.STATED), ("apology", Correction.HINTED)):
            for sentence in self._sentences[:_ANSWER_SENTENCES]:
                if any(sentence.finds(phrase)):
                    return correction
        return Correction.HINTED if any("instead" in m.parts for s in self._sentences for m in s.marks) else None

    def _read(self, sentence: Sentence) -> None:
        person_end = clause_end = aside_end = 0
        last_person: list[Referent] = []
        talk = {*sentence.starts("response"), *(sentence.starts("question") if sentence.asks else ())}
        vocatives = set(sentence.starts("vocative"))
        clauses = {*vocatives, *sentence.starts("clause")}
        asides, persons = set(sentence.starts("aside")), set(sentence.starts("person"))
        for at in sorted(at for at in talk | clauses | asides | persons if at < (len(sentence.tokens) or 1)):
            if sentence.has(at, "QUOTED"):
                continue
            free = at >= max(person_end, clause_end)
            if free and at in talk:
                self._read_talk(sentence, at)
            if free and at in clauses:
                just_named = last_person if at == person_end + sentence.has(at - 1, "BREAK") else []
                if at in vocatives and (end := self._read_vocative(sentence, at)):
                    person_end, last_person = end, [self._vocative] if self._vocative else []
                else:
                    clause_end = self._read_clause(sentence, at, just_named)
                    if clause_end and (relative := self._relative_ending_at(sentence.tokens[clause_end - 1].end)):
                        person_end, last_person = clause_end, [relative]
            if at >= aside_end and at in asides:
                aside_end = self._read_aside(sentence, at)
            if at >= person_end and at in persons and (found := sentence.find("person", at)):
                person_end, last_person = found.end, referents(sentence, found.captures)
                self._note(sentence, at, found, last_person)
        for at in sentence.starts("stranger"):
            if (found := sentence.find("stranger", at)) and (sentence, found.end - 1) not in self._explained:
                start, end = sentence.span(at, found.end)
                self._statements.append(Appearance(Party.NOBODY, start=start, end=end))
        for found in sentence.finds("introduction") if "introduction" in sentence.grammar else ():
            start, end = sentence.span(0, found.end)
            everyone = people(sentence, found.captures, "who")
            self._statements += [Introduction(who, start=start, end=end) for who in everyone]

    def _relative_ending_at(self, offset: int) -> Referent | None:
        """The friend in "I have a friend who…"."""
        last = self._statements[-1] if self._statements else None
        return last.who if isinstance(last, Appearance) and last.end == offset else None

    def _note(self, sentence: Sentence, at: int, found: Parse, everyone: Sequence[Referent]) -> None:
        words = (at, *(kin.start for kin in named(found.captures, "kin")))
        if everyone != [Party.NOBODY] and any((sentence, word) in self._explained for word in words):
            return
        start, end = sentence.span(at, found.end)
        for who in everyone:
            if isinstance(who, Name) and not (who.personal or who.famous) and sentence.find("no_person", at):
                continue
            if isinstance(who, Relative) and who.of is Party.ADDRESSEE and not (who.name or sentence.asked(at)):
                who = Party.NOBODY if sentence.find("anyones", at) else who
            if isinstance(who, Name | Handle | Relative) or who is Party.NOBODY:
                denied = any(mark.parts.keys() & {"not", "forget"} for mark in sentence.marks_in(at, at))
                # A bare "брат" is as often a way to address someone.
                bare = not (
                    named(found.captures, "of") or named(found.captures, "name") or sentence.has(at - 1, "@preposition")
                )
                real = isinstance(who, Relative) and not (denied or bare or sentence.unreal(at))
                familiar = isinstance(who, Name) and not who.famous and bool(sentence.find("familiar", at))
                self._statements.append(Appearance(who, real, familiar, start=start, end=end))

    def _read_talk(self, sentence: Sentence, at: int) -> None:
        """Questions, and "yes", "no" and "me too"."""
        if sentence.asked(at) and (found := sentence.find("question", at)):
            start, end = sentence.span(at, found.end)
            if any(isinstance(s, Question) and s.end >= end for s in self._statements[-4:]):
                return  # the tail of a question that was read whole
            subject = next(iter(people(sentence, found.captures, "who")), Party.ADDRESSEE)
            self.notes.append(Note(start, end, rule_of(found)))
            for topic in named(found.captures, "asks"):
                self._statements.append(Question(subject, topic.constant or "", start=start, end=end))
        for found in sentence.parses("response", at) if not sentence.asked(at) else ():
            clause = Clause(sentence, at, found, self._today, set())
            stance = Stance(named(found.captures, "stance")[0].constant)
            if not clause.objection() and (stance not in (Stance.YES, Stance.NO) or sentence is self._sentences[0]):
                start, end = sentence.span(at, found.end, sentence.marks_in(at, found.end))
                who = next(iter(people(sentence, found.captures, "who")), Party.SPEAKER)
                self._statements.append(Response(stance, who, start=start, end=end))
                self.notes.append(Note(start, end, rule_of(found)))
                return

    def _read_vocative(self, sentence: Sentence, at: int) -> int:
        found = sentence.find("vocative", at)
        if not found or ((person := sentence.find("person", at)) and person.end > found.end):
            return 0
        self.notes.append(Note(*sentence.span(at, found.end), rule_of(found)))
        if kin := kin_of(sentence, found.captures):
            start, end = sentence.span(0, min(len(sentence.tokens), found.end + 4))
            kinship = Kinship(Party.ADDRESSEE, kin, Party.SPEAKER, LIKELY, start=start, end=end)
            self._statements.append(kinship)
        elif isinstance(who := referents(sentence, found.captures)[0], Name | Handle):
            self._vocative = self._vocative or who
        return found.end

    def _read_aside(self, sentence: Sentence, at: int) -> int:
        """What is taken for granted, as the dog is in "my dog ate it"."""
        for found in sentence.parses("aside", at):
            clause = Clause(sentence, at, found, self._today, self.cues | {"aside"})
            firm = "firm" in clause.flags
            if any(self._explained.get((sentence, c.start)) == c.name for c in found.captures):
                continue  # "I left my job at Norvik" has said what there is to say
            if dropped := clause.objection() or (_UNREAL if sentence.unreal(at, fiction_only=firm) else None):
                self.notes.append(clause.note(dropped))
                continue
            subjects = people(sentence, found.captures, "who") if named(found.captures, "who") else [Omitted()]
            self._keep(clause, [replace(s, asked=False) if firm else s for s in clause.statements(subjects)])
            return found.end
        return 0

    def _keep(self, clause: Clause, statements: list[Statement], dropped: str | None = None) -> None:
        self._statements += statements
        self.notes.append(clause.note(dropped, statements))
        # The "my boss" of "Ann is my boss" is nobody new, and a company's name is not a person's.
        for capture in clause.captures:
            if capture.name in ("kin", "has", "called") or capture.name[0] == "%":
                self._explained |= {(clause.sentence, at): capture.name for at in range(capture.start, capture.end)}

    def _read_clause(self, sentence: Sentence, at: int, just_named: list[Referent]) -> int:
        if sentence.has(at - 1, "@preposition") and not sentence.has(at, "i"):
            return 0
        for found in sentence.parses("clause", at):
            clause = Clause(sentence, at, found, self._today, self.cues | self._topics)
            subjects = self._subjects.of(clause, just_named)
            if dropped := clause.objection() if subjects else "it has no subject, or is itself one":
                self.notes.append(clause.note(dropped))
                continue
            # "When I am a lawyer" looks ahead, and "when I was a lawyer" back.
            unreal = sentence.unreal(at) or (sentence.has(at - 1, "@temporal") and not clause.flags & {"past", "used"})
            quoted = not unreal and Party.SPEAKER in subjects and sentence.quoted(at, clause.end)
            dropped = _UNREAL if unreal else _QUOTED if quoted else None
            self._keep(clause, [] if dropped else list(clause.statements(subjects)), dropped)
            self._subjects.note(sentence, subjects, clause.end)
            self._topics = {f"after_{c.name[1:]}" for c in clause.captures if c.name[0] == "%"}
            if dropped:
                self._subjects.note(sentence, [Party.NOBODY])
            return clause.end
        if sentence.chart.opens(at):
            if topic := sentence.find("topic", at):
                self._subjects.note(sentence, people(sentence, topic.captures, "who") or [Party.NOBODY])
            elif sentence.find("other_subject", at):
                self._subjects.note(sentence, [Party.NOBODY])
        return 0


def _is_home(statement: Statement) -> TypeGuard[Fact]:
    return isinstance(statement, Fact) and statement.predicate == "city" and statement.reading is Reading.PLAIN


def _past_fillers(sentence: Sentence) -> list[int]:
    """The start, and the place after each of the words in "oh, well, it's…"."""
    starts = [0]
    while (filler := sentence.find("filler", starts[-1])) and filler.end > starts[-1]:
        starts.append(filler.end)
    return starts
