"""A program that uses its clients, forks, and uses them on both sides. `test_forking.py` runs it."""

import faulthandler
import gc
import os
import sys
import threading

from retold import Producer, Retold
from retold.features.memory import messages
from retold.system import System
from tests.events import post

SPACES = ("a", "b", "c")
scenario, url = sys.argv[1], (sys.argv[2:] or [None])[0]


def fork(work):
    """The child ends as a program does, with its exit handlers and a last collection."""
    if pid := os.fork():
        return pid
    faulthandler.dump_traceback_later(60, exit=True)  # only so that a deadlock ends
    work()
    sys.exit(0)


def succeeded(*children):
    assert [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in children] == [0] * len(children)


def read(space):
    for _ in range(25):
        assert {entity.chat for entity in memory.in_space(space).list_messages(space).items} == {space}
    assert {name.chat for name in memory.in_space(space).recall("Riga").messages} == {space}


def use(space):
    read(space)
    memory.in_space(space).add_message("I work at Norvik", sender="Ann", chat=space, id="2")
    producer.publish([post(3, "Ann", "from the child", chat=space, space=space)])
    if space == "a":
        memory.close()
        producer.close()


def discard():
    global memory, producer
    del memory, producer
    gc.collect()


def close():
    memory.close()
    producer.close()


def hold_locks(held, done):
    with messages._standing_in, getattr(vars(System)["database"], "lock", threading.Lock()):
        held.set()
        done.wait()


faulthandler.enable()
memory, producer = Retold(url), Producer(url)
for space in SPACES:
    memory.in_space(space).add_message("I live in Riga", sender="Ann", chat=space, id="1")
producer.publish([post(1, "Bob", "before the fork", space="parent")])

if scenario == "children":
    read("a")
    memory.store_memory("Imports need an index")
    held, done = threading.Event(), threading.Event()
    assert memory.search_memories("index").items  # its use is counted, and a timer will log that
    threading.Thread(target=hold_locks, args=(held, done)).start()
    held.wait()
    children = [fork(lambda space=space: use(space)) for space in SPACES]
    children += [fork(discard), fork(close), fork(lambda: None)]
    done.set()
    read("b")
    succeeded(*children)
    memory.in_space("parent").add_message("I live in Oslo", sender="Bob", id="2")
    producer.publish([post(3, "Bob", "after the fork", space="parent")])
    close()
elif scenario == "orphan":
    ended, alive = os.pipe()
    if os.fork():
        os._exit(0)  # as a daemon's parent does, with the relay's lock in its session
    os.close(alive)
    os.read(ended, 1)
    faulthandler.dump_traceback_later(60, exit=True)
    memory.add_message("I live in Oslo", sender="Bob")
    print("done")
