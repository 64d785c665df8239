"""Reads one message by itself: walks each sentence and matches its clauses against the grammar."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from retold.agents.extraction.local.clause import LIKELY, Clause
from retold.agents.extraction.local.patterns import Parse
from retold.agents.extraction.local.referents import kin_of, named, people, referents
from retold.agents.extraction.local.sentence import Sentence
from retold.agents.extraction.local.statements import (
    Appearance,
    Correction,
    Fact,
    Handle,
    Name,
    Omitted,
    Party,
    Pronoun,
    Question,
    Referent,
    Relative,
    Response,
    Stance,
    Statement,
    Tie,
    Utterance,
)
from retold.schemas.claims import Gender

_ANSWER_SENTENCES = 2


class Reader:
    """`utterance` needs no context. `answer` reads the same words as the answer to a question."""

    def __init__(self, sentences: Sequence[Sentence], today: date) -> None:
        self._sentences, self._today = sentences, today
        self._cues = {cue for sentence in sentences for cue in sentence.cues}
        self._statements: list[Statement] = []
        self._vocative: Name | Handle | None = None
        self._subjects: list[Referent] = []
        self._explained: set[tuple[Sentence, int]] = set()
        for sentence in sentences:
            self._read(sentence)
        self.utterance = self._utterance()

    def answer(self, topic: str, subject: Referent) -> list[Statement]:
        for sentence in self._sentences[:_ANSWER_SENTENCES]:
            if f"answer_{topic}" not in sentence.grammar:
                continue
            at = 0
            while not sentence.asked(at):
                for found in sentence.parses(f"answer_{topic}", at):
                    clause = Clause(sentence, at, found, self._today, self._cues | {"likely"})
                    if clause.allowed():
                        return list(clause.statements([subject]))
                filler = sentence.find("filler", at)
                if not filler or filler.end == at:
                    break
                at = filler.end
            if at < len(sentence.tokens) and not self.utterance.correction:
                break
        return []

    def _utterance(self) -> Utterance:
        statements = sorted(self._statements, key=lambda statement: statement.start)
        jokes = [s for s in statements if isinstance(s, Response) and s.stance is Stance.JOKE]
        if jokes and any(isinstance(s, Fact | Tie) and s.start < jokes[-1].start for s in statements):
            statements = [s for s in statements if s.start > jokes[-1].start]
        return Utterance(tuple(statements), self._vocative, self._correction())

    def _correction(self) -> Correction | None:
        for phrase, correction in (("correction", Correction.STATED), ("apology", Correction.HINTED)):
            for sentence in self._sentences[:_ANSWER_SENTENCES]:
                if any(sentence.find(phrase, at) for at in range(len(sentence.tokens))):
                    return correction
        return None

    def _read(self, sentence: Sentence) -> None:
        person_end = clause_end = aside_end = 0
        last_person: list[Referent] = []
        if self._subjects == [Party.NOBODY]:
            self._subjects = []
        for at in range(len(sentence.tokens) or 1):
            if at >= person_end:
                if at >= clause_end:
                    self._read_talk(sentence, at)
                    if end := self._read_vocative(sentence, at):
                        person_end = end
                        continue
                    antecedent = last_person if 0 <= at - person_end <= 1 else []
                    clause_end = self._read_clause(sentence, at, antecedent)
            if at >= aside_end:
                aside_end = self._read_aside(sentence, at)
            if at >= person_end:
                if found := sentence.find("person", at):
                    person_end, last_person = found.end, referents(sentence, found.captures)
                    self._note(sentence, at, found, last_person)

    def _note(self, sentence: Sentence, at: int, found: Parse, everyone: Sequence[Referent]) -> None:
        words = (at, *(kin.start for kin in named(found.captures, "kin")))
        if any((sentence, word) in self._explained for word in words):
            return
        start, end = sentence.span(at, found.end)
        for who in everyone:
            if isinstance(who, Name | Handle | Relative) or who is Party.NOBODY:
                denied = any("not" in mark.parts for mark in sentence.marks_in(at, at))
                real = isinstance(who, Relative) and not (denied or sentence.unreal(at))
                self._statements.append(Appearance(who, real, start=start, end=end))

    def _read_talk(self, sentence: Sentence, at: int) -> None:
        """Questions, and "yes", "no" and "me too"."""
        if sentence.asked(at) and (found := sentence.find("question", at)):
            start, end = sentence.span(at, found.end)
            subject = next(iter(people(sentence, found.captures, "who")), Party.ADDRESSEE)
            for topic in named(found.captures, "asks"):
                self._statements.append(Question(subject, topic.constant or "", start=start, end=end))
        for found in sentence.parses("response", at) if not sentence.asked(at) else ():
            clause = Clause(sentence, at, found, self._today, set())
            stance = Stance(named(found.captures, "stance")[0].constant)
            if clause.allowed() and (stance in (Stance.SAME, Stance.JOKE) or sentence is self._sentences[0]):
                start, end = sentence.span(at, found.end, sentence.marks_in(at, found.end))
                self._statements.append(Response(stance, start=start, end=end))
                return

    def _read_vocative(self, sentence: Sentence, at: int) -> int:
        found = sentence.find("vocative", at)
        if not found or ((person := sentence.find("person", at)) and person.end > found.end):
            return 0
        if kin := kin_of(sentence, found.captures):
            start, end = sentence.span(0, min(len(sentence.tokens), found.end + 4))
            tie = Tie(Party.ADDRESSEE, kin, Party.SPEAKER, LIKELY, start=start, end=end)
            self._statements.append(tie)
        elif isinstance(who := referents(sentence, found.captures)[0], Name | Handle):
            self._vocative = self._vocative or who
        return found.end

    def _read_aside(self, sentence: Sentence, at: int) -> int:
        """What is taken for granted, as the dog is in "my dog ate it"."""
        for found in sentence.parses("aside", at):
            clause = Clause(sentence, at, found, self._today, self._cues | {"aside"})
            firm = "firm" in clause.flags
            if clause.allowed() and not sentence.unreal(at, fiction_only=firm):
                subjects = people(sentence, found.captures, "who")
                for statement in clause.statements(subjects if named(found.captures, "who") else [Omitted()]):
                    self._statements.append(replace(statement, asked=False) if firm else statement)
                self._explain(clause)
                return found.end
        return 0

    def _explain(self, clause: Clause) -> None:
        """The "my boss" of "Ann is my boss" is nobody new, and a company's name is not a person's."""
        for capture in clause.captures:
            if capture.name in ("kin", "has", "called") or (capture.name[0] == "%" and capture.name != "%pet"):
                self._explained.update((clause.sentence, at) for at in range(capture.start, capture.end))

    def _read_clause(self, sentence: Sentence, at: int, antecedent: list[Referent]) -> int:
        if sentence.has(at - 1, "@preposition") and not sentence.has(at, "i"):
            return 0
        for clause, subjects in self._candidates(sentence, at, antecedent):
            if not sentence.unreal(at):
                self._statements += clause.statements(subjects)
            self._subjects = subjects
            self._explain(clause)
            return clause.end
        if sentence.chart.opens(at):
            if found := sentence.find("topic", at):
                self._subjects = people(sentence, found.captures, "who") or [Party.NOBODY]
            elif sentence.find("other_subject", at):
                self._subjects = [Party.NOBODY]
        return 0

    def _candidates(
        self, sentence: Sentence, at: int, antecedent: list[Referent]
    ) -> Iterator[tuple[Clause, list[Referent]]]:
        for found in sentence.parses("clause", at):
            clause = Clause(sentence, at, found, self._today, self._cues)
            if "antecedent" in clause.flags:
                subjects = antecedent
            elif named(found.captures, "who"):
                subjects = people(sentence, found.captures, "who")
            else:
                subjects = self._omitted(clause)
            joined = sentence.has(at - 1, "@joint", "COMMA") and subjects is self._subjects
            if named(found.captures, "who") or joined or "antecedent" in clause.flags:
                clause.flags.add("subject")
            if subjects == [Party.SPEAKER]:
                clause.flags.add("mine")
            if subjects and clause.allowed():
                yield clause, subjects

    def _omitted(self, clause: Clause) -> list[Referent]:
        """The subject of a clause that has none: by the form of its verb, or from the clause before."""
        sentence, verb, last = clause.sentence, clause.verb, self._subjects
        rest = range(clause.end, sentence.clause_end(clause.end))
        if any(sentence.has(at, "@finite") for at in rest):
            return []  # "Living in Paris is a dream"
        if "own" in clause.flags:
            return [Omitted()]
        if "FIRST" in verb:
            return last if last == [Party.SPEAKER] else [Party.SPEAKER]
        if "SECOND" in verb:
            return [Party.ADDRESSEE]
        gender: Gender | None = "female" if "SHE" in verb else "male" if "HE" in verb else None
        joined = sentence.has(clause.start - 1, "@joint")
        third = "THIRD" in verb
        if last == [Party.NOBODY]:
            return [] if joined or third or "PAST" in verb else [Omitted()]
        if third:
            if "MANY" in verb:
                return last if len(last) > 1 else []
            return last if last and last[0] not in (Party.SPEAKER, Party.ADDRESSEE) else [Pronoun()]
        if last and ("BASE" not in verb or last == [Party.SPEAKER]) and _agrees(last[0], gender):
            return last
        if sentence.asked(clause.start):
            return [Party.ADDRESSEE]
        return [Omitted(gender, continues=joined)]


def _agrees(who: Referent, gender: Gender | None) -> bool:
    match who:
        case Relative():
            return gender is None or who.kin.gender in (None, gender)
        case Name() | Pronoun() | Omitted():
            return gender is None or who.gender in (None, gender)
    return True
