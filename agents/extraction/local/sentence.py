"""A sentence made ready for the grammar: adverbs, negations and dates are lifted out of it as marks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from retold.agents.extraction.local.language import Language, Token, hidden
from retold.agents.extraction.local.patterns import Capture, Chart, Grammar, Parse

_NUMBERED_LISTS = {"month": "@month", "weekday": "@weekday", "count": "@number", "unit": "@unit", "day": "@ordinal"}


@dataclass(frozen=True, slots=True)
class Mark:
    """What was lifted out before the token `at`: its flags, and the parts of a date."""

    at: int
    start: int
    end: int
    parts: dict[str, str]


class Sentence:
    """`of_media` says that its message speaks of films, books or songs."""

    def __init__(
        self, every: list[Token], question: bool, language: Language, grammar: Grammar, *, of_media: bool = False
    ) -> None:
        self.language = language
        self.grammar = grammar
        self.tokens: list[Token] = []
        self.marks: list[Mark] = []
        self.chart = Chart([token.tags for token in every])
        if titles := self._titles(of_media):
            for title in reversed(titles):
                every[title.start : title.end] = [hidden(every[title.start : title.end])]
            self.chart = Chart([token.tags for token in every])
        self.cues = language.cues(every)
        self._lift(every)
        if self.marks:
            self.chart = Chart([token.tags for token in self.tokens])
        self.inverted = False
        self._asked = self._find_questions(question)
        self.asks = bool(self._asked)

    def find(self, phrase: str, at: int) -> Parse | None:
        return self.grammar[phrase].longest(self.chart, at)

    def finds(self, phrase: str) -> Iterator[Parse]:
        """Its longest match at each token."""
        return filter(None, map(partial(self.grammar[phrase].longest, self.chart), self.starts(phrase)))

    def starts(self, phrase: str) -> Sequence[int]:
        """The only places where it can match: none, in a sentence without its cues."""
        pattern, tags = self.grammar[phrase], self.chart.tags
        if any(map(self.chart.present.isdisjoint, pattern.needs)):
            return ()
        return [at for at, here in enumerate(tags) if pattern.anywhere or not pattern.first.isdisjoint(here)]

    def parses(self, phrase: str, at: int) -> list[Parse]:
        return self.grammar[phrase].parses(self.chart, at)

    def has(self, at: int, *tags: str) -> bool:
        return 0 <= at < len(self.tokens) and not self.tokens[at].tags.isdisjoint(tags)

    def clause_end(self, at: int) -> int:
        while not self.chart.closes(at):
            at += 1
        return at

    def marks_in(self, first: int, last: int) -> list[Mark]:
        return [mark for mark in self.marks if first <= mark.at <= last]

    def span(self, start: int, end: int, marks: Iterable[Mark] = ()) -> tuple[int, int]:
        """The characters that these tokens and marks cover."""
        parts: list[Token | Mark] = [*self.tokens[start:end], *marks]
        return min((part.start for part in parts), default=0), max((part.end for part in parts), default=0)

    def asked(self, at: int) -> bool:
        return at in self._asked

    def unreal(self, at: int, *, fiction_only: bool = False) -> bool:
        """Whether a condition, a wish or a story governs this token."""
        near = not fiction_only
        for token in reversed(self.tokens[:at]):
            if "@fiction" in token.tags or (near and "@unreal" in token.tags):
                return True
            near = near and not token.tags & {"BREAK", "@contrast"}
        return any(found.end <= at for found in self.finds("reported"))

    def quoted(self, at: int, end: int) -> bool:
        """Whether the "I" of this clause stands in what another said or believes."""
        stops = [place for place in range(at) if self.has(place, "BREAK", "@contrast")]
        opened = any(max(stops, default=-1) < found.end <= at for found in self.finds("quoting"))
        return opened or bool(self.find("attribution", self.clause_end(end)))

    def _titles(self, of_media: bool) -> list[Capture]:
        """Of films, books and songs that read like a statement: in order, and none inside another."""
        if "@first_person" not in self.chart.present:
            return []
        phrases = ("work", "likely_work") if of_media and "likely_work" in self.grammar else ("work",)
        found = [parse.captures[0] for phrase in phrases for parse in self.finds(phrase)]
        titles: list[Capture] = []
        for title in sorted(found, key=lambda title: title.start):
            if not titles or titles[-1].end <= title.start:
                titles.append(title)
        return titles

    def _lift(self, tokens: Sequence[Token]) -> None:
        chart, at, mark, starts = self.chart, 0, self.grammar["mark"], set(self.starts("mark"))
        while at < len(tokens):
            found = mark.longest(chart, at) if at in starts else None
            if found is None or found.end == at:
                self.tokens.append(tokens[at])
                at += 1
                continue
            for captures in _dates_apart(found.captures):
                parts = {capture.name: _part(capture, tokens) for capture in captures}
                self.marks.append(Mark(len(self.tokens), tokens[at].start, tokens[found.end - 1].end, parts))
            at = found.end

    def _find_questions(self, question_mark: bool) -> set[int]:
        """The tokens that are asked about: in "I'm a nurse, and you?" the nurse is not in doubt."""
        length = len(self.tokens)
        breaks = {-1, *(at for at, token in enumerate(self.tokens) if "BREAK" in token.tags)}
        run_ons = {at for at in self.starts("run_on") if self.find("run_on", at)}
        starts = [at for at in range(length) if at not in breaks and (at - 1 in breaks or at in run_ons)]
        asked: set[int] = set()
        asking = False
        for at, end in pairwise([*starts, length + 1]):
            if self.find("question_opening", at) or (question_mark and self.find("question_word", at)):
                asking = True
                self._restore_order(at)
            elif asking and self.find("statement_opening", at):
                asking = False
            if asking:
                asked.update(range(at, end))
        if question_mark and not asked:
            last = starts[-1] if starts and not self.find("question_tag", starts[-1]) else 0
            asked.update(range(last, length + 1))
        return asked

    def _restore_order(self, at: int) -> None:
        """Reads "are you a nurse" as "you are a nurse", so that one rule serves both."""
        if found := self.find("inversion", at):
            verb, self.inverted = found.captures[0].start, True
            self.tokens.insert(found.end - 1, self.tokens.pop(verb))
            self.chart = Chart([token.tags for token in self.tokens])


def _dates_apart(captures: tuple[Capture, ...]) -> list[tuple[Capture, ...]]:
    """ "From 2015 to 2018" is two marks."""
    return [capture.inner for capture in captures if capture.name == "date"] or [captures]


def _part(capture: Capture, tokens: Sequence[Token]) -> str:
    if capture.constant is not None:
        return capture.constant
    token = tokens[capture.start]
    return token.entries.get(_NUMBERED_LISTS.get(capture.name, "@number"), token.text)
