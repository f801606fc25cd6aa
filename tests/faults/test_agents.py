"""An agent that dies or hangs with its reply half sent."""

import asyncio

from tests.faults.scene import MARKER, launch, payslip, recovers, refused, reply, sending
from tests.rig.agents import event
from tests.rig.callers import MASKED_PAYSLIP, Answer
from tests.rig.servers import until

CALLS = 5


def past_the_marker(whole):
    return whole[: whole.index(MARKER) + len(MARKER) + 2]


def half_a_stream():
    return [event({"task": payslip("WORKING")}), past_the_marker(event({"task": payslip()}))]


async def interrupt(colony, code, fault):
    caller, begun = colony.caller(), []

    def half_a_reply():
        yield past_the_marker(reply())
        begun.append(True)

    colony.agent.answer = sending(half_a_stream, "text/event-stream", hang=True)
    streams = await asyncio.gather(*(caller.open_stream() for _ in range(CALLS)))
    colony.agent.answer = sending(half_a_reply, hang=True)
    sends = asyncio.gather(*(caller.send() for _ in range(CALLS)))
    await until(lambda: len(begun) == CALLS)
    await fault()
    for answer in await sends:
        refused(answer, code)
    for stream in streams:
        await stream.aread()
        refused(Answer(stream), code)
        assert Answer(stream).data == [MASKED_PAYSLIP]
    assert len(begun) == CALLS, "a send was repeated"


async def test_an_agent_killed_in_mid_reply(colony):
    caller = await launch(colony)
    await interrupt(colony, "UPSTREAM_UNAVAILABLE", colony.agent.stop)
    refused(await caller.send(), "UPSTREAM_UNAVAILABLE")
    await colony.agent.start()
    await recovers(colony)


async def test_an_agent_that_hangs_in_mid_reply(colony):
    await launch(colony, limits={"replySeconds": 1, "silenceSeconds": 1})
    await interrupt(colony, "UPSTREAM_TIMEOUT", lambda: asyncio.sleep(0))
    await recovers(colony)
