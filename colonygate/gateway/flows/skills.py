"""Calls by skill, for which the gateway picks the agent, and `POST /route`, which only picks."""

import contextlib

from colonygate.gateway import ownership
from colonygate.gateway.agents.placement import place, take_turn, weigh
from colonygate.gateway.exchange import Exchange
from colonygate.gateway.passage import Passage, Visit
from colonygate.gateway.pipeline import Gate
from colonygate.gateway.relays import check_webhook
from colonygate.masking.masked import authored
from colonygate.policy.decision import Allowed
from colonygate.policy.offers import offers_skill
from colonygate.protocol.call import Call
from colonygate.protocol.members import read_id, read_json
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.refusals import Malformed
from colonygate.protocol.routing import read_routing
from colonygate.roster.replica import Replica

_MAX_BODY = 64 * 1024


async def admit(gate: Gate, visit: Visit, skill: str, call: Call) -> list[Passage]:
    """A call that names a task or a context of the caller's goes to the agent that has it."""
    decisions, replicas = await _decide(gate, visit, skill)
    if call.task_id or call.context_id or call.references:
        for agent in decisions:
            try:
                titles = await gate.owners.titles(visit.identity, agent, call)
            except Refusal as refusal:
                if refusal.code is not Code.TASK_NOT_FOUND:
                    raise
                continue
            if any(title.replica for title in titles.values()):
                return await gate.admit(visit, agent, call)
        if call.task_id or call.references:
            raise ownership.not_found("no agent with the skill has such a task for this owner")
    replicas = await place(gate.directory, visit, replicas, call.routing)
    if call.webhook is not None:
        check_webhook(visit.regime, visit.identity, call.webhook)
        replicas = _able(replicas, "pushNotifications")
    if call.method.path == "stream":
        replicas = _able(replicas, "streaming")
    agents = gate.directory.roster.agents
    return [
        Passage(visit, decisions[agent], replica, {}, len(agents.get(agent, ())) == 1)
        for replica in take_turn(replicas)
        if (agent := replica.entry.id)
    ]


def _able(replicas: list[Replica], capability: str) -> list[Replica]:
    """If none is able, one of them will say so itself."""
    able = [one for one in replicas if one.profile and capability in one.profile.capabilities]
    return able or replicas


async def agents_offering(gate: Gate, visit: Visit, skill: str) -> list[str]:
    return list((await _decide(gate, visit, skill))[0])


async def replicas_with(gate: Gate, skill: str) -> list[Replica]:
    directory = gate.directory
    unknown = not directory.roster.offering(skill)
    if unknown:
        await directory.catch_up()
    await directory.glance(directory.roster.undescribed(), again=unknown)
    return list(directory.roster.offering(skill))


def unoffered(skill: str) -> Refusal:
    """The same whether nobody has the skill or this caller may reach nobody who has."""
    return Refusal(Code.DOMAIN_FORBIDDEN, f"no agent that this caller may call offers {skill}")


async def route(gate: Gate, exchange: Exchange) -> None:
    exchange.trail.path = "roster"
    await exchange.read_body(_MAX_BODY)
    document = read_json(exchange.body, exchange.regime.limits.nesting)
    skill = read_id(document.get("skill"), "skill")
    if skill is None or document.keys() - {"skill", "routing"}:
        raise Malformed("the body has a skill, and may have routing")
    routing = read_routing(document.get("routing"))
    exchange.trail.routing = {"skill": skill}
    visit = await gate.identify(exchange)
    _check_caller(visit)
    replicas: list[Replica] = []
    with contextlib.suppress(_NoOffer):
        _, replicas = await _decide(gate, visit, skill)
    choice = await weigh(gate.directory, visit, replicas, routing)
    healthy = [replica.entry.id for replica in choice.ranked if replica.healthy]
    selected = exchange.trail.target = healthy[0] if healthy else None
    down = {agent: "it is down" for agent in choice.scores if agent not in healthy}
    answer = {
        "decision": "approved" if selected else "rejected",
        "selectedAgentId": selected,
        "scores": choice.scores,
        "eliminated": choice.eliminated | down,
    }
    await exchange.answer(authored(answer))


class _NoOffer(Refusal):
    """The caller is in order, and no agent with the skill will take its call."""


def _check_caller(visit: Visit) -> None:
    visit.regime.policy.admit(visit.identity)
    if not visit.identity.claims.operation:
        raise Refusal(Code.OPERATION_DENIED, "the call names no operation in x-ooder-operation")


async def _decide(gate: Gate, visit: Visit, skill: str) -> tuple[dict[str, Allowed], list[Replica]]:
    _check_caller(visit)
    policy, identity = visit.regime.policy, visit.identity
    replicas = await replicas_with(gate, skill)
    decisions, refusal = {}, unoffered(skill)
    for agent in dict.fromkeys(replica.entry.id for replica in replicas):
        try:
            policy.reach(identity, agent, True)
        except Refusal:
            continue
        try:
            allowed = policy.decide(identity, agent, True)
        except Refusal as denial:
            refusal = denial
            continue
        if offers_skill(policy, identity, agent, skill):
            decisions[agent] = allowed
        else:
            reason = f"{skill} needs the operation {policy.skill_operation(agent, skill)}"
            refusal = Refusal(Code.OPERATION_DENIED, reason)
    if not decisions:
        raise _NoOffer(refusal.code, refusal.reason, detail=refusal.detail, rules=refusal.rules)
    return decisions, [replica for replica in replicas if replica.entry.id in decisions]
