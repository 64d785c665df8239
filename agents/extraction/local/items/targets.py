"""Finds the earlier item that a passage follows up. Where two fit equally well, it follows up neither."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from retold.agents.extraction.item_book import BookedItem
from retold.agents.extraction.local.items.passages import Passage, passages

_TRAVEL = frozenset({"trip", "flight", "holiday", "vacation", "visit", "поездка", "рейс", "вылет", "отпуск"})
_SAME_DEED = (
    {"send", "email", "mail", "forward", "share", "отправить", "прислать", "выслать", "скинуть", "переслать"},
    {"pay", "transfer", "refund", "owe", "перевести", "оплатить", "заплатить", "вернуть"},
)
_ANY_DEED = frozenset({"done", "finish", "complete", "ready", "sort", "сделать", "закончить", "готовый", "готово"})
_STEM = 5


class Gist(NamedTuple):
    """What a text is about, in stems. An occasion, such as "trip" or "meeting", says less than the other topics."""

    topics: frozenset[str]
    occasions: frozenset[str]
    names: frozenset[str]
    deeds: frozenset[str]
    choices: frozenset[tuple[str, int]]
    is_travel: bool
    is_negated: bool

    @property
    def all(self) -> frozenset[str]:
        return self.topics | self.occasions


def gist(*parts: Passage) -> Gist:
    terms = [term for part in parts for term in part.terms]

    def stems(*kinds: str) -> frozenset[str]:
        return frozenset(_stem(term.lemma) for term in terms if term.kind in kinds)

    deeds = {term.lemma for term in terms if term.kind == "DELIVER"}
    choices = (part.lexicon.alternatives.get(word) for part in parts for t in part.terms for word in (t.word, t.lemma))
    return Gist(
        topics=frozenset(_stem(term.lemma) for term in terms if term.is_topic) - stems("OCCASION"),
        occasions=stems("OCCASION"),
        names=stems("NAME", "PLACE", "NUMBER", "KIN"),
        deeds=frozenset(deeds.union(*(same for same in _SAME_DEED if same & deeds))),
        choices=frozenset(filter(None, choices)),
        is_travel=any(term.lemma in _TRAVEL or term.kind == "PLACE" for term in terms),
        is_negated=any(term.kind == "NOT" or term.word in ("never", "hate", "dislike") for term in terms),
    )


def _stem(lemma: str) -> str:
    """Cutting joins "стоматолог" and "стоматолога" where the dictionary gave them different lemmas."""
    return lemma if lemma.isascii() else lemma[:_STEM].rstrip("аеиоуыяюйь") or lemma


@lru_cache(maxsize=4096)
def gist_of(text: str) -> Gist:
    return gist(*passages(text))


def named(said: Gist, items: Sequence[BookedItem], dates: Sequence[str | None] = ()) -> BookedItem | None:
    """The one item that shares most of its words. One of `dates` breaks a tie."""
    scores = [(_closeness(said, gist_of(item.text)), bool(item.date and item.date in dates)) for item in items]
    best = max(scores, default=(0, False))
    return items[scores.index(best)] if best[0] and scores.count(best) == 1 else None


def _closeness(said: Gist, known: Gist) -> float:
    shared = said.topics & known.topics
    if said.names - known.all - known.names and known.names - said.all - said.names and len(shared) < 2:
        return 0  # the Rome conference is not the Oslo conference
    if shared:
        is_most = 3 * len(shared) >= min(len(said.topics), len(known.topics))
        return is_most * (len(shared) + len(said.occasions & known.occasions) / 2 + len(said.names & known.names) / 2)
    if said.topics or not said.occasions:
        return 0
    return 0.5 if said.occasions & known.occasions else 0.25 * (said.is_travel and known.is_travel)


def by_deed(said: Gist, items: Sequence[BookedItem]) -> BookedItem | None:
    """ "Sent it" means the one promise to send something."""
    fitting = [item for item in items if (said.deeds - _ANY_DEED) & gist_of(item.text).deeds]
    return fitting[0] if len(fitting) == 1 else None


def covers(said: Gist, known: Gist) -> bool:
    """Whether it names most of what an item is about."""
    return 2 * len(said.all & known.all) > len(known.all)


def does_the_deed(said: Gist, item: BookedItem) -> bool:
    """Reading the report is not sending it."""
    known = gist_of(item.text)
    if known.deeds:
        return bool(said.deeds & (known.deeds | _ANY_DEED))
    return not said.deeds - _ANY_DEED and 3 * len(said.all & known.all) >= 2 * min(len(known.all), 3)


def repeats(said: Gist, item: BookedItem, same_date: bool) -> bool:
    """Whether it says the same in other words, and names nothing more."""
    known = gist_of(item.text)
    if said.is_negated != known.is_negated or said.names - known.names - known.topics or said.choices - known.choices:
        return False
    if said.deeds and known.deeds and not said.deeds & known.deeds:
        return False
    return bool(said.topics & known.topics) and len(said.all - known.all) <= (
        same_date and len(said.all & known.all) > 1
    )


def gives_up(said: Gist, item: BookedItem, *, is_change: bool) -> bool:
    """Whether a new wish takes the place of an old one: aisle seats of window seats."""
    known = gist_of(item.text)
    matters = {matter for matter, _ in said.choices - known.choices} & {matter for matter, _ in known.choices}
    shared = said.topics & known.topics
    if matters and not (said.is_negated or known.is_negated):
        # Each has a scope of its own in "French for recipes" and "German for mail".
        is_scoped = len(said.all - known.all) > 1 and len(known.all - said.all) > 1 and not shared
        return is_change or not (is_scoped or (item.predicate != "instruction" and not shared))
    if said.is_negated != known.is_negated and shared and shared in (said.topics, known.topics):
        return is_change or said.topics == known.topics
    return is_change and 2 * len(shared) >= max(len(known.topics), 1)
