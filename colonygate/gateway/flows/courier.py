"""The push path: takes an agent's notifications, and sees that each one is delivered.

Every relay has a queue of its own, so a dead webhook holds up nobody else. One worker at a time
holds a queue's lease and delivers from its head, and an item leaves only once it has been dealt
with: in order, and at least once.
"""

import asyncio
import contextlib
import secrets
import time
from weakref import WeakValueDictionary

from colonygate.gateway.agents.http import HttpTransport
from colonygate.gateway.exchange import Exchange
from colonygate.gateway.flows.delivery import Delivery
from colonygate.gateway.guarded import guarded
from colonygate.gateway.passage import new_title
from colonygate.gateway.pipeline import Gate
from colonygate.gateway.regime import Regime
from colonygate.gateway.relays import Relay, queue_of, relay_id
from colonygate.gateway.trail import as_refusal
from colonygate.masking.masked import authored
from colonygate.protocol.receipt import Refusal
from colonygate.protocol.replies import decode_reply, not_understood, sight
from colonygate.store.interface import Entry

LEASE_SECONDS = 4
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60
# An item outlives its last attempt by this much, so that giving up on it is put on record.
_GRACE_SECONDS = 3600
_AT_ONCE_TO_A_WEBHOOK = 16


class Courier:
    """With `only`, it leaves other agents' queues to the gates that guard them."""

    def __init__(self, gate: Gate, only: str | None) -> None:
        self._gate, self._store, self._only = gate, gate.store, only
        self._transport = HttpTransport()
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._name = secrets.token_hex(16).encode()
        self._draining: dict[str, asyncio.Task[None]] = {}

    async def receive(self, exchange: Exchange) -> None:
        gate, regime, trail = self._gate, exchange.regime, exchange.trail
        trail.path, trail.method = "push", "Notify"
        name = relay_id(exchange.path)
        relay = await gate.relays.require(name)
        trail.target, trail.domain = relay.agent, regime.policy.domain_of(relay.agent)
        try:
            await exchange.read_body(regime.limits.event_bytes)
            await self._take_title(regime, name, relay, exchange.body)
        except Refusal:
            if relay.task_id:
                # The masker must hear of the gap: what follows it may be the middle of a block.
                await self._enqueue(regime, relay.agent, name, b"")
            raise
        await self._enqueue(regime, relay.agent, name, exchange.body)
        trail.counts = False
        await exchange.answer(authored({}))

    async def _take_title(self, regime: Regime, name: str, relay: Relay, body: bytes) -> None:
        seen = sight(await guarded(len(body), decode_reply, body, regime.limits.nesting))
        if seen.task_id and not relay.task_id:
            relay = await self._gate.relays.bind(regime, name, seen.task_id) or relay
        if not relay.task_id or seen.task_id not in (None, relay.task_id):
            raise not_understood("it is not about the task that this address is for")
        title = new_title(relay.claims, relay.claims.data_domain, relay.replica, relay.sole, seen)
        seconds = regime.settings.retention.task_seconds
        await self._gate.owners.claim_notified(relay.agent, relay.task_id, title, seconds)

    async def _enqueue(self, regime: Regime, agent: str, name: str, body: bytes) -> None:
        queue, seconds = queue_of(agent, name), regime.settings.retention.delivery_seconds
        item = b"%.3f\n" % (time.time() + seconds) + body
        await self._store.enqueue(queue, item, seconds + _GRACE_SECONDS)
        self._start(queue)

    async def keep_delivering(self) -> None:
        """Picks up what other workers, or this one before a restart, left undelivered."""
        while True:
            with contextlib.suppress(Refusal):
                for queue in await self._store.queues():
                    if self._only is None or queue.startswith(queue_of(self._only, "")):
                        self._start(queue)
            await asyncio.sleep(0.5)

    async def close(self) -> None:
        tasks = list(self._draining.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._transport.close()

    def _start(self, queue: str) -> None:
        if queue not in self._draining:
            self._draining[queue] = asyncio.create_task(self._drain_under_lease(queue))

    async def _drain_under_lease(self, queue: str) -> None:
        lease = Entry("courier:" + queue, self._name, LEASE_SECONDS)
        try:
            if (await self._store.claim([lease]))[0] not in (None, self._name):
                return
            draining = asyncio.create_task(self._drain(queue))
            try:
                while not (await asyncio.wait([draining], timeout=LEASE_SECONDS / 4))[0]:
                    if not await self._store.swap(self._name, lease):
                        return
                draining.result()
            finally:
                draining.cancel()
                await asyncio.gather(draining, return_exceptions=True)
                await self._store.swap(self._name, lease._replace(ttl=0))
        except Exception as error:
            as_refusal(error)
        finally:
            del self._draining[queue]

    async def _drain(self, queue: str) -> None:
        name, pause = queue.rpartition(":")[2], _FIRST_PAUSE
        while (head := await self._store.head(queue)) is not None:
            number, (deadline, _, body) = head[0], head[1].partition(b"\n")
            left = float(deadline) - time.time()
            relay = await self._gate.relays.get(name)
            url = relay.webhook.url if relay else ""
            turn = self._turns.setdefault(url, asyncio.Semaphore(_AT_ONCE_TO_A_WEBHOOK))
            async with turn:
                delivery = Delivery(self._gate, self._transport, name, relay)
                done = await delivery.attempt(body, last=left <= 0)
            if done:
                await self._store.dequeue(queue, number, delivery.state)
                pause = _FIRST_PAUSE
            else:
                del head, body
                await asyncio.sleep(min(pause, max(0, left)))
                pause = min(pause * 2, _LONGEST_PAUSE)
