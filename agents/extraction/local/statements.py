"""What a message says, in no particular language, before anyone knows who "you" and "she" are."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from retold.schemas.claims import Gender, Mention, Reading


class Party(Enum):
    SPEAKER = auto()
    ADDRESSEE = auto()
    COMPANION = auto()  # the other half of "we"
    NOBODY = auto()  # an animal or a thing, which a later "he" may mean


@dataclass(frozen=True, slots=True)
class Pronoun:
    gender: Gender | None = None


@dataclass(frozen=True, slots=True)
class Omitted:
    """The subject of "moved to Turin". `continues` is for "and got a dog"."""

    gender: Gender | None = None
    continues: bool = False


@dataclass(frozen=True, slots=True)
class Name:
    name: str
    gender: Gender | None = None
    personal: bool = True  # false where no list knows it as a person's
    famous: bool = False


@dataclass(frozen=True, slots=True)
class Handle:
    handle: str


@dataclass(frozen=True, slots=True)
class Kin:
    """What a word such as "wife" or "boss" makes someone. "Neighbour" has no relation in the ontology."""

    label: str | None
    relation: str | None = None
    role: str | None = None
    gender: Gender | None = None
    former: bool = False


@dataclass(frozen=True, slots=True)
class Relative:
    of: "Referent"
    kin: Kin
    name: Name | None = None


Referent = Party | Pronoun | Omitted | Name | Handle | Relative | Mention


@dataclass(frozen=True, slots=True, kw_only=True)
class Said:
    """Where in the text. What is `asked` counts only once someone says yes."""

    start: int
    end: int
    asked: bool = False
    rule: str | None = field(default=None, compare=False)


class Note(NamedTuple):
    """For `retold explain`: a rule matched these characters, and why its reading was dropped if it was."""

    start: int
    end: int
    rule: str | None
    dropped: str | None = None


@dataclass(frozen=True, slots=True)
class Fact(Said):
    subject: Referent
    predicate: str
    value: str | None  # None for "there" and "it": the one that was just spoken of
    confidence: float
    reading: Reading = Reading.PLAIN
    replaces: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    if_held: str | None = None  # it counts only if the speaker has said that they have this value
    called_off: bool = False  # so with no value, it means the one that was announced


@dataclass(frozen=True, slots=True)
class Kinship(Said):
    """`holder` is the `kin` of `other`."""

    holder: Referent
    kin: Kin
    other: Referent
    confidence: float
    reading: Reading = Reading.PLAIN
    date: str | None = None


@dataclass(frozen=True, slots=True)
class Team(Said):
    lead: Referent | None
    members: tuple[Referent, ...]
    reading: Reading = Reading.PLAIN


@dataclass(frozen=True, slots=True)
class Naming(Said):
    who: Referent
    name: Name


@dataclass(frozen=True, slots=True)
class Appearance(Said):
    """Someone is spoken of. `real` is false for the wife in "if my wife…". "Ann told me" is `familiar`."""

    who: Referent
    real: bool = True
    familiar: bool = False


@dataclass(frozen=True, slots=True)
class Introduction(Said):
    """ "This is my sister Ann": she is here, and may speak next."""

    who: Referent


@dataclass(frozen=True, slots=True)
class Question(Said):
    """`topic` is a predicate, `kin` or `name`; `same` for "and you?", `where` for "where?", or just `news`."""

    subject: Referent
    topic: str


class Stance(Enum):
    YES = "yes"
    NO = "no"
    SAME = "same"  # "me too"
    MINE = "mine"  # "mine is in June"
    INSTEAD = "instead"  # "no, in Leeds"
    OVER = "over"  # "not anymore"
    JOKE = "joke"


@dataclass(frozen=True, slots=True)
class Response(Said):
    stance: Stance
    who: Referent = Party.SPEAKER


Statement = Fact | Kinship | Team | Naming | Appearance | Introduction | Question | Response


class Correction(Enum):
    HINTED = auto()  # "sorry", "oops": a correction only if it changes what was just said
    STATED = auto()  # "typo", "I meant"


@dataclass(frozen=True, slots=True)
class Utterance:
    statements: tuple[Statement, ...] = ()
    vocative: Name | Handle | None = None
    correction: Correction | None = None
