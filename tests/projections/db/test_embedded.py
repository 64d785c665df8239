"""The embedded database starts when it is needed, in any home, for any user."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from retold.projections.db import embedded
from retold.projections.db.embedded import EmbeddedPostgres
from retold.settings import Settings
from tests.events import fact
from tests.product import Product, eventually

ANN = fact(1, "Ann Lee", "city", "Oslo")


@pytest.fixture
def at_home(open_folder, monkeypatch):
    monkeypatch.setattr(embedded, "_SYSTEM_DATA", open_folder / "system")
    made = []

    def make(home="home"):
        made.append(Product(open_folder / "product", RETOLD_HOME=str(open_folder / home)))
        return made[-1]

    yield make
    for product in made:
        product.close()
        product.run("stop")


def cities(product):
    return [row["value"] for row in product.json("sql", "SELECT value FROM current_facts ORDER BY 1")]


def postmaster(product):
    return int(Path(product.environment["RETOLD_HOME"], "postgres", "postmaster.pid").read_text().split()[0])


def test_it_starts_on_demand_after_a_stop_and_after_kill_9(at_home):
    product = at_home()
    assert product.json("stop") == {"stopped": False}
    product.ingest(ANN)
    assert [product.json("stop")["stopped"] for _ in range(2)] == [True, False]
    assert cities(product) == ["Oslo"]

    product.ingest(fact(2, "Bob Ray", "city", "Riga"))
    killed = postmaster(product)
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: product.run("status").code == 0 and postmaster(product) != killed)
    assert cities(product) == ["Oslo", "Riga"]


@pytest.mark.parametrize("command", [("serve", "--port", "0"), ("worker", "fusion")], ids=["serve", "worker"])
def test_stop_refuses_while_a_process_would_start_it_again(at_home, command):
    product = at_home()
    process = product.spawn(*command)
    eventually(lambda: product.json("status")["workers"]["fusion"])
    running, refused = postmaster(product), product.run("stop")
    assert refused.code
    assert f"`retold {command[0]}` (process {process.pid})" in refused.err
    assert postmaster(product) == running
    process.kill()
    process.wait()
    assert product.json("stop") == {"stopped": True}


@pytest.mark.parametrize("home", ["""мой "дом" it's $HOME `x` \\""", "длинный, путь " * 8 + "/" + "x" * 100])
def test_a_home_may_have_any_name(at_home, home):
    product = at_home(home)
    product.ingest(ANN)
    assert cities(product) == ["Oslo"]
    assert product.json("stop") == {"stopped": True}


def test_a_home_that_only_its_owner_can_enter_works_and_stays_closed(at_home, open_folder):
    (open_folder / "private").mkdir(mode=0o700)
    product = at_home("private/home")
    product.ingest(ANN)
    assert product.json("stop") == {"stopped": True}
    assert cities(product) == ["Oslo"]
    assert (open_folder / "private").stat().st_mode & 0o777 == 0o700


def test_a_home_that_cannot_be_made_is_named_in_one_line(at_home, open_folder):
    (open_folder / "file").touch()
    outcome = at_home("file/home").run("status")
    assert (outcome.code, outcome.err.count("\n")) == (1, 1)
    assert "RETOLD_HOME" in outcome.err


@pytest.mark.long
def test_two_first_commands_at_once_share_one_database(at_home):
    product = at_home()
    files = [product.write([event]) for event in (ANN, fact(2, "Bob Ray", "city", "Riga"))]
    for process in [product.spawn("ingest", path) for path in files]:
        assert process.wait(180) == 0, process.log.read_text()
    assert cities(product) == ["Oslo", "Riga"]


# It changes user only after the imports, since that user may not be able to read Python or the checkout.
_AS_USER = """
import os, sys, encodings.idna
from pathlib import Path
from retold.projections.db.database import Database, scalar
from retold.projections.db.embedded import EmbeddedPostgres

home, cache, user = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
os.setuid(user)
server = EmbeddedPostgres(home, cache)
try:
    with Database(server).connect() as connection:
        connection.execute("CREATE EXTENSION vector")
        print(scalar(connection, "SELECT '[3,4]'::vector <-> '[0,0]'"))
finally:
    print(server.stop())
"""


def test_an_ordinary_user_runs_it_as_themselves(open_folder):
    user = os.geteuid() or pwd.getpwnam("daemon").pw_uid
    home = open_folder / "home"
    home.mkdir(mode=0o700)
    shutil.chown(home, user)
    cache = EmbeddedPostgres(home, Settings.load().cache)._programs().parents[1]
    done = subprocess.run([sys.executable, "-c", _AS_USER, home, cache, str(user)], capture_output=True, text=True)
    assert done.stdout.split() == ["5.0", "True"], done.stderr
    assert (home / "postgres").lstat().st_uid == user


def private_home(at_home, open_folder, name="home"):
    (open_folder / "private").mkdir(mode=0o700, exist_ok=True)
    product = at_home(f"private/{name}")
    return product, Path(product.environment["RETOLD_HOME"])


@pytest.mark.parametrize("name", ["home", "long" * 30])
@pytest.mark.long_after(1)
def test_deleting_a_home_leaves_no_text_and_a_new_one_in_its_place_is_empty(at_home, open_folder, name):
    product, home = private_home(at_home, open_folder, name)
    product.ingest(ANN)
    orphan = postmaster(product)
    shutil.rmtree(home)
    try:
        assert list(open_folder.rglob("PG_VERSION")) == []
        product.ingest(fact(2, "Bob Ray", "city", "Riga"))
        assert cities(product) == ["Riga"]
    finally:
        os.kill(orphan, signal.SIGQUIT)  # as it does itself within a minute or two, on finding its lock file gone
    stat = Path(f"/proc/{orphan}/stat")
    eventually(lambda: not stat.exists() or ") Z" in stat.read_text())
    assert cities(product) == ["Riga"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's homes were linked")
@pytest.mark.parametrize("state", ["stopped", "running", "half copied", "half switched", "nearly done"])
@pytest.mark.long_after(1)
def test_a_home_that_links_to_the_system_folder_takes_its_data_in(at_home, open_folder, state):
    earlier = at_home("earlier")
    earlier.ingest(ANN)
    earlier.json("stop")
    (open_folder / "system").mkdir(mode=0o755)
    outside = (open_folder / "earlier" / "postgres").rename(open_folder / "system" / "0123")
    (outside / "retold.id").unlink(missing_ok=True)
    product, home = private_home(at_home, open_folder)
    home.mkdir()
    (home / ("postgres.old" if state in ("half switched", "nearly done") else "postgres")).symlink_to(outside)
    if state == "running":
        EmbeddedPostgres(home, Settings.load().cache)._launch()
    elif state == "half copied":
        (home / "postgres.moving" / "base").mkdir(parents=True)
    elif state != "stopped":
        shutil.copytree(outside, home / ("postgres" if state == "nearly done" else "postgres.moving"))
    assert cities(product) == ["Oslo"]
    assert sorted(path.name for path in home.glob("postgres*")) == ["postgres", "postgres.lock"]
    assert not (home / "postgres").is_symlink() and not outside.exists()
