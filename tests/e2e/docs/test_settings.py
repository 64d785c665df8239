"""The docs and the code name the same settings."""

import re

from retold.settings import TASKS
from tests.e2e.docs.pages import PAGES, ROOT

_READ = re.compile(r'(?:\.(?:text|path|number|count|switch)\(|require\([\w.]+, )"([A-Z][A-Z_]+)"|"RETOLD_([A-Z_]+)"')
_OF_A_MODEL = re.compile(rf"((CLAUDE|OPENAI)_)?(({'|'.join(TASKS)})_)?MODEL(_URL)?")  # composed, and told as a rule


def read_by_the_code():
    folders = ("retold", "agents", "projections", "schemas", "streams")
    sources = (path.read_text("utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return {short or whole for source in sources for short, whole in _READ.findall(source)}


def documented():
    return {name for text in PAGES.values() for name in re.findall("RETOLD_([A-Z_]+)", text)}


def test_every_documented_setting_is_read():
    assert {name for name in documented() - read_by_the_code() if not _OF_A_MODEL.fullmatch(name)} == set()


def test_every_setting_that_is_read_is_documented():
    assert read_by_the_code() - documented() == set()
