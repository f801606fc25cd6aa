"""The one line that every entry goes down.

    identify -> admit -> open -> read -> note -> mask

Each step raises a `Refusal` or gives what the next one needs, so none can be left out: the
agent is reached only with a `Passage`, and the caller is written to only with a `Masked`.
"""

import contextlib
from collections.abc import Mapping, Sequence
from time import perf_counter

from colonygate.config.load import Snapshot
from colonygate.config.settings import RosterEntry
from colonygate.gateway import ownership
from colonygate.gateway.agents.body import Body
from colonygate.gateway.agents.directory import Directory
from colonygate.gateway.agents.placement import place, take_turn
from colonygate.gateway.agents.transport import NeverReached, NotRun, Response, Transport
from colonygate.gateway.agents.upstream import Upstream
from colonygate.gateway.deadlines import Deadlines
from colonygate.gateway.exchange import Exchange
from colonygate.gateway.guarded import guarded
from colonygate.gateway.passage import Passage, Title, Visit
from colonygate.gateway.quotas import Quotas
from colonygate.gateway.regime import Regime
from colonygate.gateway.relays import Relays, check_webhook
from colonygate.gateway.telemetry.recorder import Telemetry
from colonygate.gateway.trail import Trail
from colonygate.identity.claims import read_claims
from colonygate.identity.tokens import KeySets
from colonygate.masking.masked import Masked
from colonygate.masking.plan import View
from colonygate.masking.reply import ReplyMasker
from colonygate.policy.decision import Allowed
from colonygate.protocol import dialects
from colonygate.protocol.call import Call
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.replies import Reply, Sighting, read_reply, sight
from colonygate.protocol.routing import Routing
from colonygate.roster.replica import Replica
from colonygate.store.backends import open_store
from colonygate.store.interface import Entry


class NoSuchRoute(NotRun):
    """The agent answered a send with 404 or 405."""


