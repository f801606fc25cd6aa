"""Residency and ranking, applied to a call: for a named agent's replicas and for a skill's."""

from collections.abc import Sequence

from colonygate.gateway.agents.directory import Directory
from colonygate.gateway.passage import Visit
from colonygate.protocol.routing import ANYWHERE, Routing
from colonygate.roster.choice import Choice, choose
from colonygate.roster.replica import Replica


async def place(
    directory: Directory, visit: Visit, replicas: list[Replica], routing: Routing
) -> list[Replica]:
    """The replicas that may take the call, the best first. Those that seem down come last."""
    if len(replicas) == 1 and routing is ANYWHERE and not _bound(visit, replicas[0]):
        return replicas
    choice = await weigh(directory, visit, replicas, routing)
    if not choice.ranked:
        raise choice.refusal()
    return choice.ranked


def take_turn(ranked: list[Replica]) -> list[Replica]:
    """Notes that the first is about to be given a call, and that the others were passed over."""
    if len(ranked) > 1:
        for replica in ranked:
            replica.considered(chosen=replica is ranked[0])
    return ranked


async def weigh(
    directory: Directory, visit: Visit, replicas: Sequence[Replica], routing: Routing
) -> Choice:
    """A card is waited for only where a requirement cannot be judged without it."""
    regime, identity = visit.regime, visit.identity
    asked = routing.required or routing.excluded
    await directory.learn(
        replica
        for replica in replicas
        if replica.geography is None
        and (asked or any(regime.policy.residency(replica.entry.id)[:2]))
    )
    region = regime.caller(identity).region
    if region:
        await directory.glance(replica for replica in replicas if replica.geography is None)
    choice = choose(replicas, routing, regime.policy, region, identity.claims.caller)
    if routing is not ANYWHERE or choice.eliminated or visit.trail.routing is not None:
        stated = {
            "requiredResidency": routing.required,
            "excludedJurisdictions": routing.excluded,
            "preferredJurisdictions": routing.preferred,
            "dataClassification": routing.classification,
            "originRegion": routing.origin,
        }
        needs = {name: value for name, value in stated.items() if value}
        visit.trail.routing = (visit.trail.routing or {}) | needs | choice.to_json()
    return choice


def _bound(visit: Visit, replica: Replica) -> bool:
    residency = visit.regime.policy.residency(replica.entry.id)
    return bool(
        residency.required or residency.excluded or visit.regime.caller(visit.identity).region
    )
