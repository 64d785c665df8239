"""The pages of the manual, and their fenced examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = {page.name: page.read_text("utf-8") for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def fenced(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def blocks(page, language):
    found = fenced(PAGES[page], language)
    assert found
    return found
