"""What one matched clause asserts, given its tense, its negation and its dates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import TypedDict

from retold.agents.extraction.local import dates
from retold.agents.extraction.local.patterns import CONDITIONS, Capture, Parse
from retold.agents.extraction.local.referents import kin_of, name_of, named, people, referents
from retold.agents.extraction.local.sentence import Sentence
from retold.agents.extraction.local.statements import (
    Appearance,
    Fact,
    Kinship,
    Naming,
    Note,
    Party,
    Referent,
    Statement,
    Team,
)
from retold.schemas.claims import Reading

SURE, LIKELY, HINTED, GUESSED = 0.9, 0.7, 0.5, 0.4  # fusion lets neither of the last two end a plain statement
_FOR_LIFE = ("hometown", "birthday", "school")
_HAS_A_PAST = ("company", "position", "city", "diet", "pet")
_CAN_BE_SEVERAL = ("company", "position", "city")
_DATED = ("day", "month", "year", "weekday", "unit", "numeric")
_NEGATED = "it is negated, and denies nothing that lasts"


def rule_of(parse: Parse) -> str | None:
    return next((capture.constant for capture in reversed(parse.captures) if capture.name == "rule"), None)


class Where(TypedDict):
    start: int
    end: int
    asked: bool
    rule: str | None


class Clause:
    """`flags` holds those of the rule and of its marks, and the message's cues. `verb` is its verb's tags."""

    def __init__(self, sentence: Sentence, start: int, parse: Parse, today: date, cues: set[str]) -> None:
        self.sentence, self.start, self.end, self.captures = sentence, start, parse.end, parse.captures
        self._today = today
        self.flags = cues | {capture.name for capture in self.captures if capture.constant == ""}
        self._marks = sentence.marks_in(start, sentence.clause_end(parse.end))
        if "aside" in self.flags:
            self._marks = sentence.marks_in(start + 1, parse.end - 1)
        for mark in self._marks:
            # In "I live in York not Leeds" the negation is not about York.
            self.flags |= mark.parts.keys() - ({"not"} if mark.at >= parse.end > start else set())
        self._afterthought = self._start_told_later()
        if self._afterthought:
            self.flags |= {"since", "settled"}
        if sentence.has(sentence.clause_end(parse.end), "since"):
            self.flags.add("always")  # "I've lived here since I was ten"
        self.verb = self._verb()
        if "PAST" in self.verb and "perfect" not in self.flags and not self.verb & {"been", "based"}:
            self.flags.add("past")
        elif "been" in self.verb:
            self.flags.add("perfect")
        if (
            "MANY" in self.verb
            or len(subjects := named(self.captures, "who")) > 1
            or any(named(s.inner, "we") for s in subjects)
        ):
            self.flags.add("couple")
        if "FUTURE" in self.verb:
            self.flags.add("future")
        start, end = sentence.span(start, parse.end, (mark for mark in self._marks if mark.parts))
        if any("forget" in mark.parts for mark in sentence.marks_in(0, self.start)):
            self.flags.add("forget")
        asked = sentence.asked(max(self.start, self.end - 1)) and "forget" not in self.flags
        self._where = Where(start=start, end=end, asked=asked, rule=rule_of(parse))
        self._silence = "it gives no value"
        if self._where["asked"]:
            self.flags.add("asked")
            if any("not" in mark.parts and mark.at <= start + 1 for mark in self._marks) and sentence.inverted:
                self.flags.discard("not")  # "didn't you move?" asks whether you did

    def _start_told_later(self) -> str | None:
        """The date in "I'm at Norvik now, started in March"."""
        sentence = self.sentence
        at = sentence.clause_end(self.end)
        if "aside" in self.flags or not (found := sentence.find("afterthought", at)):
            return None
        past = any(sentence.has(word, "PAST") for word in range(at, found.end))
        marks = sentence.marks_in(at + 1, found.end)
        ahead = not past and (found.end > at + 1 or any("starting" in mark.parts for mark in marks))
        starts = (mark for mark in marks if found.end > at + 1 or "since" in mark.parts)
        return next(filter(None, (dates.when(mark.parts, self._today, ahead=ahead) for mark in starts)), None)

    def _verb(self) -> frozenset[str]:
        begin = next((capture.start for capture in named(self.captures, "verb")), None)
        taken = {at for capture in self.captures for at in range(capture.start, capture.end)}
        for at in range(begin, self.end) if begin is not None else ():
            if at not in taken and self.sentence.has(at, "VERB", "INF"):
                return self.sentence.tokens[at].tags
        return frozenset()

    def objection(self) -> str | None:
        """Which of the rule's own conditions fails: `if=now,@work` wants either, `unless=` neither."""
        if "INF" in self.verb and "VERB" not in self.verb and not self.flags & {"future", "literal"}:
            return "an infinitive asserts nothing"  # "хочу уволиться и переехать в Сочи"
        for capture in self.captures:
            if capture.name in CONDITIONS:
                wanted = (capture.constant or "").split(",")
                held = [flag for flag in wanted if flag in self.flags]
                if capture.name == "if" and not held:
                    return f"the rule needs {' or '.join(wanted)}"
                if capture.name == "unless" and held:
                    return f"the rule gives way to {held[0]}"
        return None

    def note(self, dropped: str | None = None, said: Sequence[Statement] = ()) -> Note:
        if not dropped:
            dropped = self._silence if not said else "it is a question" if all(s.asked for s in said) else None
        return Note(self._where["start"], self._where["end"], self._where["rule"], dropped)

    def statements(self, subjects: Sequence[Referent]) -> Iterator[Statement]:
        for subject in subjects:
            for capture in named(self.captures, "has"):
                for who in referents(self.sentence, capture.inner, subject):
                    real = self._reading("has") is Reading.PLAIN and not self._where["asked"]
                    yield Appearance(who, real, **self._where)
        if "doubt" in self.flags:
            self._silence = "it is said with doubt"
            return
        for subject in subjects:
            yield from self._facts(subject)
            for capture in named(self.captures, "called") if not self.flags & {"not", "forget"} else ():
                yield Naming(subject, name_of(self.sentence, capture), **self._where)
        tells_of_people = any(
            capture.name in ("kin", "lead", "member", "leads", "belongs") for capture in self.captures
        )
        if tells_of_people and (reading := self._reading("relation")):
            yield from self._kinships(subjects, reading)
            yield from self._team(subjects, reading)

    @property
    def _confidence(self) -> float:
        if self.flags & {"guess", "hint"}:
            return GUESSED if "guess" in self.flags else HINTED
        return LIKELY if self.flags & {"likely", "hedge"} else SURE

    @property
    def _ahead(self) -> bool:
        """An event that is not told in the past has yet to happen: "I start on Monday"."""
        told = self.flags & {"past", "perfect", "done"}
        return "future" in self.flags or ("event" in self.flags and bool(self.verb) and not told)

    def _date(self, *kinds: str) -> str | None:
        for mark in self._marks:
            kind = next((kind for kind in ("since", "until") if kind in mark.parts), "on")
            if "duration" in mark.parts and "event" in self.flags:
                continue
            if kind in kinds and not mark.parts.keys().isdisjoint(_DATED):
                ahead = (
                    self._ahead or "starting" in mark.parts or (kind == "until" and not self.flags & {"past", "used"})
                )
                return dates.when(mark.parts, self._today, ahead=ahead)
        return self._afterthought if "since" in kinds and "ended" not in self.flags else None

    def _reading(self, predicate: str) -> Reading | None:
        """None where the words assert nothing that lasts."""
        found = self._reading_or_reason(predicate)
        if isinstance(found, Reading):
            return found
        self._silence = found
        return None

    def _calls_off(self, predicate: str) -> bool:
        """ "I'm not moving to Porto" does, and "not until June" or "not this week" only puts it off."""
        sentence, flags = self.sentence, self.flags
        if "event" not in flags or predicate not in _CAN_BE_SEVERAL or sentence.has(self.end, "yet", "until", "пока"):
            return False
        unhedged = self._ahead and sentence.chart.closes(self.end) and not flags & {"brief", "dated", "until", "now"}
        return unhedged or "after_all" in flags

    def _reading_or_reason(self, predicate: str) -> Reading | str:
        flags = self.flags
        if flags & {"forget", "called_off"}:
            return _NEGATED if flags & {"not", "literal", "forget"} == {"not"} else Reading.DENIED
        if "not" in flags and "literal" not in flags:
            if self._calls_off(predicate) and "ended" not in flags:
                return Reading.DENIED
            if flags & {"event", "ended", "brief", "future", "aside"}:
                return _NEGATED
            if "anymore" in flags:
                return Reading.ENDED
            sweeping = self.sentence.chart.closes(self.end) and not (
                predicate == "hobby" and flags & {"perfect", "past"}
            )
            return Reading.DENIED if sweeping else _NEGATED
        if self._ahead and not self._date("on", "since") and predicate != "birthday":
            return "it lies ahead, and has no date"
        if "ended" in flags:
            return Reading.ENDED
        if flags & {"event", "aside"} or predicate in _FOR_LIFE:
            return Reading.PLAIN
        if "used" in flags and ("past" in flags or not self.verb or "BASE" in self.verb):
            return Reading.ENDED
        if "past" in flags and ("since" not in flags or flags & {"duration", "until"}):
            lasted = predicate in (*_HAS_A_PAST, "relation") and not flags & {"brief", "ongoing"}
            return Reading.ENDED if lasted else "it is in the past"
        if "perfect" in flags and "PAST" in self.verb and predicate in (*_HAS_A_PAST, "hobby"):
            return Reading.PLAIN if flags & {"since", "now", "always"} else "it need not hold any more"
        passing = "brief" in flags or ("duration" in flags and not flags & {"settled", "perfect"})
        return "it is for a short time" if passing and predicate in (*_CAN_BE_SEVERAL, "hobby") else Reading.PLAIN

    def _facts(self, subject: Referent) -> Iterator[Fact]:
        values = [capture for capture in self.captures if capture.name.startswith("%")]
        if "not" in self.flags:  # "I'm not a manager at Norvik" leaves Norvik alone
            values = named(values, "%position") or values
        for capture in values:
            predicate = capture.name[1:]
            reading = self._reading(predicate)
            if named(capture.inner, "ended"):
                undated = self._ahead and not self._date("on", "since")
                stays = undated or "forget" in self.flags or {"not", "event"} <= self.flags
                reading = None if stays else Reading.ENDED
            if reading is None:
                continue
            if predicate in ("likes", "dislikes") and "@sarcasm" in self.flags:
                self._silence = "it is sarcasm"
                continue
            if reading is Reading.DENIED and predicate == "likes" and "forget" not in self.flags:
                predicate, reading = "dislikes", Reading.PLAIN
            elif reading is Reading.PLAIN and "also" in self.flags and predicate in _CAN_BE_SEVERAL:
                reading = Reading.ALSO
            value = self._value(predicate, capture)
            if value == "" and reading is not Reading.ENDED:
                continue
            fact = Fact(subject, predicate, value, self._confidence, reading, **self._where)
            if "if_held" in self.flags:
                fact = replace(fact, if_held=self._value(predicate, values[0]))
            yield self._dated(replace(fact, called_off=True) if "called_off" in self.flags else fact)
            if "pastime" in self.flags and predicate == "likes":
                yield replace(fact, predicate="hobby", value=self._value("hobby", capture))

    def _value(self, predicate: str, capture: Capture) -> str | None:
        match capture.constant:
            case "that":
                return None
            case "any":
                return ""
            case "today":
                return f"--{self._today:%m-%d}"
            case "when":
                days = (dates.when(mark.parts, self._today, ahead="past" not in self.flags) for mark in self._marks)
                return next(filter(None, days), "")
            case "date":
                born = "born" in self.flags
                found = (dates.birthday(mark.parts, self._today, born=born) for mark in self._marks)
                return next(filter(None, found), "")
            case None:
                tokens = self.sentence.tokens
                governor = next((inner.start for inner in named(self.captures, "governs")), capture.start)
                before = tokens[min(governor, capture.start) - 1] if capture.start else None
                words = tokens[capture.start : capture.end]
                # A favourite tea that is mint is mint tea.
                heads = (tokens[head.start] for head in named(self.captures, "head"))
                words += [head for head in heads if not any(head.text.lower() in word.text.lower() for word in words)]
                return self.sentence.language.value(predicate, words, before)
        return capture.constant.replace("_", " ")

    def _dated(self, fact: Fact) -> Fact:
        if fact.predicate == "birthday" or fact.reading is Reading.DENIED:
            return fact
        if fact.reading is Reading.ENDED:
            if "event" in self.flags:
                return replace(fact, valid_until=self._date("on", "since", "until"))
            if "not" in self.flags:
                return replace(fact, valid_until=self._date("since"))
            until = self._date("until")
            return replace(fact, valid_from=self._date("since") if until else None, valid_until=until)
        if fact.predicate in _FOR_LIFE:
            return fact
        since = self._date("since", "on") if "event" in self.flags or self._ahead else self._date("since")
        return replace(fact, valid_from=since, valid_until=self._date("until"))

    def _kinships(self, subjects: Sequence[Referent], reading: Reading) -> Iterator[Kinship]:
        if not (kin := kin_of(self.sentence, self.captures)):
            return
        if (kin.former or "parted" in self.flags) and reading is Reading.PLAIN:
            reading = Reading.ENDED
        if others := people(self.sentence, self.captures, "of"):
            pairs = [(holder, other) for holder in subjects for other in others]
        elif len(subjects) > 1:
            pairs = [(holder, subjects[-1]) for holder in subjects[:-1]]
        elif subjects and not named(self.captures, "of"):
            pairs = [(Party.COMPANION, subjects[0])]
        else:
            return
        day = self._date("since", "on") if "event" in self.flags else self._date("since")
        for holder, other in pairs:
            yield Kinship(holder, kin, other, self._confidence, reading, day, **self._where)

    def _team(self, subjects: Sequence[Referent], reading: Reading) -> Iterator[Team]:
        leads = people(self.sentence, self.captures, "lead")
        members = people(self.sentence, self.captures, "member")
        if "leads" in self.flags:
            leads += subjects
        elif "belongs" in self.flags:
            members = [*subjects, *members]
        if leads or members:
            yield Team(leads[0] if leads else None, tuple(members), reading, **self._where)
