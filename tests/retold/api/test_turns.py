"""Reads take turns, and slow ones hold up no other."""

import asyncio
from threading import Event

from retold.api.limits import Turns


def test_a_read_is_answered_while_many_others_never_end():
    async def answer():
        turns, end = Turns(), Event()
        stuck = [asyncio.create_task(turns.run(end.wait)) for _ in range(20)]
        await asyncio.sleep(0)
        try:
            return await asyncio.wait_for(turns.run(lambda: "answered"), 60)
        finally:
            end.set()
            await asyncio.gather(*stuck)

    assert asyncio.run(answer()) == "answered"
