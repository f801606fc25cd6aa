"""`GET /agents`: exactly the agents that this caller may call, and the skills it is offered."""

from typing import Any

from colonygate.gateway.exchange import Exchange
from colonygate.gateway.passage import Visit
from colonygate.gateway.pipeline import Gate
from colonygate.masking.masked import authored
from colonygate.policy import offers
from colonygate.protocol.requests import read_query
from colonygate.protocol.routing import ANYWHERE
from colonygate.roster.choice import choose
from colonygate.roster.replica import Replica


async def serve(gate: Gate, exchange: Exchange) -> None:
    exchange.trail.path = "roster"
    await exchange.read_body(0)
    query = read_query(exchange.query, ("skill", "q"))
    visit = await gate.identify(exchange)
    visit.regime.policy.admit(visit.identity)
    await gate.directory.catch_up()
    await gate.directory.glance(gate.directory.roster.undescribed())
    skill, words = query.get("skill"), query.get("q", "").casefold().split()
    agents = [
        entry
        for agent, replicas in gate.directory.roster.agents.items()
        if (entry := _entry(visit, agent, replicas))
        and (not skill or any(offered["id"] == skill for offered in entry["skills"]))
        and _mentions(entry, words)
    ]
    await exchange.answer(authored({"agents": agents}))


def _entry(visit: Visit, agent: str, replicas: list[Replica]) -> dict[str, Any] | None:
    policy, identity = visit.regime.policy, visit.identity
    operations = offers.operations(policy, identity, agent)
    if not operations or identity.claims.operation not in (None, *operations):
        return None
    lawful = choose(replicas, ANYWHERE, policy, visit.regime.caller(identity).region, None).ranked
    if not lawful:
        return None
    profiles = [replica.profile for replica in lawful if replica.profile]
    skills = {name: skill for profile in profiles for name, skill in profile.skills.items()}
    return {
        "id": agent,
        "url": f"{visit.base}/agents/{agent}",
        "domain": policy.domain_of(agent),
        "name": profiles[0].name if profiles else None,
        "description": profiles[0].description if profiles else None,
        "operations": operations,
        "skills": [
            skill
            for name, skill in skills.items()
            if offers.offers_skill(policy, identity, agent, name)
        ],
        "healthy": lawful[0].healthy,
    }


def _mentions(entry: dict[str, Any], words: list[str]) -> bool:
    """Only what the caller is shown is searched, or a hit would tell of a hidden skill."""
    texts = [entry["id"], entry["name"], entry["description"]]
    for skill in entry["skills"]:
        texts += [skill["id"], skill.get("name"), skill.get("description"), *skill.get("tags", ())]
    text = " ".join(filter(None, texts)).casefold()
    return all(word in text for word in words)
