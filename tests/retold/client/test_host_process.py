"""The library leaves its host's process as it found it. Only the command tunes the interpreter."""

import json
import os
import subprocess
import sys

import pytest

_STATE = """
import csv, gc, json, locale, logging, os, signal, sys, warnings

def state():
    os.umask(mask := os.umask(0o077))
    return {
        "gc": [gc.get_threshold(), gc.get_freeze_count(), gc.isenabled()],
        "switch interval": sys.getswitchinterval(),
        "recursion": sys.getrecursionlimit(),
        "csv": csv.field_size_limit(),
        "logging": repr([logging.root.level, logging.root.handlers, logging.root.manager.disable]),
        "signals": repr([signal.getsignal(each) for each in signal.Signals]),
        "process": [mask, os.nice(0), os.getcwd(), locale.setlocale(locale.LC_ALL)],
        "environment": sorted(os.environ.items()),
        "warnings": repr([each for each in warnings.filters if each[2].__module__ == "builtins" and not each[1]]),
    }

before = state()
"""

_LIBRARY = """
real_umask, os.umask = os.umask, None
from retold import Producer, Retold
from retold.importers import tables

with Retold() as memory, Producer() as producer:
    memory.add_message("I live in Riga", sender="Ann")
    memory.add_message("Я живу в Твери", sender="Иван")
    producer.publish([{"chat": "c", "id": "1", "sender": "Bob", "sent_at": "2025-01-01T00:00:00Z", "text": "hi"}])
    assert memory.recall("Riga").messages
    assert tables.layout_of("sender,sent_at,text")
    memory.reprocess()
    memory.erase(chat="c")
os.umask = real_umask
"""

_COMMAND = """
from retold.cli.main import main
sys.argv[1:] = ["stop"]
try:
    main()
except SystemExit:
    pass
"""

_CHANGES = "print(json.dumps({name: now for name, now in state().items() if now != before[name]}))"


def changed_by(program, product):
    command, environment = [sys.executable, "-c", _STATE + program + _CHANGES], os.environ | product.environment
    done = subprocess.run(command, env=environment, cwd=product.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.long
def test_importing_and_using_the_library_changes_nothing(on_either_log):
    del on_either_log.environment["RETOLD_EMBEDDINGS"]
    assert changed_by(_LIBRARY, on_either_log) == {}


def test_the_command_tunes_its_own_process(retold):
    assert changed_by(_COMMAND, retold).keys() == {"gc", "switch interval", "logging"}
