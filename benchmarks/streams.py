"""Memory with 5,000 open streams, and with readers that have stopped reading."""

import asyncio
import contextlib
import os
import resource
import subprocess
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from benchmarks import candidates
from benchmarks.load import MASKED, measure, signed_request
from benchmarks.programs import Failed, cores, megabytes, require
from benchmarks.replies import is_masked, reply

STREAMS, STALLED = 5000, 20
# For each stream that the agent has begun, whether it is still open.
_open: list[bool] = []


async def _talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """An agent that sends an event every ten seconds, or at `/flood` as fast as it can."""
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.startswith(b"POST"):
            writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
            return
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        flood = b"/flood" in head
        number = len(_open)
        event = f"data: {reply(20_000 if flood else 1000, str(number))}\n\n".encode()
        _open.append(True)
        try:
            while not reader.at_eof():
                writer.write(event)
                await writer.drain()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(reader.read(), 0.001 if flood else 10)
        finally:
            _open[number] = False


@contextlib.asynccontextmanager
async def gateway() -> AsyncIterator[tuple[str, subprocess.Popen[bytes]]]:
    require("taskset", "wrk", "nginx")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.sched_setaffinity(0, [cores()[1]])
    async with await asyncio.start_server(_talk, "127.0.0.1", 0, backlog=1024) as server:
        talker = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        others = {"finance.steady": talker + "/steady", "finance.flood": talker + "/flood"}
        with candidates.stand_in_agent() as agent, candidates.gateway(agent, others) as started:
            yield started
            # The gateway can drain only while this loop runs.
            started[1].terminate()
            await asyncio.to_thread(started[1].wait)


@contextlib.asynccontextmanager
async def held(url: str, agent: str, count: int) -> AsyncIterator[None]:
    """Streams that have each had one masked event, and are then left unread."""

    async def stream() -> asyncio.StreamWriter:
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        writer.write(signed_request(url.replace("ledger", agent), method="SendStreamingMessage"))
        if not is_masked(await reader.readuntil(b"}\n\n")):
            raise Failed("a stream did not begin with a masked event")
        return writer

    writers: list[asyncio.StreamWriter] = []
    first = len(_open)
    while len(writers) < count:
        writers += await asyncio.gather(*(stream() for _ in range(min(100, count))))
    yield
    if sum(_open[first:]) != count:
        raise Failed("the gateway ended a stream that should have stayed open")
    for writer in writers:
        writer.transport.abort()


async def _measure() -> None:
    async with gateway() as (url, process):
        await asyncio.to_thread(measure, url, MASKED, 32, 1)
        print(f"idle: {megabytes(process):.0f} MB")
        async with held(url, "flood", STALLED):
            sizes = []
            for _ in range(2):
                await asyncio.sleep(10)
                sizes.append(megabytes(process))
            print(f"{STALLED} stalled readers: {sizes[0]:.0f} MB, and {sizes[1]:.0f} MB 10 s later")
        async with held(url, "steady", STREAMS):
            await asyncio.sleep(12)
            figures = await asyncio.to_thread(measure, url, MASKED, 32, 5)
            print(
                f"{STREAMS} streams: {megabytes(process):.0f} MB, with new calls at "
                f"{figures.per_second:.0f} a second, p99 {figures.p99_ms:.0f} ms"
            )


def run() -> None:
    asyncio.run(_measure())
