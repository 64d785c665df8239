"""One damaged byte does not change how the rest of a file is read."""

import pytest

from retold.importers.sources import encoding_of


@pytest.mark.parametrize(
    ("text", "legacy"), [("Привет, как твои дела сегодня", "cp1251"), ("今天天气很好，我们去公园吧", "gb18030")]
)
def test_utf_8_with_a_bad_byte_stays_utf_8_and_a_code_page_is_still_told(text, legacy):
    assert encoding_of("file", text.encode() + b" \xff ") == "utf-8"
    assert encoding_of("file", (text * 5).encode(legacy)) == legacy
