"""Running cells and installing packages, in real processes."""

import fcntl
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from retold.adapters.kernel import process
from retold.adapters.notebook_formats.document import output_text
from retold.schemas.errors import Conflict, Forbidden, InvalidInput, NotFound
from tests.events import fact
from tests.product import eventually


@pytest.fixture
def book(client):
    return client.create_notebook("Trial").id


def run(client, book, source, **options):
    return client.run_cell(book, client.add_cell(book, source).id, **options)


def said(ran):
    return "".join(map(output_text, ran.cell.outputs))


def folder_of(product, book):
    return next(Path(product.environment["RETOLD_HOME"]).glob(f"notebooks/*/{book}"), None)


def is_free(path):
    with path.open() as file:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
        except BlockingIOError:
            return False


def test_running_and_installing_are_each_off_until_turned_on(product, client_with, book):
    with pytest.raises(Forbidden, match="RETOLD_NOTEBOOK_RUN=on"):
        run(client_with(RETOLD_NOTEBOOK_RUN=""), book, "1")
    with pytest.raises(Forbidden, match="RETOLD_NOTEBOOK_RUN=on"):
        client_with(RETOLD_NOTEBOOK_RUN="0").run_notebook(book)
    with pytest.raises(Forbidden, match="RETOLD_NOTEBOOK_INSTALL=on"):
        client_with(RETOLD_NOTEBOOK_INSTALL="").install_dependencies(book, ["greeting"])
    assert folder_of(product, book) is None


def test_variables_functions_classes_and_imports_carry_on_after_a_restart(client, client_with, book):
    first = run(
        client,
        book,
        """
import xml.dom.minidom, enum, functools, typing
@functools.cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
Id = typing.NewType("Id", int)
from dataclasses import dataclass
@dataclass
class Point:
    x: int
    def scaled(self): return self.x * rate
Side = enum.Enum("Side", "left right")
rate, p, side, shared = 2, Point(5), Side.left, []
alias, numbers = shared, (n for n in range(3))
with open("kept.txt", "w") as file: file.write("on disk")
print("Привет")
p.scaled()""",
    )
    assert (first.cell.status, first.cell.execution_count, said(first)) == ("ok", 1, "Привет\n10\n")
    assert first.notes == ("later cells will not have Id, numbers, which cannot be pickled",)
    checks = "isinstance(p, Point), side is Side.left, alias is shared, bool(xml.dom.minidom), open('kept.txt').read()"
    second = run(client_with(), book, f"rate = 3\n_, fib(50), p.scaled(), {checks}")
    assert said(second) == "(10, 12586269025, 15, True, True, True, True, 'on disk')\n"
    assert client.get_cell(book, second.cell.id) == second.cell
    assert "NameError" in said(run(client, book, "rate", fresh=True))
    assert client.update_cell(book, first.cell.id, source="pass").outputs == ()


def test_an_exception_shows_the_cells_lines_and_keeps_what_came_before(client, book):
    failed = run(client, book, "import sys\nx = 1\nprint('careful', file=sys.stderr)\nx / 0")
    assert (failed.cell.status, failed.variables) == ("error", ("sys", "x"))
    assert [output.name or output.ename for output in failed.cell.outputs] == ["stderr", "ZeroDivisionError"]
    assert 'File "<cell 1>", line 4, in <module>\n    x / 0' in said(failed)
    assert "kernel.py" not in said(failed)
    assert "install_dependencies" in said(run(client, book, "%pip install x"))


def test_rich_values_awaiting_and_odd_bytes_become_outputs(client, book):
    source = """
import asyncio, os
class Table:
    def _repr_html_(self): return "<b>\\0</b>"
os.write(1, b"\\xff\\0")
display(Table())
await asyncio.sleep(0, 42)"""
    printed, shown, result = run(client, book, source).cell.outputs
    assert (printed.text, shown.data["text/html"], result.data) == ("\ufffd" * 2, "<b>\ufffd</b>", {"text/plain": "42"})


def test_time_memory_and_output_have_limits(client_with, book):
    client = client_with(RETOLD_NOTEBOOK_MEMORY_MB="200", RETOLD_NOTEBOOK_OUTPUT_KB="2")
    flood = run(client, book, "x = 1\nprint('a' * 5_000_000)\n'the result'")
    assert len(said(flood)) < 2200
    assert said(flood).endswith("'the result'\n\n[Output beyond 2 KiB was left out]\n")
    assert run(client, book, "bytearray(400_000_000)").notes == (
        "a cell may use 200 MB; RETOLD_NOTEBOOK_MEMORY_MB sets that",
    )
    endless = run(client_with(RETOLD_NOTEBOOK_TIMEOUT="0.5"), book, "x = 2\nwhile True: print(x)", timeout=3600)
    assert (endless.cell.status, endless.variables) == ("timeout", None)
    assert "ended by SIGKILL" in said(run(client, book, "import os\nx = 3\nos.kill(os.getpid(), 9)"))
    assert said(run(client, book, "x")) == "1\n"


@pytest.mark.parametrize("apart", [True, False])
def test_the_processes_that_a_cell_starts_end_with_it(product, client, book, monkeypatch, apart):
    if not apart:
        monkeypatch.setattr(process, "namespaces", tuple)
    source = """
import fcntl, subprocess
fcntl.flock(held := open("held", "w"), fcntl.LOCK_EX)
subprocess.Popen(["sleep", "600"], pass_fds=[held.fileno()]).poll()"""
    assert run(client, book, source).cell.status == "ok"
    eventually(lambda: is_free(folder_of(product, book) / "files" / "held"))


