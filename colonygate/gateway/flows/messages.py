"""`POST /messages`: the ooder envelope, to one agent or to each member of a group."""

import asyncio
from dataclasses import replace
from typing import Any
from uuid import uuid4

from colonygate.gateway.exchange import Exchange
from colonygate.gateway.flows.answers import Answers
from colonygate.gateway.passage import Passage, Visit
from colonygate.gateway.pipeline import Gate, NoSuchRoute
from colonygate.gateway.trail import as_refusal
from colonygate.masking.masked import Masked, authored
from colonygate.protocol import dialects
from colonygate.protocol.envelope import Envelope, read_envelope
from colonygate.protocol.members import read_json
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.refusals import INVALID_REQUEST, Malformed
from colonygate.protocol.replies import FAILED_STATES, Reply
from colonygate.protocol.requests import read_query


async def serve(gate: Gate, exchange: Exchange) -> None:
    trail, regime = exchange.trail, exchange.regime
    trail.path = "envelope"
    await exchange.read_body(regime.limits.request_bytes)
    read_query(exchange.query, ())
    # A web page can post any other type across origins, and the identity may be in the body.
    if not exchange.headers.get("content-type", "").lower().startswith("application/json"):
        raise Malformed("an envelope's content-type is application/json", INVALID_REQUEST)
    exchange.envelope = envelope = read_envelope(read_json(exchange.body, regime.limits.nesting))
    trail.request_id = trail.request_id or envelope.request_id
    if envelope.target:
        trail.target, trail.domain = envelope.target, regime.policy.domain_of(envelope.target)
    envelope.check()
    visit = await gate.identify(exchange, envelope.identity_headers(exchange.headers))
    if envelope.target:
        return await exchange.answer(await _deliver(gate, visit, envelope, envelope.target))

    regime.policy.admit(visit.identity)
    members = regime.snapshot.roster.groups.get(envelope.group or "")
    if not members:
        raise Refusal(Code.DOMAIN_FORBIDDEN, "no such group")
    trail.counts = False
    outcomes = await asyncio.gather(*(_member(gate, visit, envelope, one) for one in members))
    return await exchange.answer(authored({"success": True, "result": outcomes}))


async def _member(gate: Gate, group: Visit, envelope: Envelope, agent: str) -> dict[str, Any]:
    trail = replace(group.trail, hidden=[], span=None, counts=True)
    gate.telemetry.begin(trail, group.headers)
    try:
        outcome = (await _deliver(gate, replace(group, trail=trail), envelope, agent)).value
    except Exception as error:
        outcome = trail.receipt(as_refusal(error)).to_json()
    finally:
        gate.telemetry.end(trail, group.regime)
    return {"toAgentId": agent, **outcome}


async def _deliver(gate: Gate, visit: Visit, envelope: Envelope, agent: str) -> Masked:
    passages = await gate.admit(visit, agent, envelope.as_call(dialects.RPC, ""))
    answers = Answers(gate, passages[0], envelope.message_id)
    if (first := await answers.claim()) is not None:
        return first
    try:
        passage, reply = await _send(gate, passages, envelope)
        seen = await gate.note(passage, reply)
        said = (await gate.mask(passage, reply)).value
    except Exception as error:
        refusal = as_refusal(error)
        await answers.failed(refusal)
        raise refusal from None
    # A receipt has `error`. What the agent itself calls a failure never does.
    if reply.failed:
        outcome = {"success": False, "agentError": said}
    elif seen and seen.state in FAILED_STATES:
        outcome = {"success": False, "agentError": {"state": seen.state}, "result": said}
    else:
        outcome = {"success": True, "result": said}
    await answers.keep(outcome, reply.status)
    return authored(outcome)


async def _send(gate: Gate, passages: list[Passage], envelope: Envelope) -> tuple[Passage, Reply]:
    """Speaks each dialect in turn, for as long as the agent provably did not run the last."""
    visit, message_id = passages[0].visit, str(uuid4())
    for dialect in dialects.DIALECTS:
        call, last = envelope.as_call(dialect, message_id), dialect is dialects.DIALECTS[-1]
        visit.headers = {**visit.headers, "a2a-version": dialect.version}
        passage, response = await gate.open(passages, call)
        passages = [passage]
        try:
            reply = await gate.read(passage, call, response)
        except NoSuchRoute:
            if last:
                raise
            continue
        if not reply.says_wrong_dialect(dialect):
            break
    return passage, reply
