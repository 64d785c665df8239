"""The waits between tries."""

from retold.agents.tool_loop import backoff


def test_waits_double_up_to_a_minute_unless_the_server_names_one():
    assert [backoff(failures, 1) for failures in (1, 2, 3, 7, 5000)] == [1, 2, 4, 60, 60]
    assert backoff(1, 1, asked=9) == 9
