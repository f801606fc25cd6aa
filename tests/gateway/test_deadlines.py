import asyncio

import pytest

from colonygate.gateway.deadlines import Deadlines


async def test_only_the_block_that_overstays_is_ended():
    deadlines = Deadlines()
    with deadlines.within(0):
        pass
    with deadlines.within(60):
        with pytest.raises(TimeoutError), deadlines.within(0):
            await asyncio.Event().wait()
        await asyncio.sleep(0.1)
    assert asyncio.current_task().cancelling() == 0


async def test_a_cancellation_from_outside_stays_one():
    async def wait():
        with Deadlines().within(60):
            await asyncio.Event().wait()

    task = asyncio.create_task(wait())
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
