"""Notebooks as .ipynb and Markdown files."""

import json

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat import v4

from retold.adapters.notebook_formats import exchange, ipynb, markdown
from retold.adapters.notebook_formats.document import (
    Block,
    Document,
    failure,
    fit_outputs,
    is_spec,
    merged_specs,
    stream,
)
from retold.schemas.errors import InvalidInput

AWKWARD = ["```", "```python", "````", "~~~", "```output", "  ```python", "<!-- #region -->", "<!-- #endregion -->"]
AWKWARD += ["<!-- #endregion+ -->", "<!-- #raw -->", "<!-- #endraw -->", "---", "title: x", "", " ", "x = 1", "Привет"]
sources = st.lists(st.sampled_from(AWKWARD), max_size=5).map("\n".join)
blocks = st.lists(st.builds(Block, st.sampled_from(["code", "markdown", "raw"]), sources), max_size=5).map(tuple)


def cells(document):
    return [(block.type, block.source) for block in document.blocks]


@given(blocks, st.sampled_from(["Plain", 'A "quoted": title\n---', "12"]))
def test_any_cells_come_back_from_either_format(blocks, title):
    document = Document(title, blocks, ("pandas[excel]>=2,<3", "rich"))
    assert exchange.read(markdown.write(document)) == document
    again = exchange.read(ipynb.write(document))
    assert (again.title, cells(again), again.dependencies) == (title, cells(document), document.dependencies)


def test_a_jupyter_file_keeps_its_outputs_ids_metadata_and_attachments():
    outputs = [
        v4.new_output("stream", name="stderr", text="a\nb\n"),
        v4.new_output("display_data", {"image/png": "aGk=", "application/json": {"a": [None]}}, metadata={"w": 3}),
        v4.new_output("execute_result", {"text/plain": "1\n2"}, execution_count=7),
        v4.new_output("error", ename="E", evalue="v", traceback=["\x1b[31mE\x1b[0m"]),
    ]
    original = v4.new_notebook(
        metadata={"title": "T", "kernelspec": {"name": "env", "display_name": "Env"}, "authors": [{"name": "Ann"}]},
        cells=[
            v4.new_markdown_cell("![](attachment:a.png)", attachments={"a.png": {"image/png": "aGk="}}),
            v4.new_code_cell("f()\n", outputs=outputs, execution_count=7, metadata={"tags": ["slow"]}),
        ],
    )
    written = nbformat.reads(ipynb.write(exchange.read(nbformat.writes(original))), 4)
    nbformat.validate(written)
    assert written.cells == original.cells
    assert written.metadata == original.metadata


def test_old_and_sloppy_notebooks_load_and_are_written_valid():
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {"name": ""}, "worksheets": [{"cells": [
        {"cell_type": "heading", "level": 2, "source": ["Old"], "metadata": {}},
        {"cell_type": "code", "language": "python", "input": ["a\n", "b"], "outputs": [], "metadata": {}},
    ]}]}  # fmt: skip
    assert cells(exchange.read(json.dumps(old))) == [("markdown", "## Old"), ("code", "a\nb")]
    sloppy = {
        "cells": [{"cell_type": "code", "id": "x", "source": ["a\0\n", "\ud800"], "metadata": {"n": float("nan")}}] * 2
    }
    document = exchange.read("\ufeff" + json.dumps(sloppy))
    assert cells(document) == [("code", "a\ufffd\n\ufffd")] * 2
    written = json.loads(ipynb.write(Document("T", document.blocks)))
    assert len({cell["id"] for cell in written["cells"]}) == 2
    nbformat.validate(written)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"cells": [', "not JSON.*line 1"),
        ('{"cells": [\n<<<<<<< HEAD\n', "merge conflict"),
        ('{"name": "package"}', "no list of `cells`"),
        ('{"cells": [], "nbformat": 9}', "nbformat 9"),
        ('{"cells": [3]}', "not as nbformat has them"),
        ('{"cells": [{"cell_type": "sql", "source": ""}]}', "cell 1 needs"),
        ('{"cells": [{"cell_type": "code", "outputs": [{"output_type": "x"}]}]}', "cell 1 has an output"),
        ('{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "is in R"),
        ('{"cells": ' + "[" * 5000, "nested"),
        (" \n", "empty"),
    ],
    ids=lambda item: item[:20],
)
def test_a_broken_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        exchange.read(text)


def test_markdown_is_read_as_people_write_it():
    text = (
        "\ufeff---\ntitle: Sales\nauthor: Ann\njupyter:\n  kernelspec: {}\ndependencies:\n  - pandas\n  - -e .\n---\n"
        "Intro\n\n````text\n```python\nnot code\n```\n````\n~~~ {.python}\na = 1\n~~~\n```Py title='b'\nb = 2\n```\n"
        "```output\n2\n```\n1. Like so:\n   ```python\n   example\n   ```\n```{python}\nopen"
    )
    document = exchange.read(text.replace("\n", "\r\n"))
    assert (document.title, document.dependencies) == ("Sales", ("pandas",))
    assert cells(document) == [
        ("raw", "---\nauthor: Ann\n---"),
        ("markdown", "Intro\n\n````text\n```python\nnot code\n```\n````"),
        ("code", "a = 1"),
        ("code", "b = 2"),
        ("markdown", "1. Like so:\n   ```python\n   example\n   ```"),
        ("code", "open"),
    ]
    assert document.blocks[3].outputs == (stream("stdout", "2\n"),)
    assert ["line 30" in document.warnings[0], "'-e .'" in document.warnings[1]] == [True, True]


def test_a_flood_of_output_hides_no_error():
    error = failure("ValueError", "bad")
    kept, cut = fit_outputs([stream("stdout", "\x01é" * 9000), error], 1024)
    assert cut
    assert [kept[0].text[:2], kept[1]] == ["\x01é", error]
    assert sum(len(item.model_dump_json(exclude_none=True).encode()) for item in kept[:-1]) <= 1024
    assert error in fit_outputs([*[stream("stdout", "a")] * 100, error], 1024)[0]


@pytest.mark.parametrize("spec", ["numpy", "ruamel.yaml", "a[b,c]>=1.0, <2", "torch==2.1.*", "x ~= 1.2"])
def test_a_package_with_extras_and_versions_is_a_spec(spec):
    assert is_spec(spec)


def test_options_urls_and_paths_are_no_specs():
    refused = ["-r x", "--pre", ".", "../x", "/x", "a/b", "x.whl", "x.tar.gz[e]", "a==1.zip", "a @ file:///x", "a b"]
    refused += ["git+https://example.invalid/x", "a\n-e .", "a\n", "a; os_name=='posix'", "~", ""]
    assert [item for item in refused if is_spec(item)] == []
    assert merged_specs(["My_Lib==1", "b"], ["my-lib>=2"]) == ("my-lib>=2", "b")
