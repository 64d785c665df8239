"""Reading large JSON a piece at a time."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retold.importers.json_stream import Cursor, MalformedJson

LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner), max_leaves=8)


def walked(cursor):
    if cursor.peek() == "{":
        return {key: walked(cursor) for key in cursor.fields()}
    return [item for _, item in cursor.values()] if cursor.peek() == "[" else cursor.value()


@given(VALUES, VALUES, st.integers(1, 9), st.sampled_from([None, 1]))
def test_any_document_reads_the_same_wherever_the_buffer_ends(skipped, value, chunk, indent):
    text = json.dumps({"a": skipped, "b": value}, indent=indent)
    cursor = Cursor(io.StringIO(text), "f", chunk)
    assert [walked(cursor) for key in cursor.fields() if key == "b"] == [value]
    assert cursor.location == f"f:{len(text.splitlines())}"


@given(VALUES, st.data())
def test_any_document_that_is_cut_off_is_refused(value, data):
    text = json.dumps([value])
    with pytest.raises(MalformedJson, match=r"cut off|not valid"):
        Cursor(io.StringIO(text[: data.draw(st.integers(1, len(text) - 1))]), "f", 4).skip()
