"""One attempt to deliver one notification: decided and masked under the policy of that moment."""

import asyncio
import time

from colonygate.gateway import ownership
from colonygate.gateway.agents.placement import place
from colonygate.gateway.agents.transport import Transport
from colonygate.gateway.guarded import guarded
from colonygate.gateway.passage import Visit
from colonygate.gateway.pipeline import Gate
from colonygate.gateway.relays import Relay, check_webhook
from colonygate.gateway.trail import Trail, as_refusal, new_trace
from colonygate.masking.masked import Masked
from colonygate.policy.decision import Allowed
from colonygate.protocol import jsontext
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.replies import decode_reply
from colonygate.protocol.routing import ANYWHERE
from colonygate.protocol.webhooks import Webhook
from colonygate.store.interface import Entry

ATTEMPT_SECONDS = 10


class _NotTaken(Exception):
    """The webhook did not answer with success."""


class Delivery:
    """`state` is the masker's, for the next notification. An empty one says that one was lost."""

    def __init__(self, gate: Gate, transport: Transport, name: str, relay: Relay | None) -> None:
        self._gate, self._transport, self._relay = gate, transport, relay
        self._regime, self._trail = gate.regime, Trail(path="push", method="Deliver")
        self.state = Entry("held:" + name, b"", gate.regime.settings.retention.task_seconds)

    async def attempt(self, body: bytes, last: bool) -> bool:
        """Whether the notification is dealt with. An empty `body` stands for one never taken."""
        if not body:
            return True
        telemetry, trail, relay, outcome = (
            self._gate.telemetry,
            self._trail,
            self._relay,
            "delivered",
        )
        trail.trace = (relay and relay.claims.trace) or new_trace()
        telemetry.begin(trail, {})
        try:
            if relay is None:
                raise ownership.not_found("the push configuration was deleted or replaced")
            for masked in await self._mask(relay, await self._decide(relay), body):
                await self._post(relay.webhook, masked)
        except _NotTaken:
            outcome = "abandoned" if last else "retried"
            trail.refusal = Refusal(Code.UPSTREAM_UNAVAILABLE, "the webhook never took it")
        except Exception as error:
            trail.refused(as_refusal(error))
            waits = getattr(error, "code", None) is Code.STORE_UNAVAILABLE and not last
            outcome = "retried" if waits else "refused"
        trail.counts = outcome != "retried"
        telemetry.delivery(outcome)
        telemetry.end(trail, self._regime)
        return trail.counts

    async def _decide(self, relay: Relay) -> Allowed:
        gate, regime, trail = self._gate, self._regime, self._trail
        trail.claims, trail.identity = relay.claims, relay.identity
        trail.target, trail.domain = relay.agent, regime.policy.domain_of(relay.agent)
        gate.telemetry.require_audit()
        trail.identity = identity = regime.authenticator.renew(relay.identity)
        # An agent that has finished its work may have left the roster already.
        trail.allowed = allowed = regime.policy.decide(identity, relay.agent, True)
        check_webhook(regime, identity, relay.webhook)
        title = await gate.owners.title(relay.agent, relay.task_id or "")
        if title is None or not title.held_by(identity):
            raise ownership.not_found("the notification's task is not the webhook owner's")
        replica = ownership.pinned(title, gate.directory.roster.agents.get(relay.agent, ()))
        if replica is not None and replica.geography is not None:
            await place(gate.directory, Visit(identity, regime, trail, {}, ""), [replica], ANYWHERE)
        return ownership.held_to(regime.policy, allowed, [title])

    async def _mask(self, relay: Relay, allowed: Allowed, body: bytes) -> list[Masked]:
        gate, regime = self._gate, self._regime
        held = await gate.store.get(self.state.key)
        masker = gate.masker(regime, self._trail, allowed.view, held, relay.resumed or held == b"")
        value = await guarded(len(body), decode_reply, body, regime.limits.nesting)
        shown = await guarded(len(body), masker.event, value)
        self.state = self.state._replace(value=masker.save())
        return shown

    async def _post(self, webhook: Webhook, masked: Masked) -> None:
        trail, seconds = self._trail, self._regime.limits.connect_seconds
        headers = {"content-type": "application/json", "x-ooder-trace": trail.trace}
        body, began = jsontext.encode(masked.value), time.perf_counter()
        try:
            async with asyncio.timeout(ATTEMPT_SECONDS):
                response = await self._transport.open(
                    "POST", webhook.url, headers | webhook.headers(), body, seconds, None
                )
        except (Refusal, TimeoutError):
            raise _NotTaken from None
        finally:
            trail.waited += time.perf_counter() - began
        response.close()
        if not 200 <= response.status < 300:
            raise _NotTaken
