"""Finds the subject of each clause in a message, also where the writer left it out."""

from dataclasses import dataclass, field

from retold.agents.extraction.local.clause import Clause
from retold.agents.extraction.local.referents import named, people
from retold.agents.extraction.local.sentence import Sentence
from retold.agents.extraction.local.statements import Name, Omitted, Party, Pronoun, Referent, Relative
from retold.schemas.claims import Gender


@dataclass
class Subjects:
    """The last subject, and where its clause ended if the grammar understood that clause."""

    _last: list[Referent] = field(default_factory=list)
    _sentence: Sentence | None = None
    _understood_to: int | None = None

    def note(self, sentence: Sentence, subjects: list[Referent], understood_to: int | None = None) -> None:
        self._last, self._sentence, self._understood_to = subjects, sentence, understood_to

    def of(self, clause: Clause, just_named: list[Referent]) -> list[Referent]:
        """Also gives the clause the flags `told`, `subject` and `mine`, which say how sure this is."""
        sentence, flags = clause.sentence, clause.flags
        if "they" in flags:
            subjects = self._last if len(self._last) > 1 else []
            flags |= {"told", "subject", "couple"}
        elif named(clause.captures, "who"):
            subjects = people(sentence, clause.captures, "who") if _agrees_in_number(clause) else []
            flags |= {"told", "subject"}
        elif "antecedent" in flags or ("apposition" in flags and just_named):
            subjects = just_named
            flags |= {"told", "subject"}
        else:
            subjects = self._omitted(clause)
            if "FIRST" in clause.verb:
                flags |= {"told", "subject"}
            elif subjects is self._last and sentence is self._sentence:
                flags.add("subject")
                if self._chained(clause) or "THIRD" in clause.verb:
                    flags.add("told")
        if subjects == [Party.SPEAKER]:
            flags.add("mine")
        return subjects

    def _chained(self, clause: Clause) -> bool:
        """Whether "and" joins it straight to a clause that was understood."""
        near = self._understood_to is not None and clause.start - self._understood_to <= 2
        plain = "BASE" in clause.verb and not clause.verb & {"love", "like"} and not _governed(clause)
        near = near or (plain and self._last == [Party.SPEAKER])  # "peace and love songs" has no second verb
        return near and clause.sentence is self._sentence and clause.sentence.has(clause.start - 1, "@joint")

    def _omitted(self, clause: Clause) -> list[Referent]:
        sentence, verb = clause.sentence, clause.verb
        if any(sentence.has(at, "@finite") for at in range(clause.end, sentence.clause_end(clause.end))):
            return []  # "Living in Paris is a dream"
        if sentence.has(clause.start, "ING") and _is_a_subject(clause):
            return []  # "Working as a guide keeps you fit"
        if "own" in clause.flags:
            return [Omitted()]
        if "FIRST" in verb:
            return [Party.SPEAKER]
        if "SECOND" in verb:
            return [Party.ADDRESSEE]
        gender: Gender | None = "female" if "SHE" in verb else "male" if "HE" in verb else None
        joined = sentence.has(clause.start - 1, "@joint")
        last, unknown = self._last, self._understood_to is None
        if sentence is not self._sentence:
            carries_on = "THIRD" in verb or gender or not unknown
            last = last if carries_on and last not in ([Party.NOBODY], [Party.ADDRESSEE]) else []
        elif unknown and ("apposition" in clause.flags or (joined and _governed(clause) and "~have" not in verb)):
            return []  # "I need a plumber, a good one"; "I want to quit and work at Norvik"
        if last == [Party.NOBODY]:
            return [] if joined or verb & {"THIRD", "PAST"} else [Omitted()]
        if "THIRD" in verb:
            if "MANY" in verb:
                return last if len(last) > 1 else []
            return last if last and not isinstance(last[0], Party) else [Pronoun()]
        if last and ("BASE" not in verb or last == [Party.SPEAKER]) and _agrees_in_gender(last[0], gender):
            return last
        return [Party.ADDRESSEE if sentence.asked(clause.start) else Omitted(gender, continues=joined)]


def _is_a_subject(clause: Clause) -> bool:
    """Whether the sentence goes on to say something of this gerund, or of anyone, before it comes to "I"."""
    sentence = clause.sentence
    for at in range(clause.start + 1, len(sentence.tokens)):
        if sentence.has(at, "i", "we"):
            break
        if sentence.find("predicate", at):
            return True
    return False


def _governed(clause: Clause) -> bool:
    """Whether its verb may hang on an earlier "want to" or "could", and so assert nothing."""
    sentence = clause.sentence
    after = any(sentence.has(at, "to", "will", "@auxiliary", "@wish", "@governor") for at in range(clause.start))
    negated = any("not" in mark.parts for mark in sentence.marks_in(0, clause.start - 1))
    return "ING" in clause.verb or ("BASE" in clause.verb and (after or negated))


def _agrees_in_number(clause: Clause) -> bool:
    """In "let Ann work at Norvik" and "Ann, живу в Туле", Ann is not the subject."""
    who = named(clause.captures, "who")
    plural = any(clause.sentence.has(kin.start, "PLURAL") for kin in named(who[0].inner, "kin"))
    if plural or "couple" in clause.flags or any(named(who[0].inner, name) for name in ("me", "you")):
        return True
    if clause.verb & {"FIRST", "SECOND"}:
        return False
    bare = "BASE" in clause.verb and not clause.verb & {"PAST", "THIRD"} and not clause.sentence.asked(clause.start)
    return not bare or bool(clause.flags & {"done", "used", "past", "not", "future", "modal"})


def _agrees_in_gender(who: Referent, gender: Gender | None) -> bool:
    match who:
        case Relative():
            return gender is None or who.kin.gender in (None, gender)
        case Name() | Pronoun() | Omitted():
            return gender is None or who.gender in (None, gender)
    return True
