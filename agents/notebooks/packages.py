"""Package specs: a name, with extras and versions at most, so that pip takes none for an option, URL or path."""

import re
from collections.abc import Iterable

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_VERSION = r" *(?:[=<>~!]=|[<>]) *[0-9][A-Za-z0-9.*+!]*"
_SPEC = re.compile(rf"({_NAME})(?:\[{_NAME}(?:, ?{_NAME})*\])?(?:{_VERSION}(?: *,{_VERSION})*)?")
_FILE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)(\[|$)", re.IGNORECASE)


def is_spec(spec: str) -> bool:
    return len(spec) <= 200 and bool(_SPEC.fullmatch(spec)) and not _FILE.search(spec)


def checked(spec: str) -> str:
    if not is_spec(spec.strip()):
        raise ValueError("is not like `pandas` or `pandas[excel]>=2,<3`; options, URLs and paths are refused")
    return spec.strip()


def merged(earlier: Iterable[str], later: Iterable[str]) -> tuple[str, ...]:
    """A package's later spec takes the place of its earlier one."""
    by_name = {re.sub(r"[._-]+", "-", re.split(r"[^\w.-]", each)[0]).lower(): each for each in (*earlier, *later)}
    return tuple(by_name.values())
