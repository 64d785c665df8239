"""Retold is not on PyPI, so advice to install it by name would fetch a stranger's package."""

import re

from tests.e2e.docs.pages import PAGES, ROOT

_BY_NAME = re.compile(r"\b(?:install|add|uvx) (?:-\S+ )*['\"]?retold\b(?! --| http)")


def test_no_page_or_message_advises_installing_by_name():
    folders = ("retold", "agents", "projections", "schemas", "streams", "examples")
    sources = {str(path): path.read_text("utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py")}
    assert [name for name, text in (PAGES | sources).items() if _BY_NAME.search(text)] == []
