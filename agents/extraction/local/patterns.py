"""The notation of the grammars, compiled into matchers over tagged tokens.

    work ~work @job NOUN   a token with this tag: a word, a lemma, a word list, a feature; `_` is any token
    @job.INS.!PLURAL       a token with some tags and without others
    a b   a | b   ( … )    a sequence, a choice, a group
    { a b? c }             these in any order
    a?   a*   a+           optional; repeated, a few times at most
    <phrase>               a named phrase
    >a   !a                what must, or must not, come next
    &NOUN                  the token before has this tag
    ^   $                  where a clause opens; where it closes
    name:a                 a capture; `%city:a` captures the value of a predicate
    name=value   #name     a constant; a flag

Phrases cannot recurse, and each keeps one parse for each end, so matching never explodes.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from retold.agents.extraction.local.prefilter import Prefilter

MAX_REPEATS = 8
_FEW = 12  # alternatives, for which a prefilter costs more than it saves
ANY = "_"
CONDITIONS = ("if", "unless")  # judged after matching, so parses that differ in them are all kept
_FREQUENT = frozenset({ANY, "WORD", "NOUN", "VERB", "ADJ", "BREAK", "END", "OPENING"})
_OPENING = frozenset({"OPENING"})
_CLOSING = frozenset({"BREAK", "@joint"})
_END = frozenset({"END", "BREAK"})
_SYMBOL = re.compile(r"<\w+>|%?\w+=[^\s(){}|]+|%?\w+:|[(){}|?*+>!^$]|[^\s(){}|?*+]+")


def symbols(source: str) -> list[str]:
    return _SYMBOL.findall(source)


class Capture(NamedTuple):
    name: str
    start: int
    end: int
    constant: str | None = None
    inner: tuple["Capture", ...] = ()


class Parse(NamedTuple):
    end: int
    captures: tuple[Capture, ...]


_Found = list[tuple[int, tuple[Capture, ...]]]  # parses as plain tuples, which are quicker to make


@lru_cache(maxsize=20_000)
def _opening(tags: frozenset[str]) -> frozenset[str]:
    return tags | _OPENING


class Chart:
    """The tags of one sentence, and the phrases that were found in it so far."""

    def __init__(self, tags: Sequence[frozenset[str]]) -> None:
        self.tags = [
            here if _CLOSING.isdisjoint(before) else _opening(here) for before, here in pairwise([_END, *tags, _END])
        ]
        self.present = _END.union(*tags)
        self.found: dict[tuple[str, int], _Found] = {}
        self.viable: dict[Prefilter, int] = {}

    def opens(self, at: int) -> bool:
        return at == 0 or self.closes(at - 1)

    def closes(self, at: int) -> bool:
        return not _CLOSING.isdisjoint(self.tags[at])


@dataclass(frozen=True, slots=True)
class Pattern:
    """A match begins at one of the tags `first`, unless it can begin `anywhere`, and its sentence has a tag
    from each of `needs`. So most patterns are never tried."""

    match: Callable[[Chart, int], _Found]
    first: frozenset[str] = frozenset()
    anywhere: bool = True
    needs: tuple[frozenset[str], ...] = ()
    is_plain: bool = False  # it is one token, and any that has a tag of `first`

    def longest(self, chart: Chart, at: int) -> Parse | None:
        """Of equally long parses, the one that is written first wins."""
        if not self.anywhere and self.first.isdisjoint(chart.tags[at]):
            return None
        found = self.match(chart, at)
        return Parse._make(max(found, key=lambda parse: parse[0])) if found else None

    def parses(self, chart: Chart, at: int) -> list[Parse]:
        """Longest first."""
        if not self.anywhere and self.first.isdisjoint(chart.tags[at]):
            return []
        found = self.match(chart, at)
        return sorted(map(Parse._make, found), key=lambda parse: -parse.end) if found else []


@cache
def _token(spelled: str) -> Pattern:
    tags = spelled.split(".")
    wanted = [tag for tag in tags if not tag.startswith("!")]
    needed, excluded = frozenset(wanted), frozenset(tag[1:] for tag in tags if tag.startswith("!"))

    def match(chart: Chart, at: int) -> _Found:
        here = chart.tags[at]
        if needed <= here and excluded.isdisjoint(here):
            return [(at if "END" in here else at + 1, ())]
        return []

    first = frozenset(sorted(wanted, key=lambda tag: tag == "TITLE" or tag in _FREQUENT)[:1])
    return Pattern(match, first, False, (first,), is_plain=len(tags) == len(wanted) == 1 and _END.isdisjoint(tags))


def _one_of(tags: frozenset[str]) -> Pattern:
    def match(chart: Chart, at: int) -> _Found:
        return [] if tags.isdisjoint(chart.tags[at]) else [(at + 1, ())]

    return Pattern(match, tags, False, (tags,), is_plain=True)


def _distinct(found: _Found) -> _Found:
    if len(found) < 2:
        return found
    kept: dict[tuple[object, ...], tuple[int, tuple[Capture, ...]]] = {}
    for end, captures in found:
        kept.setdefault((end, *[(c.name, c.constant) for c in captures if c.name in CONDITIONS]), (end, captures))
    return list(kept.values())


def _extend(chart: Chart, found: _Found, part: Pattern) -> _Found:
    longer: _Found = []
    for end, captures in found:
        if part.anywhere or not part.first.isdisjoint(chart.tags[end]):
            for after, more in part.match(chart, end):
                longer.append((after, captures + more))
    return _distinct(longer) if len(found) > 1 else longer


@cache
def _commonness(need: frozenset[str]) -> tuple[int, list[str]]:
    """A guess at how many sentences have one of these tags: features and short words are everywhere."""
    return sum(20 if tag.isupper() or len(tag) < 4 else 5 if len(tag) == 4 else 1 for tag in need), sorted(need)


def _rarest(parts: Sequence[Pattern]) -> tuple[frozenset[str], ...]:
    """What the parts need, without the features that nearly every sentence has."""
    needs = {need for part in parts for need in part.needs if need.isdisjoint(_FREQUENT)}
    return tuple(sorted(needs, key=_commonness))[:4]


def _sequence(parts: Sequence[Pattern]) -> Pattern:
    needs = _rarest(parts)

    def match(chart: Chart, at: int) -> _Found:
        for need in needs:
            if need.isdisjoint(chart.present):
                return []
        found: _Found = [(at, ())]
        tags = chart.tags
        for part in parts:
            if len(found) > 1:
                found = _extend(chart, found, part)
            else:  # nearly always, so it is spelled out for speed
                end, captures = found[0]
                if not part.anywhere and part.first.isdisjoint(tags[end]):
                    return []
                if part.is_plain:
                    found = [(end + 1, captures)]
                    continue
                found = part.match(chart, end)
                if captures:
                    found = [(after, captures + more) for after, more in found]
            if not found:
                break
        return found

    first: frozenset[str] = frozenset()
    opens = bool(parts) and parts[0] is _START
    for part in parts[opens:]:  # what follows `^` is rarer than `^` itself
        first |= part.first
        if not part.anywhere:
            return Pattern(match, first, False, needs)
    return Pattern(match, _OPENING, False, needs) if opens else Pattern(match, first)


def _choice(options: Sequence[Pattern]) -> Pattern:
    first = frozenset[str]().union(*(option.first for option in options))
    if all(option.is_plain for option in options):
        return _one_of(first)
    needs = [_rarest([option]) for option in options]
    prefilter = Prefilter([None if o.anywhere else o.first for o in options], needs) if len(options) > _FEW else None

    def match(chart: Chart, at: int) -> _Found:
        found: _Found = []
        here = chart.tags[at]
        if prefilter is None:
            for option in options:
                if option.anywhere or not option.first.isdisjoint(here):
                    found += option.match(chart, at)
        elif bits := prefilter.beginning_with(here):
            if prefilter not in chart.viable:
                chart.viable[prefilter] = prefilter.within(chart.present)
            bits &= chart.viable[prefilter]
            while bits:
                lowest = bits & -bits
                found += options[lowest.bit_length() - 1].match(chart, at)
                bits ^= lowest
        return _distinct(found) if len(found) > 1 else found

    either = (frozenset[str]().union(*(need[0] for need in needs)),) if all(needs) else ()
    return Pattern(match, first, any(option.anywhere for option in options), either)


def _any_order(parts: Sequence[Pattern]) -> Pattern:
    needs = _rarest(parts)

    def rest(chart: Chart, so_far: _Found, left: Sequence[Pattern]) -> _Found:
        found: _Found = []
        for index, part in enumerate(left):
            for longer in _extend(chart, so_far, part):
                if longer[0] > so_far[0][0]:
                    found += rest(chart, [longer], [*left[:index], *left[index + 1 :]])
        return _distinct(found + so_far if all(part.anywhere for part in left) else found)

    def match(chart: Chart, at: int) -> _Found:
        return [] if any(need.isdisjoint(chart.present) for need in needs) else rest(chart, [(at, ())], parts)

    first = frozenset[str]().union(*(part.first for part in parts))
    return Pattern(match, first, all(part.anywhere for part in parts), needs)


def _repeat(part: Pattern, least: int, most: int) -> Pattern:
    def match(chart: Chart, at: int) -> _Found:
        latest: _Found = [(at, ())]
        found = [] if least else latest
        if not part.anywhere and part.first.isdisjoint(chart.tags[at]):
            return found
        if most == 1:
            return _distinct(part.match(chart, at) + found)
        for _ in range(most):
            if not (latest := _extend(chart, latest, part)):
                break
            found = latest + found
        return _distinct(found)

    return Pattern(match, part.first, least == 0 or part.anywhere, part.needs if least else ())


def _capture(name: str, part: Pattern) -> Pattern:
    def match(chart: Chart, at: int) -> _Found:
        found = part.match(chart, at)
        return found and [(end, (Capture(name, at, end, None, inner),)) for end, inner in found]

    return replace(part, match=match, is_plain=False)


def _constant(name: str, value: str) -> Pattern:
    @cache
    def parses(at: int) -> _Found:
        return [(at, (Capture(name, at, at, value),))]

    return Pattern(lambda _, at: parses(at))


def _border(tags: frozenset[str]) -> Pattern:
    return Pattern(lambda chart, at: [] if tags.isdisjoint(chart.tags[at]) else [(at, ())], tags, False)


_START = _border(_OPENING)


def _ahead(part: Pattern, wanted: bool) -> Pattern:
    def match(chart: Chart, at: int) -> _Found:
        may_match = part.anywhere or not part.first.isdisjoint(chart.tags[at])
        return [(at, ())] if bool(may_match and part.match(chart, at)) == wanted else []

    return replace(part, match=match, is_plain=False) if wanted else Pattern(match)


def _behind(token: Pattern) -> Pattern:
    return Pattern(lambda chart, at: [(at, ())] if at and token.match(chart, at - 1) else [])


def _remembered(name: str, part: Pattern) -> Pattern:
    def match(chart: Chart, at: int) -> _Found:
        if (found := chart.found.get((name, at))) is None:
            found = chart.found[name, at] = part.match(chart, at)
        return found

    return replace(part, match=match)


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

    def compile(self) -> None:
        for name in self._sources:
            self[name]

    def _compile(self, source: str) -> Pattern:
        left = symbols(f"({source})")[::-1]
        try:
            pattern = self._element(left)
        except IndexError:
            raise ValueError(f"a bracket is not closed in: {source}") from None
        if left:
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
                return _ahead(self._primary(symbols), wanted=symbol == ">")
            case "^":
                return _START
            case "$":
                return _border(_CLOSING)
            case _ if symbol.startswith("<"):
                return self[symbol[1:-1]]
            case _ if symbol.startswith("&"):
                return _behind(_token(symbol[1:]))
            case _ if symbol.startswith("#"):
                return _constant(symbol[1:], "")
            case _ if "=" in symbol:
                return _constant(*symbol.split("=", 1))
            case _ if symbol.endswith(":"):
                return _capture(symbol[:-1], self._primary(symbols))
            case _:
                return _token(symbol)