class Gate:
    def __init__(self, snapshot: Snapshot, transport: Transport, only: RosterEntry | None) -> None:
        self.store = open_store(snapshot.settings.store)
        self.deadlines = Deadlines()
        self.key_sets = KeySets()
        self.regime = Regime(snapshot, self.key_sets, self.spend)
        self.owners = ownership.Owners(self.store)
        self.quotas = Quotas(self.store)
        self.relays = Relays(self.store)
        self.upstream = Upstream(transport)
        self.directory = Directory(self.store, self.upstream, self.regime, only)
        self.telemetry = Telemetry(snapshot.settings.audit)

    async def spend(self, nonce: str, ttl: float) -> bool:
        return (await self.store.claim([Entry("nonce:" + nonce, b"1", ttl)]))[0] is None

    async def identify(self, exchange: Exchange, claimed: Mapping[str, str] | None = None) -> Visit:
        """`claimed` holds the six headers, where they are not all HTTP headers."""
        regime, trail, headers = exchange.regime, exchange.trail, exchange.headers
        trail.claims = claims = read_claims(headers if claimed is None else claimed)
        trail.trace = claims.trace or trail.trace
        trail.identity = identity = await regime.authenticator.verify(
            exchange.verb, exchange.target_uri, headers, exchange.body, claims, exchange.peer
        )
        trail.claims = identity.claims
        self.telemetry.require_audit()
        if trail.span is not None:
            headers = self.telemetry.propagated(trail, headers)
        visit = Visit(identity, regime, trail, headers, exchange.base)
        if regime.counts_calls:
            await self.quotas.count_call(visit)
        return visit

    async def decide(self, visit: Visit, agent: str) -> tuple[Allowed, list[Replica]]:
        trail, policy = visit.trail, visit.regime.policy
        trail.target, trail.domain = agent, policy.domain_of(agent)
        directory = self.directory
        replicas = directory.roster.agents.get(agent) or await directory.replicas(agent)
        trail.allowed = allowed = policy.decide(visit.identity, agent, bool(replicas))
        return allowed, replicas

    async def admit(self, visit: Visit, agent: str, call: Call) -> list[Passage]:
        """The ways to the agent that this call may take, the best first."""
        allowed, replicas = await self.decide(visit, agent)
        if call.webhook is not None:
            check_webhook(visit.regime, visit.identity, call.webhook)
        sole, titles = len(replicas) == 1, dict[str, Title]()
        if call.task_id or call.context_id or call.references:
            titles = await self.owners.titles(visit.identity, agent, call)
        if titles:
            allowed = ownership.held_to(visit.regime.policy, allowed, titles.values())
            if replica := ownership.pinned(next(iter(titles.values())), replicas):
                replicas = [replica]
            elif call.task_id:
                raise Refusal(Code.UPSTREAM_UNAVAILABLE, "the task's replica has left the roster")
        replicas = take_turn(await place(self.directory, visit, replicas, call.routing))
        return [Passage(visit, allowed, replica, dict(titles), sole) for replica in replicas]

    async def decide_again(self, passage: Passage, routing: Routing) -> None:
        """Holds a call that is under way to the configuration now in force."""
        visit, agent = passage.visit, passage.allowed.target
        visit.regime = regime = self.regime
        visit.identity = regime.authenticator.renew(visit.identity)
        allowed, _ = await self.decide(visit, agent)
        passage.allowed = ownership.held_to(regime.policy, allowed, passage.titles.values())
        await place(self.directory, visit, [passage.replica], routing)

    async def open(self, passages: Sequence[Passage], call: Call) -> tuple[Passage, Response]:
        """The next passage is tried only if the request provably never reached the last one."""
        *others, last = passages
        for passage in others:
            with contextlib.suppress(NeverReached):
                return passage, await self._open(passage, call)
        return last, await self._open(last, call)

    async def _open(self, passage: Passage, call: Call) -> Response:
        trail, allowed = passage.visit.trail, passage.allowed
        trail.target, trail.domain, trail.allowed = allowed.target, allowed.domain, allowed
        if (call.task_id or call.context_id) and call.method in (dialects.SEND, dialects.STREAM):
            await self.owners.before_send(passage, call)
        relay_url = await self.relays.open(passage, call, call.webhook) if call.webhook else None
        limits = passage.visit.regime.limits
        seconds = limits.silence_seconds if call.method.path == "stream" else limits.reply_seconds
        passage.opened = perf_counter()
        try:
            with self.deadlines.within(seconds):
                return await self.upstream.call(passage, call, relay_url)
        except NeverReached:
            await self.relays.settle(passage, None)
            raise
        except TimeoutError:
            raise _timed_out(passage, seconds) from None
        finally:
            trail.waited += perf_counter() - passage.opened

    async def read(self, passage: Passage, call: Call, response: Response) -> Reply:
        """The whole reply, unmasked."""
        trail, limits, began = passage.visit.trail, passage.visit.regime.limits, perf_counter()
        try:
            with self.deadlines.within(limits.reply_seconds - (began - passage.opened)):
                body = await Body(response).whole(limits.reply_bytes)
        except TimeoutError:
            raise _timed_out(passage, limits.reply_seconds) from None
        finally:
            response.close()
            trail.waited += perf_counter() - began
            trail.agent_seconds = seconds = perf_counter() - passage.opened
        status, sent = response.status, call.method is dialects.SEND
        try:
            reply = await guarded(len(body), read_reply, call.dialect, status, body, limits.nesting)
        except Refusal as refusal:
            passage.replica.erred(down=status >= 500)
            if status == 200:
                raise
            astray = status in (404, 405)
            kind = NoSuchRoute if sent and astray else Refusal
            kind = NotRun if status == 429 else kind
            hint = ": the agent serves this binding elsewhere, or not at all" if astray else ""
            raise kind(refusal.code, f"{refusal.reason} (HTTP {status}{hint})") from None
        if reply.failed and (sent or call.method is dialects.STREAM):
            passage.replica.erred(down=False)
        elif sent:
            passage.replica.measured(seconds)
        return reply

    async def note(self, passage: Passage, reply: Reply) -> Sighting | None:
        """Records who owns the ids in a reply or an event, before the caller can learn them."""
        seen = None if reply.failed else sight(reply.value)
        if seen is not None:
            await self.owners.record(passage, seen)
        if passage.relay is not None:
            await self.relays.settle(passage, seen.task_id if seen else None)
        return seen

    async def mask(self, passage: Passage, reply: Reply) -> Masked:
        masker = self.masker(passage.visit.regime, passage.visit.trail, passage.allowed.view)
        work = masker.error if reply.failed else masker.result
        return await guarded(reply.size, work, reply.value)

    @staticmethod
    def masker(
        regime: Regime, trail: Trail, view: View, state: bytes | None = None, resumed: bool = False
    ) -> ReplyMasker:
        depth, held = regime.limits.nesting, regime.limits.event_bytes
        masker = ReplyMasker(view, max_depth=depth, max_held=held, state=state, resumed=resumed)
        trail.hidden.append(masker.hidden)
        return masker


def _timed_out(passage: Passage, seconds: float) -> Refusal:
    passage.replica.erred(down=True)
    return Refusal(Code.UPSTREAM_TIMEOUT, f"the agent did not answer within {seconds:g} s")
