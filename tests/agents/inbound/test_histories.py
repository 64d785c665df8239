"""A model's message list is read in each provider's shape, and only its new turns get new ids."""

import pytest

from retold.agents.inbound.histories import Called, Returned, Said, message_ids, read_history
from retold.schemas.errors import InvalidInput

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
TURNS = [Said("user", "Rain?", ({"kind": "image"},)), Called("c1", "weather", {"city": "Oslo"}), Returned("c1", "wet")]


@pytest.mark.parametrize(
    "messages",
    [
        [
            {"role": "system", "content": "Memory of Ann"},
            {"role": "user", "content": [{"type": "text", "text": "Rain?"}, {"type": "image_url", "image_url": {}}]},
            {"role": "assistant", "content": None, "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "wet"},
        ],
        [
            {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}, {"type": "input_image"}]},
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "id": "fc", "call_id": "c1", **CALL["function"]},
            {"type": "function_call_output", "call_id": "c1", "output": "wet"},
        ],
        [
            {"role": "user", "content": [{"type": "image", "source": {}}, {"type": "text", "text": "Rain?"}]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm"},
                    {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "wet"}]},
        ],
    ],
)
def test_each_providers_shape_gives_the_same_turns(messages):
    assert read_history(messages) == TURNS


def test_a_tools_images_and_files_lose_their_bytes():
    words, own = {"type": "text", "text": "Done"}, [{"type": "file", "source": "wiki"}, {"type": ["image"]}, 5]
    image, file = {"type": "image", "source": {"data": "AAAA"}}, {"type": "input_file", "file_data": "AAAA"}
    messages = [
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [words, image]}]},
        {"type": "function_call_output", "call_id": "2", "output": [file | {"filename": "a.pdf"}]},
        {"type": "computer_call_output", "call_id": "3", "output": {"type": "computer_screenshot", "image_url": "A"}},
        {"role": "tool", "tool_call_id": "4", "content": own},
    ]
    results = [[words, {"kind": "image"}], [{"kind": "file", "name": "a.pdf"}], {"kind": "image"}, own]
    assert [turn.result for turn in read_history(messages)] == results


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"content": "hi"}, "role is missing"),
        ({"role": "human"}, "'human' is unknown"),
        ({"role": "user", "content": 5}, "shape"),
    ],
)
def test_a_bad_message_is_named(message, cause):
    with pytest.raises(InvalidInput, match=rf"messages\[1\].*{cause}"):
        read_history([{"role": "user", "content": "hi"}, message])


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        (["ab", "abcd", "abcd", "abcdef"], "abcdef"),  # a growing history
        (["abcd", "cdef", "efgh"], "abcdefgh"),  # a trimmed one
        (["ab", "cd", "cd", "abcdef"], "abcdef"),  # turn by turn, with a retry
        (["ab", "xy", "abcd", "xyzw", "abcd"], "abxycdzw"),  # two sessions in one chat
        (["abcd", "abcx"], "abcdx"),  # a regenerated reply
        (["p", "r", "p"], "prp"),  # said anew
        (["pn", "rn", "pn"], "pnrnpn"),
        (["abcdef", "abefgh", "abghij"], "abcdefghij"),  # with its middle cut out
        (["abcdef", "stefgh", "stghij"], "abcdefstghij"),  # after a summary
        (["ynyn", "ynynyn"], "ynynyn"),
    ],
)
def test_only_new_turns_are_added(sent, stored):
    kept = {}
    for history in sent:
        said = [Said(("user", "assistant")[at % 2], text) for at, text in enumerate(history)]
        names = message_ids("s", "u1", said, list(kept)[::-1])
        kept |= {name: text for name, text in zip(names, history, strict=True) if name}
    assert "".join(kept.values()) == stored
