"""Agents' cards as the gateway serves them: for whoever may reach the agent, or for all."""

import contextlib
import copy
import json
from asyncio import timeout
from time import perf_counter
from typing import Any
from urllib.parse import quote

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from colonygate.gateway.agents.body import Body
from colonygate.gateway.agents.placement import place
from colonygate.gateway.exchange import Exchange
from colonygate.gateway.flows import skills
from colonygate.gateway.guarded import guarded
from colonygate.gateway.passage import Visit
from colonygate.gateway.pipeline import Gate
from colonygate.identity.signature import GATEWAY_KEY_ID
from colonygate.masking.masked import Masked, authored
from colonygate.masking.reply import ReplyMasker
from colonygate.policy.offers import offers_skill
from colonygate.protocol import cards, jsontext
from colonygate.protocol.call import Call
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.replies import Reply, not_understood, read_reply
from colonygate.roster.replica import Replica, addresses

_CREDENTIAL_HEADERS = frozenset(("signature", "signature-input", "authorization"))


async def serve(
    gate: Gate, exchange: Exchange, name: str, by_skill: bool, extended: Call | None
) -> None:
    trail, regime = exchange.trail, exchange.regime
    trail.path = "card"
    if extended is None:
        await exchange.read_body(0)
    replicas = [] if by_skill else gate.directory.roster.agents.get(name, [])
    public = not extended and bool(replicas) and all(_public(exchange, one) for one in replicas)
    visit = None
    if not public or not _CREDENTIAL_HEADERS.isdisjoint(exchange.headers):
        visit = await gate.identify(exchange)
    if visit and by_skill:
        replicas = await _with_skill(gate, visit, name)
    elif visit:
        replicas = await gate.directory.replicas(name)
        try:
            regime.policy.reach(visit.identity, name, bool(replicas))
        except Refusal:
            if not (public and replicas):
                raise
            visit = None
    if visit and extended:
        # Unlike a plain card's fetch, this call carries the subject and the caller's own body.
        replicas = await place(gate.directory, visit, replicas, extended.routing)

    began = perf_counter()
    try:
        replica, reply = await _fetch(gate, visit, replicas, extended)
    finally:
        trail.waited += perf_counter() - began
    agent = trail.target = replica.entry.id
    policy, identity = regime.policy, visit.identity if visit else None
    trail.domain = policy.domain_of(agent)
    view = policy.card_view(identity, agent) if identity else policy.public_view(agent)
    masker = gate.masker(regime, trail, view)
    if reply.failed:
        masked = await guarded(reply.size, masker.error, reply.value)
        return await exchange.answer(masked, failed=True, status=reply.shown_status)

    offered = {
        skill["id"]
        for skill in cards.skills_in(reply.value)
        if offers_skill(policy, identity, agent, skill["id"])
        and (not by_skill or skill["id"] == name)
    }
    url = f"{exchange.base}/{'skills' if by_skill else 'agents'}/{quote(name, safe='')}"
    return await exchange.answer(
        await guarded(reply.size, _rewrite, exchange, replica, reply.value, url, offered, masker)
    )


def _public(exchange: Exchange, replica: Replica) -> bool:
    own = replica.entry.public_card
    return exchange.regime.settings.public_card if own is None else own


async def _with_skill(gate: Gate, visit: Visit, skill: str) -> list[Replica]:
    policy, identity, found = visit.regime.policy, visit.identity, []
    policy.admit(identity)
    for replica in await skills.replicas_with(gate, skill):
        with contextlib.suppress(Refusal):
            policy.reach(identity, replica.entry.id, True)
            if offers_skill(policy, identity, replica.entry.id, skill):
                found.append(replica)
    if not found:
        raise skills.unoffered(skill)
    return found


async def _fetch(
    gate: Gate, visit: Visit | None, replicas: list[Replica], extended: Call | None
) -> tuple[Replica, Reply]:
    async def ask(replica: Replica) -> Reply:
        if extended and visit:
            return await _extended(gate, visit, replica, extended)
        return Reply(200, False, await gate.directory.card(replica), 0)

    *others, last = sorted(replicas, key=lambda replica: not replica.healthy)
    for replica in others:
        with contextlib.suppress(Refusal):
            return replica, await ask(replica)
    return last, await ask(last)


async def _extended(gate: Gate, visit: Visit, replica: Replica, call: Call) -> Reply:
    limits = visit.regime.limits
    try:
        async with timeout(limits.reply_seconds):
            response = await gate.upstream.extended_card(visit, replica, call)
            with contextlib.closing(response):
                body = await Body(response).whole(limits.reply_bytes)
    except TimeoutError:
        raise Refusal(Code.UPSTREAM_TIMEOUT, "the agent's card did not arrive in time") from None
    status = response.status
    reply = await guarded(len(body), read_reply, call.dialect, status, body, limits.nesting)
    if type(reply.value) is not dict:
        raise not_understood("its card is not a JSON object")
    return reply


def _rewrite(
    exchange: Exchange,
    replica: Replica,
    given: dict[str, Any],
    url: str,
    offered: set[str],
    masker: ReplyMasker,
) -> Masked:
    regime, entry = exchange.regime, replica.entry
    url, rest_url = exchange.endpoints or (url, url)
    try:
        card = cards.rewrite(
            given,
            url=url,
            rest_url=rest_url,
            rest_known=entry.rest_url is not None,
            schemes=regime.authenticator.schemes,
            offers=offered.__contains__,
            # Callers who asked together share `given`, and the masker works in place.
            mask=lambda value: masker.data(copy.deepcopy(value)).value,
        )
    except ValueError as error:
        raise Refusal(Code.UPSTREAM_UNAVAILABLE, str(error)) from None
    card = cards.readdress(card, [*cards.addresses_in(given), *addresses(entry)], url)
    if key := regime.snapshot.signing_key:
        card["signatures"] = [_signature(card, key)]
    return authored(card)


def _signature(card: dict[str, Any], key: Ed25519PrivateKey) -> dict[str, str]:
    """Made over the card as the SDK will parse it, which is what its verifier checks."""
    # The SDK takes most of a second to import, and only a gateway that signs needs it.
    from a2a.client.card_resolver import parse_agent_card
    from a2a.utils.signing import create_agent_card_signer

    parsed = parse_agent_card(json.loads(jsontext.encode(card)))
    header: Any = {"alg": "EdDSA", "typ": "JOSE", "kid": GATEWAY_KEY_ID}
    signature = create_agent_card_signer(key, header)(parsed).signatures[0]  # type: ignore[arg-type]
    return {"protected": signature.protected, "signature": signature.signature}
