"""Workers killed while they serve."""

import asyncio
import os
import signal
from pathlib import Path

import httpx

from tests.faults.scene import launch, needs_linux, recovers, well
from tests.rig.callers import DECISION, MASKED_PAYSLIP
from tests.rig.servers import until


def workers(colony):
    lists = Path(f"/proc/{colony.process.pid}/task").glob("*/children")
    return {int(child) for path in lists for child in path.read_text().split()}


@needs_linux
async def test_killed_workers_are_replaced_and_owners_are_kept(colony):
    caller = await launch(colony, "--workers", "2")
    task = (await caller.send()).task["id"]
    first, second = workers(colony)
    heard, go = len(colony.agent.calls), asyncio.Event()

    async def later(request):
        await go.wait()
        return await well(request)

    colony.agent.answer = later
    calls = asyncio.gather(*(caller.send() for _ in range(12)), return_exceptions=True)
    await until(lambda: len(colony.agent.calls) == heard + 12)
    os.kill(first, signal.SIGKILL)
    go.set()
    for outcome in await calls:
        cut_off = isinstance(outcome, httpx.NetworkError | httpx.RemoteProtocolError)
        assert cut_off or outcome.data == [MASKED_PAYSLIP]

    # From here on only a replacement can answer, and a new connection waits for it.
    os.kill(second, signal.SIGKILL)
    await until(lambda: len(now := workers(colony)) == 2 and not now & {first, second})
    await recovers(colony)
    stranger = colony.caller(**DECISION | {"subject": "u-1002"})
    assert (await stranger.get(task)).code == "TASK_NOT_FOUND"
    heard = len(colony.agent.calls)
    await caller.get(task)
    assert len(colony.agent.calls) == heard + 1
    assert colony.output.count("another takes its place") == 2
