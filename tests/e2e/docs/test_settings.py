"""The docs and the code name the same settings."""

import re

from retold.settings import TASKS, Settings
from tests.e2e.docs.pages import PAGES, ROOT

_READ = re.compile(r'"RETOLD_([A-Z_]+)"')
_OF_A_MODEL = re.compile(rf"((CLAUDE|OPENAI)_)?(({'|'.join(TASKS)})_)?MODEL(_URL)?")  # composed, and told as a rule


def read_by_the_code():
    folders = ("retold", "agents", "projections", "schemas", "streams")
    sources = (path.read_text("utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py"))
    fields = {name.upper() for name, field in Settings.model_fields.items() if not field.validation_alias}
    return (fields - {"ENVIRONMENT"}) | {name for source in sources for name in _READ.findall(source)}


def documented():
    return {name for text in PAGES.values() for name in re.findall("RETOLD_([A-Z_]+)", text)}


def test_every_documented_setting_is_read():
    assert {name for name in documented() - read_by_the_code() if not _OF_A_MODEL.fullmatch(name)} == set()


def test_every_setting_that_is_read_is_documented():
    assert read_by_the_code() - documented() == set()
