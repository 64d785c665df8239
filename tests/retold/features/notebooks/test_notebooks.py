"""Notebooks and cells as records, and as files in a root."""

import pytest

from retold.features.notebooks.listing import NotebookOperations
from retold.features.operation import Access, Call, Scope
from retold.features.thinking.records import change_state
from retold.features.work.commands import run_in
from retold.features.work.thoughts import create_thought_chain
from retold.schemas.errors import Conflict, Forbidden, InvalidInput, NotFound, StaleVersion
from retold.schemas.work.thoughts import RootBound
from retold.streams.runtime.commands import execute

TEXT = "# Sums\n\n```python\nprint('Привет')\n```\n"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def session_id(product, space, root):
    def start(unit):
        chain = run_in(unit, create_thought_chain, "Thinking")
        change_state(unit, chain.id, RootBound, root=root.as_uri())
        return chain.id

    return execute(product.system.store, space, start)


def sources(client, notebook_id):
    return [cell.source for cell in client.list_cells(notebook_id).items]


def test_cells_are_added_moved_changed_and_removed(client):
    book = client.create_notebook("Order").id
    a, c = client.add_cell(book, "a"), client.add_cell(book, "c")
    b = client.add_cell(book, "b", type="markdown", position=2)
    assert sources(client, book) == ["a", "b", "c"]
    client.update_cell(book, c.id, source="", position=1)
    client.remove_cell(book, a.id)
    first = client.list_cells(book, limit=1)
    assert [first.items[0].source, client.list_cells(book, cursor=first.next_cursor).items] == ["", [b]]
    assert [(item.position, item.type) for item in client.get_notebook(book).cells] == [(1, "code"), (2, "markdown")]
    with pytest.raises(StaleVersion):
        client.update_cell(book, c.id, source="late", expected_version=c.version)
    with pytest.raises(InvalidInput, match="last place is 3"):
        client.add_cell(book, "far", position=4)
    with pytest.raises(NotFound):
        client.get_cell(book, a.id)


def test_a_retry_adds_nothing(client):
    loaded = client.load_notebook(content=TEXT, idempotency_key="k")
    assert client.load_notebook(content=TEXT, idempotency_key="k") == loaded
    assert [item.title for item in client.list_notebooks().items] == ["Sums"]


def test_a_cell_is_out_of_reach_from_another_notebook_or_space(client, client_with):
    book, other = client.create_notebook("One").id, client.create_notebook("Two").id
    cell, stranger = client.add_cell(book, "secret").id, client_with(space="elsewhere")
    assert stranger.list_notebooks().items == []
    for attempt in (
        lambda: client.update_cell(other, cell, source="x"),
        lambda: stranger.get_cell(book, cell),
        lambda: stranger.run_cell(book, cell),
        lambda: stranger.export_notebook(book),
        lambda: stranger.delete_notebook(book),
    ):
        with pytest.raises(NotFound):
            attempt()


def test_files_are_loaded_and_exported_inside_the_root(client, root, session_id):
    (root / "sums.md").write_text(TEXT, "utf-16")
    book = client.load_notebook(path="sums.md", session_id=session_id).notebook.id
    assert client.export_notebook(book, path="out/sums.ipynb").path == str(root / "out" / "sums.ipynb")
    again = client.load_notebook(path=str(root / "out/sums.ipynb"), session_id=session_id).notebook
    assert (again.title, sources(client, again.id)) == ("Sums", ["# Sums", "print('Привет')"])
    with pytest.raises(Conflict, match="exists"):
        client.export_notebook(book, path="sums.md")
    client.export_notebook(book, path="sums.md", overwrite=True)
    assert (root / "sums.md").read_text() == f'---\ntitle: "Sums"\n---\n\n{TEXT}'


def test_no_path_leaves_the_root(client, root, session_id):
    outside, book = root.with_name("root-2"), client.create_notebook("Kept in").id
    outside.mkdir()
    (outside / "a.md").write_text("private")
    (root / "folder").symlink_to(outside)
    (root / "link.md").symlink_to(outside / "a.md")
    (root / "dangling.md").symlink_to(outside / "new.md")
    for path in ("../root-2/a.md", str(outside / "a.md"), "folder/a.md", "link.md", "dangling.md", "no/../../b.md"):
        with pytest.raises(Forbidden, match="leads out"):
            client.load_notebook(path=path, session_id=session_id)
        with pytest.raises(Forbidden, match="leads out"):
            client.export_notebook(book, path=path, overwrite=True, session_id=session_id)
    assert [(item.name, item.read_text()) for item in outside.iterdir()] == [("a.md", "private")]


def test_a_bad_path_is_refused_with_its_cause(client, root, session_id):
    (root / ".env").write_text("KEY=1")
    (root / "env.md").symlink_to(root / ".env")
    (root / "old.md").write_bytes("a\nПривет".encode("cp1251"))
    for path, cause in {".env": "must end in", "env.md": "must end in", "old.md": "line 2.*UTF-8"}.items():
        with pytest.raises(InvalidInput, match=cause):
            client.load_notebook(path=path, session_id=session_id)
    with pytest.raises(InvalidInput, match="needs the session_id"):
        client.load_notebook(path="a.md")
    with pytest.raises(NotFound, match="no file"):
        client.load_notebook(path="a.md", session_id=session_id)


def test_a_key_needs_the_operators_folders_and_the_write_scope(product, client, space, root, session_id):
    book, export = client.create_notebook("Remote", session_id=session_id).id, NotebookOperations.export_notebook
    reader, writer = (Call(product.system, space, Access(scope, space, "key")) for scope in (Scope.READ, Scope.WRITE))
    assert '"nbformat": 4' in export(reader, book).content
    with pytest.raises(Forbidden, match="write scope"):
        export(reader, book, path="a.md")
    with pytest.raises(Forbidden, match="RETOLD_ROOTS"):
        export(writer, book, path="a.md")
    assert list(root.iterdir()) == []
