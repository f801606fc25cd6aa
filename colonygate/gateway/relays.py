"""Push relays. An agent gets an unguessable address here, and never the caller's webhook."""

import hashlib
import secrets
from dataclasses import replace

import msgspec

from colonygate.gateway.ownership import not_found
from colonygate.gateway.passage import Passage
from colonygate.gateway.regime import Regime
from colonygate.identity.claims import Claims, Identity
from colonygate.protocol import jsontext
from colonygate.protocol.call import Call
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.urls import lies_under
from colonygate.protocol.webhooks import Webhook
from colonygate.store.interface import Entry, Store

ROUTE = "/push/"
MAX_PER_TASK = 32


class Relay(msgspec.Struct, frozen=True):
    """The stored record of who asked for which notifications. It serves one task only."""

    claims: Claims
    credential: str | None
    department: str | None
    roles: frozenset[str] | None
    agent: str
    replica: str
    sole: bool
    webhook: Webhook
    task_id: str | None
    config_id: str | None
    # Whether the task was under way already, so that its first notifications were missed.
    resumed: bool

    @property
    def identity(self) -> Identity:
        """It may claim nothing until a configuration renews it."""
        return Identity(self.claims, self.credential, frozenset(), self.department, self.roles)


_decode = msgspec.json.Decoder(Relay).decode


def check_webhook(regime: Regime, identity: Identity, webhook: Webhook) -> None:
    if not any(lies_under(webhook.url, prefix) for prefix in regime.caller(identity).webhooks):
        reason = "the webhook does not lie under one of this credential's webhooks"
        raise Refusal(Code.WEBHOOK_FORBIDDEN, reason)


def relay_id(url: str) -> str:
    """The store holds a digest, so that reading it does not let anyone post as the agent."""
    return hashlib.sha256(url.rpartition(ROUTE)[2].encode()).hexdigest()


def queue_of(agent: str, name: str) -> str:
    return f"push:{agent}:{name}"


class Relays:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def open(self, passage: Passage, call: Call, webhook: Webhook) -> str:
        """The address for the agent. It works at once: a notification can beat the reply."""
        visit, allowed = passage.visit, passage.allowed
        identity = allowed.identity
        relay = Relay(
            replace(identity.claims, data_domain=allowed.data_domain, trace=visit.trail.trace),
            identity.credential,
            identity.department,
            identity.roles,
            allowed.target,
            passage.replica.entry.url,
            passage.sole,
            webhook,
            call.task_id,
            call.config_id,
            resumed=call.task_id is not None,
        )
        url = visit.base + ROUTE + secrets.token_urlsafe(32)
        passage.relay = relay_id(url)
        entry = _entry(visit.regime, passage.relay, relay)
        if entry.group is None:
            await self._store.put(entry)
        elif not await self._store.admit(entry, MAX_PER_TASK):
            raise Refusal(Code.TOO_LARGE, f"a task may have {MAX_PER_TASK} webhooks")
        return url

    async def settle(
        self, passage: Passage, task_id: str | None, config_id: str | None = None
    ) -> None:
        """Ties the call's relay to the task in its reply, in place of any with the same id.

        With no task it is closed, unless notifications that it has taken are still to be delivered.
        """
        name, passage.relay = passage.relay, None
        if name is None:
            return
        if task_id is not None:
            relay = await self.bind(passage.visit.regime, name, task_id, config_id)
            if relay is not None and relay.resumed and relay.config_id:
                await self.close(relay.agent, task_id, relay.config_id, but=name)
        elif await self._store.head(queue_of(passage.allowed.target, name)) is None:
            await self._store.delete(_key(name))

    async def bind(
        self, regime: Regime, name: str, task_id: str, config_id: str | None = None
    ) -> Relay | None:
        """The relay, tied to this task unless it has one. None if there is no such relay."""
        while (stored := await self._store.get(_key(name))) is not None:
            relay = _decode(stored)
            bound = msgspec.structs.replace(
                relay, task_id=relay.task_id or task_id, config_id=config_id or relay.config_id
            )
            if bound == relay or await self._store.swap(stored, _entry(regime, name, bound)):
                return bound
        return None

    async def get(self, name: str) -> Relay | None:
        stored = await self._store.get(_key(name))
        return None if stored is None else _decode(stored)

    async def require(self, name: str) -> Relay:
        if (relay := await self.get(name)) is None:
            raise not_found("no push relay has that address")
        return relay

    async def close(self, agent: str, task_id: str, config_id: str | None, but: str = "") -> None:
        """A configuration that was given no id has its task's."""
        for key, stored in (await self._store.members(_group(agent, task_id))).items():
            same = (_decode(stored).config_id or task_id) == (config_id or task_id)
            if same and key != _key(but):
                await self._store.delete(key)


def _key(name: str) -> str:
    return "relay:" + name


def _group(agent: str, task_id: str) -> str:
    return f"relays:{agent}:{task_id}"


def _entry(regime: Regime, name: str, relay: Relay) -> Entry:
    group = _group(relay.agent, relay.task_id) if relay.task_id else None
    return Entry(_key(name), jsontext.encode(relay), regime.settings.retention.task_seconds, group)
