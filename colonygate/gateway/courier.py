"""The push path: takes an agent's notifications, then decides, masks and delivers each one.

Every relay has a queue of its own, so a dead webhook holds up nobody else. One worker at a time
holds a queue's lease and delivers from its head, and an item leaves only once it has been dealt
with: in order, and at least once.
"""

import asyncio
import contextlib
import secrets
import time

from colonygate.gateway import ownership
from colonygate.gateway.exchange import Exchange
from colonygate.gateway.guarded import guarded
from colonygate.gateway.passage import Visit, new_title
from colonygate.gateway.pipeline import Gate
from colonygate.gateway.regime import Regime
from colonygate.gateway.relays import Relay, check_webhook, relay_id
from colonygate.gateway.trail import Trail, as_refusal, new_trace
from colonygate.gateway.transport import HttpTransport
from colonygate.masking.masked import Masked, authored
from colonygate.protocol import jsontext
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.replies import decode_reply, not_understood, sight
from colonygate.protocol.webhooks import Webhook
from colonygate.store.interface import Entry

ATTEMPT_SECONDS = 10
LEASE_SECONDS = 4
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60
# An item outlives its last attempt by this much, so that giving up on it is put on record.
_GRACE_SECONDS = 3600
_QUEUE = "push:"


class _NotTaken(Exception):
    """The webhook did not answer with success."""


class Courier:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._store = gate, gate.store
        self._transport = HttpTransport(per_host=64)
        self._name = secrets.token_hex(16).encode()
        self._draining: dict[str, asyncio.Task[None]] = {}

    async def receive(self, exchange: Exchange) -> None:
        gate, regime, trail = self._gate, exchange.regime, exchange.trail
        trail.path, trail.method = "push", "Notify"
        name = relay_id(exchange.path)
        relay = await gate.relays.require(name)
        trail.target, trail.domain = relay.agent, regime.policy.domain_of(relay.agent)
        await exchange.read_body(regime.limits.event_bytes)
        body = exchange.body
        seen = sight(await guarded(len(body), decode_reply, body, regime.limits.nesting))
        if seen.task_id and not relay.task_id:
            relay = await gate.relays.bind(regime, name, seen.task_id) or relay
        if not relay.task_id or seen.task_id not in (None, relay.task_id):
            raise not_understood("it is not about the task that this address is for")
        retention = regime.settings.retention
        title = new_title(relay.claims, relay.claims.data_domain, relay.replica, relay.sole, seen)
        await gate.owners.claim_notified(relay.agent, relay.task_id, title, retention.task_seconds)
        item = b"%.3f\n" % (time.time() + retention.delivery_seconds) + body
        await self._store.enqueue(_QUEUE + name, item, retention.delivery_seconds + _GRACE_SECONDS)
        self._start(name)
        trail.counts = False
        await exchange.answer(authored({}))

    async def keep_delivering(self) -> None:
        """Picks up what other workers, or this one before a restart, left undelivered."""
        while True:
            with contextlib.suppress(Refusal):
                for queue in await self._store.queues():
                    self._start(queue.removeprefix(_QUEUE))
            await asyncio.sleep(0.5)

    async def close(self) -> None:
        tasks = list(self._draining.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._transport.close()

    def _start(self, name: str) -> None:
        if name not in self._draining:
            self._draining[name] = asyncio.create_task(self._drain_under_lease(name))

    async def _drain_under_lease(self, name: str) -> None:
        lease = Entry("courier:" + name, self._name, LEASE_SECONDS)
        try:
            if (await self._store.claim([lease]))[0] not in (None, self._name):
                return
            draining = asyncio.create_task(self._drain(name))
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
            del self._draining[name]

    async def _drain(self, name: str) -> None:
        queue, pause = _QUEUE + name, _FIRST_PAUSE
        while (head := await self._store.head(queue)) is not None:
            number, (deadline, _, body) = head[0], head[1].partition(b"\n")
            del head
            done, state = await self._attempt(name, body, last=time.time() >= float(deadline))
            if done:
                await self._store.dequeue(queue, number, state)
                pause = _FIRST_PAUSE
            else:
                del body
                await asyncio.sleep(min(pause, max(0, float(deadline) - time.time())))
                pause = min(pause * 2, _LONGEST_PAUSE)

    async def _attempt(self, name: str, body: bytes, last: bool) -> tuple[bool, Entry | None]:
        """Whether the item is dealt with, and the masker's state for the next one."""
        gate, regime = self._gate, self._gate.regime
        trail, outcome, state = Trail(path="push", method="Deliver"), "delivered", None
        relay = await gate.relays.get(name)
        if relay is None:
            return True, None
        trail.claims, trail.identity = relay.claims, relay.identity
        trail.trace = relay.claims.trace or new_trace()
        gate.telemetry.begin(trail, {})
        try:
            shown, state = await self._mask(regime, trail, name, relay, body)
            for masked in shown:
                await self._post(regime, trail, relay.webhook, masked)
        except _NotTaken:
            outcome = "abandoned" if last else "retried"
            trail.refusal = Refusal(Code.UPSTREAM_UNAVAILABLE, "the webhook never took it")
        except Exception as error:
            trail.refusal = as_refusal(error)
            waits = trail.refusal.code is Code.STORE_UNAVAILABLE and not last
            outcome = "retried" if waits else "refused"
        trail.counts = outcome != "retried"
        gate.telemetry.delivery(outcome)
        gate.telemetry.end(trail, regime)
        return outcome != "retried", state

    async def _mask(
        self, regime: Regime, trail: Trail, name: str, relay: Relay, body: bytes
    ) -> tuple[list[Masked], Entry]:
        gate = self._gate
        gate.telemetry.require_audit()
        trail.target, trail.domain = relay.agent, regime.policy.domain_of(relay.agent)
        identity = regime.authenticator.renew(relay.identity)
        allowed, _ = await gate.decide(Visit(identity, regime, trail, {}, ""), relay.agent)
        check_webhook(regime, identity, relay.webhook)
        title = await gate.owners.title(relay.agent, relay.task_id or "")
        if title is None or not title.held_by(identity):
            raise ownership.not_found("the notification's task is not the webhook owner's")
        view = ownership.held_to(regime.policy, allowed, [title]).view
        held = "held:" + name
        masker = gate.masker(regime, trail, view, await self._store.get(held), relay.resumed)
        value = await guarded(len(body), decode_reply, body, regime.limits.nesting)
        shown = await guarded(len(body), masker.event, value)
        return shown, Entry(held, masker.save(), regime.settings.retention.task_seconds)

    async def _post(self, regime: Regime, trail: Trail, webhook: Webhook, masked: Masked) -> None:
        headers = webhook.headers()
        headers.update({"content-type": "application/json", "x-ooder-trace": trail.trace})
        body, began = jsontext.encode(masked.value), time.perf_counter()
        try:
            async with asyncio.timeout(ATTEMPT_SECONDS):
                response = await self._transport.open(
                    "POST", webhook.url, headers, body, regime.limits.connect_seconds, None
                )
        except (Refusal, TimeoutError):
            raise _NotTaken from None
        finally:
            trail.waited += time.perf_counter() - began
        response.close()
        if not 200 <= response.status < 300:
            raise _NotTaken
