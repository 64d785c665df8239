"""No result depends on the child processes."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from retold.cores import Cores
from tests.product import eventually


@pytest.fixture
def cores(monkeypatch):
    monkeypatch.setattr(Cores, "spare", 1)
    cores = Cores()
    yield cores
    cores.close()


def child_of(cores):
    cores.start(os.getpid)
    return eventually(lambda: (pid := cores.run(os.getpid)) != os.getpid() and pid)


def test_a_call_whose_child_was_killed_is_made_here_and_another_child_can_start(cores):
    os.kill(first := child_of(cores), signal.SIGKILL)

    assert cores.run(os.getpid) == os.getpid()
    assert child_of(cores) != first


def test_an_error_is_raised_here_and_the_child_goes_on(cores):
    child = child_of(cores)

    with pytest.raises(ValueError, match="seven"):
        cores.run(int, "seven")
    assert cores.run(os.getpid) == child


def test_a_child_imports_nothing_from_the_working_folder_and_ends_with_its_owner(cores, tmp_path, monkeypatch):
    (tmp_path / "subprocess.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [path for path in sys.path if path])
    child = child_of(cores)

    cores.close()

    def has_ended():
        try:
            os.kill(child, 0)
        except ProcessLookupError:
            return True

    eventually(has_ended)


def test_work_for_a_child_waits_for_a_busy_one_and_is_done_here_once_there_is_none(cores):
    child = child_of(cores)
    with ThreadPoolExecutor(2) as threads:
        busy = threads.submit(cores.run, time.sleep, 0.3, here=False)
        assert {threads.submit(cores.run, os.getpid, here=False).result() for _ in range(5)} == {child}
        busy.result()

    os.kill(child, signal.SIGKILL)
    assert [cores.run(os.getpid, here=False) for _ in range(2)] == [os.getpid()] * 2
