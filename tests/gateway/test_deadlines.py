import asyncio

import pytest

from colonygate.gateway import deadlines as module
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


async def test_long_limits_leave_one_timer_a_second_and_none_is_early(monkeypatch):
    deadlines, timers = Deadlines(), []
    with monkeypatch.context() as patch:
        patch.setattr(
            asyncio.get_running_loop(), "call_later", lambda wait, *_: timers.append(wait)
        )
        for hundredth in range(1000):
            patch.setattr(module, "monotonic", lambda now=hundredth / 100: now)
            deadlines.within(300)
    assert len(timers) == 10
    assert all(300 < wait <= 301 for wait in timers)