def test_a_cell_ends_with_the_process_that_ran_it(product, client, space, book):
    source = "import fcntl, time\nfcntl.flock(f := open('a', 'w'), fcntl.LOCK_EX)\nopen('began', 'w')\ntime.sleep(600)"
    caller = product.spawn("call", "run-cell", book, client.add_cell(book, source).id, "--space", space)
    files = eventually(lambda: (folder := folder_of(product, book)) and (folder / "files/began").exists() and folder)
    caller.kill()
    eventually(lambda: is_free(files / "files" / "a"))


def test_a_cell_has_neither_the_servers_settings_nor_its_packages(client_with, book, monkeypatch):
    secrets = {"ANTHROPIC_API_KEY": "made-up-secret", "PIP_INDEX_URL": "made-up-secret"}
    monkeypatch.setenv("SOME_TOKEN", "made-up-secret")
    ran = run(client_with(**secrets), book, "import os\nprint(dict(os.environ))\nimport pydantic")
    assert "VIRTUAL_ENV" in said(ran)
    assert "made-up-secret" not in said(ran)
    assert "RETOLD_" not in said(ran)
    assert ran.cell.outputs[-1].ename == "ModuleNotFoundError"


def test_runs_of_one_notebook_take_turns_and_a_retry_runs_nothing(client, book):
    run(client, book, "n = 0")
    cell = client.add_cell(book, "n += 1\nn").id
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda key: client.run_cell(book, cell, idempotency_key=key), "aab"))
    assert runs[0] == runs[1]
    assert sorted({said(item) for item in runs}) == ["1\n", "2\n"]
    assert said(run(client, book, "n")) == "2\n"


def test_a_whole_notebook_runs_until_a_cell_fails(client):
    cells = ["a = 2", "a * 21", "1 / 0", "print('never')"]
    loaded = client.load_notebook(content="Text\n" + "".join(f"```python\n{cell}\n```\n" for cell in cells))
    ran = client.run_notebook(book := loaded.notebook.id)
    assert (ran.status, len(ran.runs)) == ("error", 3)
    assert "a * 21\n```\n\n```output\n42\n```" in client.export_notebook(book, format="markdown").content
    with pytest.raises(InvalidInput, match="only a code cell"):
        client.run_cell(book, loaded.cells[0].cell_id)


def test_a_package_goes_into_its_own_notebook_alone(client_with, book, tmp_path):
    with zipfile.ZipFile(tmp_path / "greeting-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeting.py", "WORD = 'hello'")
        wheel.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("greeting-1.0.dist-info/RECORD", "")
    client = client_with(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path), PIP_CONFIG_FILE="/dev/null")
    with pytest.raises(InvalidInput, match="options, URLs and paths"):
        client.install_dependencies(book, [str(tmp_path / "greeting-1.0-py3-none-any.whl")])
    assert client.install_dependencies(book, ["greeting>=1"]).notebook.dependencies == ("greeting>=1",)
    with pytest.raises(Conflict, match="No matching distribution found for greeting>=2"):
        client.install_dependencies(book, ["greeting>=2"])
    assert said(run(client, book, "import greeting\ngreeting.WORD")) == "'hello'\n"
    copy = client.load_notebook(content=client.export_notebook(book).content).notebook
    assert copy.dependencies == ("greeting>=1",)
    assert "call install_dependencies with no packages" in run(client, copy.id, "import greeting").notes[0]


def test_outputs_are_rebuilt_and_deleting_leaves_nothing(product, client, book):
    other = client.create_notebook("Stays").id
    ran, stays = run(client, book, "word = 'zebra' + 'fish'\nword", idempotency_key="k"), run(client, other, "1")
    product.json("rebuild")
    assert client.get_cell(book, ran.cell.id) == ran.cell
    traces = "SELECT count(*) FROM retold_log.events WHERE position('zebra' in body) > 0"
    assert product.values(traces) != [0]
    client.delete_notebook(book)
    assert (product.values(traces), folder_of(product, book)) == ([0], None)
    assert folder_of(product, other)
    assert client.get_cell(other, stays.cell.id) == stays.cell
    with pytest.raises(NotFound):
        client.get_notebook(book)
    assert product.run("verify").code == 0


def test_the_folders_of_an_erased_space_are_dropped(product, client, book):
    run(client, book, "import os\nos.makedirs('locked/in')\nos.chmod('locked', 0)")
    client.erase(all=True)
    assert folder_of(product, book) is None


def test_erasing_a_person_takes_the_cells_that_name_them_and_the_variables(product, client, book):
    client.publish([fact(1, "Ann Lee", "city", "Oslo")], wait=True)
    run(client, book, "who = 'Ann Lee'")
    stays = run(client, book, "n = 1").cell
    client.erase(entity="Ann Lee")
    assert (client.list_cells(book).items, folder_of(product, book)) == ([stays], None)


def test_deleting_a_session_takes_its_notebooks_and_their_folders(product, client):
    session_id = client.start_new(title="Brief").session.session_id
    run(client, book := client.create_notebook("Its own", session_id=session_id).id, "1")
    client.delete_session(session_id=session_id)
    assert (client.list_notebooks().items, folder_of(product, book)) == ([], None)
