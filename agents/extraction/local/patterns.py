"""The notation of the grammars, compiled into matchers over tagged tokens.

    work ~work @job NOUN   a token with this tag: a word, a lemma, a word list, a feature; `_` is any token
    @job.INS.!PLURAL       a token with some tags and without others
    a b   a | b   ( … )    a sequence, a choice, a group
    { a b? c }             these in any order
    a?   a*   a+           optional; repeated, a few times at most
    <phrase>               a named phrase
    >a   !a                what must, or must not, come next
    ^   $                  where a clause opens; where it closes
    name:a                 a capture; `%city:a` captures the value of a predicate
    name=value   #name     a constant; a flag

Phrases cannot recurse, and each keeps one parse for each end, so matching never explodes.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MAX_REPEATS = 8
ANY = "_"
CONDITIONS = ("if", "unless")  # judged after matching, so parses that differ in them are all kept
_END = frozenset({"END", "BREAK"})
_SYMBOL = re.compile(r"<\w+>|%?\w+=[^\s(){}|]+|%?\w+:|[(){}|?*+>!^$]|[^\s(){}|?*+]+")


class Capture(NamedTuple):
    name: str
    start: int
    end: int
    constant: str | None = None
    inner: tuple["Capture", ...] = ()


class Parse(NamedTuple):
    end: int
    captures: tuple[Capture, ...]


class Chart:
    """The tags of one sentence, and the phrases that were found in it so far."""

    def __init__(self, tags: Sequence[frozenset[str]]) -> None:
        self.tags = [*tags, _END]
        self.found: dict[tuple[str, int], list[Parse]] = {}

    def opens(self, at: int) -> bool:
        return at == 0 or "BREAK" in self.tags[at - 1] or "@joint" in self.tags[at - 1]

    def closes(self, at: int) -> bool:
        return "BREAK" in self.tags[at] or "@joint" in self.tags[at]


Matcher = Callable[[Chart, int], list[Parse]]


@dataclass(frozen=True, slots=True)
class Pattern:
    """`first` holds the tags that a match can begin with, so most patterns are never tried."""

    match: Matcher
    first: frozenset[str] = frozenset()
    may_be_empty: bool = True

    def longest(self, chart: Chart, at: int) -> Parse | None:
        """Of equally long parses, the one that is written first wins."""
        return next(iter(self.parses(chart, at)), None)

    def parses(self, chart: Chart, at: int) -> list[Parse]:
        """Longest first."""
        if not self.may_be_empty and self.first.isdisjoint(chart.tags[at]):
            return []
        return sorted(self.match(chart, at), key=lambda parse: -parse.end)


def _token(spelled: str) -> Pattern:
    tags = spelled.split(".")
    wanted = [tag for tag in tags if not tag.startswith("!")]
    needed, barred = frozenset(wanted), frozenset(tag[1:] for tag in tags if tag.startswith("!"))

    def match(chart: Chart, at: int) -> list[Parse]:
        here = chart.tags[at]
        if needed <= here and barred.isdisjoint(here):
            return [Parse(at if here is _END else at + 1, ())]
        return []

    return Pattern(match, frozenset(wanted[:1]), may_be_empty=False)


def _distinct(parses: list[Parse]) -> list[Parse]:
    if len(parses) < 2:
        return parses
    kept: dict[tuple[object, ...], Parse] = {}
    for parse in parses:
        kept.setdefault((parse.end, *(c.constant for c in parse.captures if c.name in CONDITIONS)), parse)
    return list(kept.values())


def _extend(chart: Chart, parses: list[Parse], part: Pattern) -> list[Parse]:
    return [
        Parse(after, captures + more)
        for end, captures in parses
        if part.may_be_empty or not part.first.isdisjoint(chart.tags[end])
        for after, more in part.match(chart, end)
    ]


def _sequence(parts: Sequence[Pattern]) -> Pattern:
    def match(chart: Chart, at: int) -> list[Parse]:
        parses = [Parse(at, ())]
        for part in parts:
            if not (parses := _distinct(_extend(chart, parses, part))):
                break
        return parses

    first: frozenset[str] = frozenset()
    for part in parts:
        first |= part.first
        if not part.may_be_empty:
            return Pattern(match, first, may_be_empty=False)
    return Pattern(match, first)


def _choice(options: Sequence[Pattern]) -> Pattern:
    def match(chart: Chart, at: int) -> list[Parse]:
        here = chart.tags[at]
        likely = (option for option in options if option.may_be_empty or not option.first.isdisjoint(here))
        return _distinct([parse for option in likely for parse in option.match(chart, at)])

    first = frozenset[str]().union(*(option.first for option in options))
    return Pattern(match, first, any(option.may_be_empty for option in options))


def _any_order(parts: Sequence[Pattern]) -> Pattern:
    def rest(chart: Chart, parse: Parse, left: Sequence[Pattern]) -> list[Parse]:
        parses = [
            whole
            for index, part in enumerate(left)
            for longer in _extend(chart, [parse], part)
            if longer.end > parse.end
            for whole in rest(chart, longer, [*left[:index], *left[index + 1 :]])
        ]
        return _distinct([*parses, parse] if all(part.may_be_empty for part in left) else parses)

    first = frozenset[str]().union(*(part.first for part in parts))
    return Pattern(lambda chart, at: rest(chart, Parse(at, ()), parts), first, all(part.may_be_empty for part in parts))


def _repeat(part: Pattern, least: int, most: int) -> Pattern:
    def match(chart: Chart, at: int) -> list[Parse]:
        rounds = [[Parse(at, ())]]
        while len(rounds) <= most and (longer := _distinct(_extend(chart, rounds[-1], part))):
            rounds.append(longer)
        return _distinct([parse for parses in reversed(rounds[least:]) for parse in parses])

    return Pattern(match, part.first, least == 0 or part.may_be_empty)


def _capture(name: str, part: Pattern) -> Pattern:
    def match(chart: Chart, at: int) -> list[Parse]:
        return [Parse(end, (Capture(name, at, end, None, inner),)) for end, inner in part.match(chart, at)]

    return Pattern(match, part.first, part.may_be_empty)


def _constant(name: str, value: str) -> Pattern:
    return Pattern(lambda _, at: [Parse(at, (Capture(name, at, at, value),))])


def _test(holds: Callable[[Chart, int], bool]) -> Pattern:
    return Pattern(lambda chart, at: [Parse(at, ())] if holds(chart, at) else [])


def _remembered(name: str, part: Pattern) -> Pattern:
    def match(chart: Chart, at: int) -> list[Parse]:
        if (parses := chart.found.get((name, at))) is None:
            parses = chart.found[name, at] = part.match(chart, at)
        return parses

    return Pattern(match, part.first, part.may_be_empty)


class Grammar:
    """Named phrases, each a list of alternatives, compiled when first asked for."""

    def __init__(self, phrases: Mapping[str, Sequence[str]]) -> None:
        self._sources = phrases
        self._compiled: dict[str, Pattern] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._sources

    def __getitem__(self, name: str) -> Pattern:
        if name not in self._compiled:
            options = [self._compile(source) for source in self._sources[name]]
            self._compiled[name] = _remembered(name, options[0] if len(options) == 1 else _choice(options))
        return self._compiled[name]

    def _compile(self, source: str) -> Pattern:
        symbols = _SYMBOL.findall(f"({source})")[::-1]
        try:
            pattern = self._element(symbols)
        except IndexError:
            raise ValueError(f"a bracket is not closed in: {source}") from None
        if symbols:
            raise ValueError(f"a bracket is not opened in: {source}")
        return pattern

    def _elements(self, symbols: list[str], *closers: str) -> list[Pattern]:
        parts = []
        while symbols[-1] not in closers:
            parts.append(self._element(symbols))
        return parts

    def _element(self, symbols: list[str]) -> Pattern:
        part = self._primary(symbols)
        if symbols and symbols[-1] in ("?", "*", "+"):
            sign = symbols.pop()
            return _repeat(part, least=int(sign == "+"), most=1 if sign == "?" else MAX_REPEATS)
        return part

    def _primary(self, symbols: list[str]) -> Pattern:
        match symbol := symbols.pop():
            case "(":
                options = []
                while True:
                    parts = self._elements(symbols, "|", ")")
                    options.append(parts[0] if len(parts) == 1 else _sequence(parts))
                    if symbols.pop() == ")":
                        return options[0] if len(options) == 1 else _choice(options)
            case "{":
                parts = self._elements(symbols, "}")
                symbols.pop()
                return _any_order(parts)
            case ">" | "!":
                ahead, wanted = self._primary(symbols), symbol == ">"
                return _test(lambda chart, at: (ahead.longest(chart, at) is not None) == wanted)
            case "^":
                return _test(Chart.opens)
            case "$":
                return _test(Chart.closes)
            case _ if symbol.startswith("<"):
                return self[symbol[1:-1]]
            case _ if symbol.startswith("#"):
                return _constant(symbol[1:], "")
            case _ if "=" in symbol:
                return _constant(*symbol.split("=", 1))
            case _ if symbol.endswith(":"):
                return _capture(symbol[:-1], self._primary(symbols))
            case _:
                return _token(symbol)
