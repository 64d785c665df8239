"""Callers who come while work is under way share the next piece of it."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

from retold.streams.runtime.grouping import Groups
from tests.product import eventually


def crowd(groups, calls, fails=()):
    """Makes the calls while a first one is at work. Returns their futures, and what each piece of work was given."""
    begun, go_on, given = Event(), Event(), []

    def work(inputs):
        given.append(list(inputs))
        if inputs == ["first"]:
            begun.set()
            go_on.wait()
        if set(fails) & set(inputs):
            raise OSError("away")
        return [text.upper() for text in inputs]

    with ThreadPoolExecutor(len(calls) + 1) as threads:
        threads.submit(groups.run, "a", ["first"], work)
        begun.wait()
        futures = []
        for inputs in calls:
            futures.append(threads.submit(groups.run, "a", inputs, work))
            eventually(lambda inputs=inputs: inputs[-1] in groups._last["a"].inputs)
        assert groups.run("another key", ["free"], work) == ["FREE"]
        go_on.set()
    return futures, given[2:]


def test_each_caller_gets_its_own_outputs_and_a_full_group_starts_another():
    futures, given = crowd(Groups(3), [["a", "b"], ["c"], ["d"]])

    assert [future.result() for future in futures] == [["A", "B"], ["C"], ["D"]]
    assert given == [["a", "b", "c"], ["d"]]


def test_a_failure_reaches_all_of_its_group_and_no_other():
    futures, _ = crowd(Groups(2), [["a"], ["b"], ["c"]], fails=["b"])

    assert [type(future.exception()) for future in futures] == [OSError, OSError, type(None)]
