import asyncio
import json
import zlib

import pytest

from colonygate.protocol import dialects
from tests.rig.agents import Mock, event, say, stream_of, task_with
from tests.rig.callers import DECISION, MASKED_PAYSLIP, PAYSLIP, Answer, data_in, walk
from tests.rig.colony import FINANCE
from tests.rig.servers import until

WORKING = event({"task": task_with(state="WORKING")})
IDS = {"taskId": "t-1", "contextId": "c-t-1"}


def update(data):
    return event({"artifactUpdate": {**IDS, "artifact": {"artifactId": "a", "parts": [data]}}})


def forever():
    return asyncio.Event().wait()


async def documents(response):
    async for line in response.aiter_lines():
        if line.startswith("data:"):
            yield json.loads(line[5:])


async def test_an_event_arrives_before_the_agent_has_finished(colony):
    await colony.start()
    response = await colony.caller().open_stream(say(PAYSLIP, wait="go"))
    assert response.headers["x-accel-buffering"] == "no"
    events = documents(response)
    assert "task" in (await anext(events))["result"]
    colony.agent.executor.latches["go"].set()
    assert data_in([one async for one in events]) == [MASKED_PAYSLIP]


async def test_a_compressed_stream_cut_at_every_byte_is_masked(colony):
    plain = (WORKING + update({"data": PAYSLIP})).replace(b"\n", b"\r\n")
    pieces = [bytes([byte]) for byte in zlib.compress(plain)]
    await colony.start(Mock(stream_of(*pieces, **{"content-encoding": "deflate"})))
    assert (await colony.caller().stream()).data == [MASKED_PAYSLIP]


async def test_a_number_split_between_chunks_is_scrubbed_on_every_path(colony):
    await colony.start()
    caller = colony.caller("people.records")
    script = {"chunks": ["Call 62220", "2020011", "5678 now.\nBye", "."]}
    streamed = await caller.stream(script, webhook=colony.webhook())
    polled = await caller.get(streamed.task["id"])
    for shown in (streamed.documents, polled.documents, await colony.notifications()):
        parts = [part for one in walk(shown) if "artifactId" in one for part in one["parts"]]
        assert "".join(part["text"] for part in parts) == "Call ************5678 now.\nBye."


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        (b"data: 91234 is not JSON\n\n", "MASKING_FAILED"),
        (event(PAYSLIP), "MASKING_FAILED"),
        (b"data: " + b"91234" * 1000, "MASKING_FAILED"),
        (update({"data": PAYSLIP})[:-9], "UPSTREAM_UNAVAILABLE"),
        (forever, "UPSTREAM_TIMEOUT"),
    ],
    ids=["not JSON", "unknown shape", "too large", "cut short", "silent"],
)
async def test_a_fault_in_a_stream_is_its_last_event(colony, ending, code):
    limits = {"eventBytes": 2000, "silenceSeconds": 0.5}
    await colony.start(Mock(stream_of(WORKING, ending)), limits=limits)
    answer = await colony.caller().stream(headers={"x-ooder-trace": "t"}, messageId="m")
    assert (len(answer.documents), answer.code) == (2, code)
    assert b"91234" not in answer.body and b"event:" not in answer.body


async def test_an_agent_killed_in_mid_stream_gives_a_rest_error_event(colony):
    await colony.start()
    response = await colony.caller(dialect=dialects.REST).open_stream({"wait": "never"})
    await colony.agent.stop()
    assert b"event: error\n" in await response.aread()
    assert Answer(response).code == "UPSTREAM_UNAVAILABLE"


@pytest.mark.parametrize(("seconds", "pulses"), [(0.02, True), (0, False)])
async def test_a_stream_outlives_the_reply_limit_and_is_kept_alive(colony, seconds, pulses):
    pieces = [WORKING, *[lambda: asyncio.sleep(0.2), b": the agent's own\n\n"] * 3]
    agent = Mock(stream_of(*pieces, update({"data": PAYSLIP})))
    await colony.start(agent, keepAliveSeconds=seconds, limits={"replySeconds": 0.3})
    answer = await colony.caller().stream()
    assert answer.data == [MASKED_PAYSLIP]
    assert (b": keep-alive\n\n" in answer.body) == pulses
    assert b"own" not in answer.body


async def test_the_agents_stream_is_closed_when_the_caller_leaves(colony):
    closed = asyncio.Event()

    async def wait():
        try:
            await forever()
        finally:
            closed.set()

    await colony.start(Mock(stream_of(WORKING, wait)))
    response = await colony.caller().open_stream()
    assert (await colony.metrics())["colonygate_open_streams"] == 1
    await response.aclose()
    await asyncio.wait_for(closed.wait(), 20)
    assert [one.get("open") for one in await colony.audit(2)] == [True, None]
    assert (await colony.metrics())["colonygate_open_streams"] == 0


async def test_a_reader_that_stops_reading_stops_the_agent(colony):
    sent, piece = [], update({"data": {"text": "x" * 100_000}})

    async def count():
        sent.append(1)

    await colony.start(Mock(stream_of(WORKING, *[piece, count] * 2000)))
    response = await colony.caller().open_stream()

    async def stalled():
        before = len(sent)
        await asyncio.sleep(0.5)
        return before == len(sent) > 0

    await until(stalled)
    assert len(sent) < 400  # What the sockets' buffers hold, of 200 MB.
    await response.aclose()


async def test_an_open_stream_follows_the_policy_in_force(colony):
    go = asyncio.Event()
    await colony.start(Mock(stream_of(WORKING, go.wait, update({"data": PAYSLIP}), forever)))
    events = documents(await colony.caller().open_stream())
    await anext(events)
    async with colony.reloading():
        colony.edit(FINANCE, fieldPolicies=[{"field": "finance.bank.*", "allow": ["pd:finance"]}])
    go.set()
    assert data_in(await anext(events)) == [PAYSLIP | {"bank": {}}]

    colony.configure(callers={"chat": None})
    (last,) = [one async for one in events]
    assert last["error"]["message"].startswith("CREDENTIAL_INVALID: ")
    opened, ended = await colony.audit(2)
    assert opened["policy"] != ended["policy"]


@pytest.mark.parametrize(
    ("quota", "others"), [("perSubject", "ALLOW"), ("perCaller", "RATE_LIMITED")]
)
async def test_open_streams_can_be_limited(colony, quota, others):
    await colony.start(limits={quota: {"openStreams": 1}})
    caller = colony.caller(dialect=dialects.REST)
    held = await caller.open_stream({"wait": "go"})
    refused = await caller.stream()
    assert (refused.status, refused.code) == (429, "RATE_LIMITED")
    assert int(refused.headers["retry-after"]) > 0
    assert (await colony.caller(**DECISION | {"subject": "u-1002"}).stream()).code == others
    assert (await caller.send()).code == "ALLOW"
    await held.aclose()

    async def freed():
        return (await caller.stream()).code == "ALLOW"

    await until(freed)
