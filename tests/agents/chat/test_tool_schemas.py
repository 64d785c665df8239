"""Whatever schema a tool has, what is sent is one that the providers take."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retold.agents.chat.tool_schemas import portable
from retold.agents.chat.tools import Bounds, OfferedTool, Offers, Toolkit
from retold.agents.models.interface import Tool
from tests.fakes.schema_rules import anthropic_fault, openai_fault

TEXT = {"type": "string"}
DEFINED = {"Node": {"type": "object", "properties": {"next": {"$ref": "#/definitions/Node"}}}, "Text": TEXT}
WORDS = ["type", "properties", "items", "required", "anyOf", "allOf", "enum", "$ref", "#", "array", "a b", "minimum"]
ANY = st.recursive(
    st.sampled_from([*WORDS, None, True, 1]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4),
    max_leaves=12,
)


@pytest.mark.parametrize(
    ("odd", "mended"),
    [
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "array", "items": [TEXT, TEXT]}, {"type": "array", "items": TEXT}),
        ({"type": "int", "exclusiveMinimum": True, "minimum": 0}, {"type": "integer", "minimum": 0}),
        (TEXT | {"maxLength": 2000, "pattern": "^a", "required": True}, TEXT | {"description": "(pattern: ^a)"}),
        ({"allOf": [{"$ref": "#/definitions/Text"}], "title": "T"}, TEXT),
        ({"$ref": "#/definitions/Node"}, {"type": "object", "properties": {"next": {}}}),
        ({"$ref": "other.json"}, {}),
        ({"oneOf": [TEXT, {"const": 1}]}, {"anyOf": [TEXT, {"enum": [1]}]}),
    ],
)
def test_an_odd_argument_is_mended(odd, mended):
    made = portable({"properties": {"x": odd}, "required": ["x", "gone"], "definitions": DEFINED}).schema

    assert made == {"type": "object", "properties": {"x": mended}, "required": ["x"]}


def test_renamed_arguments_stay_apart():
    made = portable({"properties": {"a b": TEXT, "a_b": TEXT, "a[b": TEXT}, "required": ["a b"]})

    assert made.real_names == {"a_b1": "a b", "a_b2": "a[b"} and made.schema["required"] == ["a_b1"]


@settings(max_examples=60, deadline=None)
@given(ANY, st.dictionaries(st.sampled_from(WORDS), ANY, max_size=3))
def test_any_json_becomes_a_schema_that_the_providers_take(argument, top):
    schema = portable({"properties": {"x": argument}} | top).schema

    assert (anthropic_fault(schema), openai_fault(schema)) == (None, None)


def test_a_tool_that_cannot_be_mended_is_left_out_by_name():
    huge = {"properties": {f"p{at}": TEXT for at in range(3000)}}
    offers = [OfferedTool("s", Tool(name, "", schema), print) for name, schema in (("huge", huge), ("fine", {}))]
    toolkit = Toolkit(Offers(offers), Bounds(10, 10))

    assert [tool.name for tool in toolkit.tools] == ["s__fine"] and "s__huge is left out" in toolkit.notices[0]
