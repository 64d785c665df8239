"""Says whom a passage is about, and to whom a promise is made."""

from collections.abc import Sequence
from itertools import pairwise

from retold.agents.extraction.local.history import History
from retold.agents.extraction.local.items.lexicon import Term
from retold.agents.extraction.local.items.passages import Passage
from retold.agents.extraction.local.resolver import MentionResolver, Position
from retold.agents.extraction.local.statements import Appearance, Name, Omitted, Party, Pronoun, Referent, Relative
from retold.schemas.claims import Gender, Mention

_BEFORE_SUBJECT = frozenset({"FILLER", "JOINT", "SIGN", "DATE", "LATELY", "INSTEAD", "REMEMBER"})
_BEFORE_VERB = frozenset({"FILLER", "SIGN", "DATE", "LATELY", "INSTEAD", "ALWAYS", "HABIT", "NOT"})
_PRONOUNS: dict[str, Gender] = {"he": "male", "his": "male", "он": "male", "она": "female", "she": "female"}
_PRONOUNS |= {"her": "female", "него": "male", "ему": "male", "нее": "female", "ей": "female"}
_LEAD_IN = 12  # terms in which "last week in Oslo my sister…" may still come to its subject


class Owners:
    """For the last message of a history."""

    def __init__(self, history: History) -> None:
        self._history, self._line = history, len(history.lines) - 1
        self._resolver = MentionResolver(history)
        self.speaker = self._resolver.speaker(self._line)

    def of(self, passage: Passage, predicate: str) -> Mention | None:
        """None where the words don't say who, or speak of the listener, or of a stranger."""
        who = self._subject(passage, predicate)
        mention = who and self._resolver.resolve(who, Position(self._line, passage.start))
        if not mention or mention.unclear:
            return None
        if predicate != "health" and isinstance(who, Relative) and not who.name and "I" in passage.kinds:
            return self.speaker  # "my friend is in Oslo and I'll visit her" is more use on me than on a nameless friend
        if isinstance(who, Name) and not mention.id:
            return self._resolver.participant(who.name) or (mention if _is_first_name(who, passage) else None)
        if isinstance(who, Pronoun) and mention.name and not (mention.id or mention.via):
            return self._resolver.participant(mention.name)
        return mention

    def promised(self, passage: Passage, owner: Mention) -> Mention | None:
        """Whom the sentence names as the one who gets it, or else whom it is said to."""
        if owner != self.speaker:
            return self.speaker if "ME" in passage.kinds else None
        position = Position(self._line, passage.start)
        for said in self._appearances(passage) if "YOU" not in passage.kinds else ():
            before = [term for term in passage.terms if term.end <= said.start]
            if before and (before[-1].kind == "PROMISE" or before[-1].lemma in ("tell", "send", "pay", "owe", "to")):
                named = self._resolver.participant(said.who.name) if isinstance(said.who, Name) else None
                if (mention := named or self._resolver.resolve(said.who, position)) and not mention.unclear:
                    return mention
        you = self._resolver.resolve(Party.ADDRESSEE, position)
        if not you or you.unclear:
            you = self._asker()
        return you if you != owner else None

    def _asker(self) -> Mention | None:
        """In a group, a promise answers the latest request."""
        me = self._history.lines[-1].message.sender
        for at in list(self._history.recent(self._line))[:3]:
            message = self._history.lines[at].message
            if message.sender.id != me.id and message.sender.role == "user" and "?" in message.text:
                return message.sender.mention()
        return None

    def _appearances(self, passage: Passage) -> list[Appearance]:
        statements = self._history.lines[-1].reader.utterance.statements
        return [s for s in statements if isinstance(s, Appearance) and passage.start <= s.start < passage.end]

    def _subject(self, passage: Passage, predicate: str) -> Referent | None:
        if predicate == "instruction":
            return Party.SPEAKER
        terms, opens = passage.terms, True
        people = {said.start: said for said in self._appearances(passage)}
        for at, term in enumerate(terms[:_LEAD_IN]):
            if term.kind in ("I", "WE") or term.form.endswith("1"):
                return Party.SPEAKER
            if said := people.get(term.start):
                after = [later for later in terms if later.start >= said.end]
                if _is_subject(said.who, after, opens, predicate) and not _involves_speaker(after, predicate):
                    return said.who
            elif opens and _is_unlisted_name(term, terms[at + 1 :]):
                return Name(term.word.title())
            if term.kind in ("MY", "ME"):
                return Party.SPEAKER
            if term.word in _PRONOUNS and (opens or term.kind == "HE"):
                return Party.SPEAKER if _involves_speaker(terms, predicate) else Pronoun(_PRONOUNS[term.word])
            if opens and term.kind in ("YOU", "THEY") and not passage.is_personal:
                return Party.SPEAKER if predicate == "commitment" else None
            is_subject = opens and term.kind in ("NAME", "KIN") and any(_is_verb(terms[at + by :]) for by in (1, 2))
            if is_subject and not passage.is_personal and predicate != "commitment":
                return None
            if opens and "PAST" in term.tags and (gender := _gender(term)):
                return Omitted(gender)
            opens = opens and (term.kind in _BEFORE_SUBJECT or term.word in ("у", "that", "что"))
        return Party.SPEAKER


def is_same(one: Mention, other: Mention) -> bool:
    return one.id == other.id if one.id or other.id else (one.name, one.via) == (other.name, other.via)


def _is_first_name(who: Name, passage: Passage) -> bool:
    """Alone, since a surname marks a public figure as often as not, even one in lower case."""
    after = (later for term, later in pairwise(passage.terms) if term.word == who.name.lower())
    return (
        who.personal and " " not in who.name and not any(term.form in ("NOUN", "") and term.is_topic for term in after)
    )


def _is_subject(who: Referent, after: Sequence[Term], opens: bool, predicate: str) -> bool:
    if not after or who is Party.NOBODY or after[0].kind == "JOINT":
        return False
    if after[0].word == "'s" and not (len(after) > 1 and after[1].form in ("ING", "PAST")):
        return opens and predicate in ("health", "possession", "preference")  # "my sister's wedding" is in my diary
    if predicate == "commitment" and any(term.form.endswith("1") for term in after[:4]):
        return False  # "мам в субботу починю"
    if after[0].word == "," and not isinstance(who, Relative):
        return False  # spoken to
    return opens or (_is_verb(after) and isinstance(who, Relative))


def _involves_speaker(terms: Sequence[Term], predicate: str) -> bool:
    """ "My aunt took me to Rome" happened to me."""
    return predicate in ("event", "plan", "note") and any(term.kind == "ME" for term in terms)


def _is_verb(terms: Sequence[Term]) -> bool:
    term = next((term for term in terms if term.kind not in _BEFORE_VERB), None)
    return bool(term and (term.tags & {"PAST", "THIRD", "FUTURE"} or term.kind == "WILL"))


def _is_unlisted_name(term: Term, after: Sequence[Term]) -> bool:
    """A word that no dictionary has, before a verb and "his" or "her"."""
    is_unknown = term.kind in ("NAME", "WORD") and "COMMON" not in term.tags and term.word.isalpha()
    return is_unknown and _is_verb(after) and any(later.word in ("his", "her") for later in after[:4])


def _gender(verb: Term) -> Gender | None:
    return "female" if "SHE" in verb.tags else "male" if "HE" in verb.tags else None
