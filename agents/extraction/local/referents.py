"""Builds referents from what the grammar captured in a phrase such as "my sister's husband Tom"."""

from collections.abc import Iterable, Sequence

from retold.agents.extraction.local.patterns import Capture
from retold.agents.extraction.local.sentence import Sentence
from retold.agents.extraction.local.statements import Handle, Kin, Name, Party, Pronoun, Referent, Relative

_PRONOUNS: dict[str, Referent] = {
    "me": Party.SPEAKER,
    "we": Party.SPEAKER,
    "you": Party.ADDRESSEE,
    "he": Pronoun("male"),
    "she": Pronoun("female"),
    "someone": Pronoun(),
    "animal": Party.NOBODY,
}


def named(captures: Iterable[Capture], name: str) -> list[Capture]:
    return [capture for capture in captures if capture.name == name]


def people(sentence: Sentence, captures: Iterable[Capture], name: str) -> list[Referent]:
    """Everyone in the captures of that name."""
    return [who for capture in named(captures, name) for who in referents(sentence, capture.inner)]


def referents(sentence: Sentence, captures: Sequence[Capture], owner: Referent | None = None) -> list[Referent]:
    """Several for "my sons Tom and Ben", and for "my parents"; none for "my sons"."""
    names = [name_of(sentence, capture) for capture in named(captures, "name")]
    if kin := kin_of(sentence, captures):
        owners = people(sentence, captures, "of")
        if not named(captures, "of"):
            owners = [owner or _possessor(sentence, named(captures, "kin")[0].start)]
        if not owners:
            return []
        if len(names) == 1 and not named(captures, "of") and {names[0].gender, kin.gender} == {"female", "male"}:
            return [Relative(names[0], kin)]  # "у брата Маши"
        if names:
            return [Relative(owners[0], kin, name) for name in names]
        if not sentence.has(named(captures, "kin")[0].start, "PLURAL"):
            return [Relative(owners[0], kin)]
        both = (
            parent for parent in sentence.language.kin.values() if parent.role == kin.role == "parent" and parent.gender
        )
        return [Relative(owners[0], parent) for parent in both]
    for capture in captures:
        if capture.name == "handle":
            return [Handle(sentence.tokens[capture.start].text[1:])]
        if capture.name in _PRONOUNS:
            return [_PRONOUNS[capture.name]]
    return list(names)


def _possessor(sentence: Sentence, at: int) -> Referent:
    """Whose wife a bare "жена" is: in "Петя приехал с женой" his, and in a question the addressee's."""
    for start in range(at - 1, -1, -1):
        if sentence.has(start, "BREAK"):
            break
        if (found := sentence.find("possessor", start)) and found.end <= at:
            return referents(sentence, found.captures)[0]
    return Party.ADDRESSEE if sentence.asked(at) else Party.SPEAKER


def name_of(sentence: Sentence, capture: Capture) -> Name:
    before = sentence.tokens[capture.start - 1] if capture.start else None
    return sentence.language.name(sentence.tokens[capture.start : capture.end], before)


def kin_of(sentence: Sentence, captures: Sequence[Capture]) -> Kin | None:
    """From a word, or from a constant such as `kin=marriage.spouse`."""
    for capture in named(captures, "kin"):
        if capture.constant:
            relation, _, role = capture.constant.partition(".")
            return Kin(None, relation, role)
        kin = sentence.language.kin[sentence.tokens[capture.start].entries["@kin"]]
        if former := named(captures, "former"):
            word = sentence.tokens[former[0].start].text.lower()
            return Kin(f"{word} {kin.label}", kin.relation, kin.role, kin.gender, former=True)
        return kin
    return None
