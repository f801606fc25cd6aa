"""The stream path: each event is read, recorded and masked on its own, and sent at once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from time import perf_counter

from colonygate.gateway.agents.body import Body
from colonygate.gateway.agents.transport import Response
from colonygate.gateway.agents.upstream import passed_back
from colonygate.gateway.exchange import CallerLeft, Exchange
from colonygate.gateway.guarded import guarded
from colonygate.gateway.passage import Passage
from colonygate.gateway.pipeline import Gate
from colonygate.protocol import dialects, sse
from colonygate.protocol.call import Call
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.replies import not_understood, read_reply


async def relay(gate: Gate, exchange: Exchange, passages: Sequence[Passage], call: Call) -> None:
    async with gate.quotas.stream(passages[0].visit), _while_caller_stays(exchange):
        passage, response = await gate.open(passages, call)
        with contextlib.closing(response):
            kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            headers = passed_back(response, exchange.headers, passage.allowed.target)
            if response.status == 200 and kind == "text/event-stream":
                await Stream(gate, exchange, passage, call).run(response, headers)
                return
            reply = await gate.read(passage, call, response)
        await gate.note(passage, reply)
        masked = await gate.mask(passage, reply)
        exchange.reply_headers += headers
        await exchange.answer(masked, failed=reply.failed, status=reply.shown_status)


@contextlib.asynccontextmanager
async def _while_caller_stays(exchange: Exchange) -> AsyncIterator[None]:
    async def watch(deadline: asyncio.Timeout) -> None:
        await exchange.departure()
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            watching = asyncio.create_task(watch(deadline))
            try:
                yield
            finally:
                watching.cancel()
    except TimeoutError:
        raise CallerLeft from None


class Stream:
    def __init__(self, gate: Gate, exchange: Exchange, passage: Passage, call: Call) -> None:
        self._gate, self._exchange, self._passage, self._call = gate, exchange, passage, call
        visit, resumed = passage.visit, call.task_id is not None
        self._masker = gate.masker(visit.regime, visit.trail, passage.allowed.view, None, resumed)
        self._waiting: asyncio.Timeout | None = None
        self._written = perf_counter()
        self._failed = False

    def wake(self) -> None:
        """Makes a silent stream look at the configuration in force."""
        if self._waiting is not None and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def run(self, response: Response, headers: list[tuple[bytes, bytes]]) -> None:
        gate, exchange, passage = self._gate, self._exchange, self._passage
        body, reader = Body(response), sse.EventReader(exchange.regime.limits.event_bytes)
        exchange.reply_headers += headers
        await exchange.begin_stream()
        with gate.telemetry.streaming(exchange.trail, exchange.regime, self.wake):
            while chunk := await self._read(body):
                try:
                    for event in reader.feed(chunk):
                        await self._pass_on(event)
                except sse.EventTooLarge:
                    raise not_understood("an event is over the size limit") from None
            if reader.unfinished:
                raise Refusal(Code.UPSTREAM_UNAVAILABLE, "the agent's stream ended within an event")
            await self._reconsider()
            for masked in await guarded(0, self._masker.finish):
                await exchange.event(masked)
        exchange.trail.agent_seconds = seconds = perf_counter() - passage.opened
        if self._call.method is dialects.STREAM and self._failed:
            passage.replica.erred(down=False)
        elif self._call.method is dialects.STREAM:
            passage.replica.measured(seconds)
        await exchange.end_stream()

    async def _read(self, body: Body) -> bytes:
        began = perf_counter()
        try:
            while True:
                await self._reconsider()
                settings, now = self._passage.visit.regime.settings, perf_counter()
                silence, pulse = settings.limits.silence_seconds, settings.keep_alive_seconds
                if now - began >= silence:
                    reason = f"the agent's stream was silent for {silence:g} s"
                    raise Refusal(Code.UPSTREAM_TIMEOUT, reason)
                if pulse and now - self._written >= pulse:
                    await self._exchange.keep_alive()
                    self._written = perf_counter()
                    continue
                until = min(began + silence, self._written + pulse) if pulse else began + silence
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(until - now) as self._waiting:
                        try:
                            return await body.read()
                        finally:
                            self._waiting = None
        finally:
            self._exchange.trail.waited += perf_counter() - began

    async def _pass_on(self, event: sse.Event) -> None:
        passage, size = self._passage, len(event.data)
        nesting = passage.visit.regime.limits.nesting
        reply = await guarded(size, read_reply, self._call.dialect, 200, event.data, nesting)
        if event.name == b"error" and self._call.dialect.rest:
            reply = reply._replace(failed=True)
        await self._gate.note(passage, reply)
        await self._reconsider()
        if reply.failed:
            self._failed = True
            shown = [await guarded(size, self._masker.error, reply.value)]
        else:
            shown = await guarded(size, self._masker.event, reply.value)
        for masked in shown:
            await self._exchange.event(masked, failed=reply.failed)
            self._written = perf_counter()

    async def _reconsider(self) -> None:
        gate, passage = self._gate, self._passage
        while passage.visit.regime is not gate.regime:
            self._exchange.regime = gate.regime
            await gate.decide_again(passage, self._call.routing)
            visit, state = passage.visit, self._masker.save()
            self._masker = gate.masker(visit.regime, visit.trail, passage.allowed.view, state)
