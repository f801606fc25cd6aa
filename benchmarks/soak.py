"""Memory over five minutes of calls, refusals, and streams that come and go."""

import asyncio
import time

from benchmarks import streams
from benchmarks.load import MASKED, REFUSED, measure
from benchmarks.programs import megabytes

MINUTES = 5


async def _soak() -> None:
    async with streams.gateway() as (url, process):
        began, calls = time.monotonic(), 0.0
        for minute in range(1, MINUTES + 1):
            while time.monotonic() - began < minute * 60:
                async with streams.held(url, "steady", 200):
                    for traffic, seconds in ((MASKED, 4), (REFUSED, 1)):
                        figures = await asyncio.to_thread(measure, url, traffic, 32, seconds)
                        calls += figures.per_second * seconds
            print(f"minute {minute}: {megabytes(process):.0f} MB, {calls:.0f} calls", flush=True)


def run() -> None:
    asyncio.run(_soak())
