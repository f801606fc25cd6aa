"""What a caller is offered of an agent: the operations and skills that the gate would let by."""

import contextlib
from dataclasses import replace

from colonygate.identity.claims import Identity
from colonygate.policy.decision import Policy
from colonygate.protocol.receipt import Refusal


def may(policy: Policy, identity: Identity, agent: str, operation: str) -> bool:
    """With the data domain that the caller named, or with any if it named none."""
    named = identity.claims.data_domain
    for data_domain in (named,) if named else (None, *policy.data_domains(identity, agent)):
        claims = replace(identity.claims, operation=operation, data_domain=data_domain)
        with contextlib.suppress(Refusal):
            policy.decide(replace(identity, claims=claims), agent, True)
            return True
    return False


def operations(policy: Policy, identity: Identity, agent: str) -> list[str]:
    try:
        policy.reach(identity, agent, True)
    except Refusal:
        return []
    return sorted(name for name in policy.operations(agent) if may(policy, identity, agent, name))


def offers_skill(policy: Policy, identity: Identity | None, agent: str, skill: str) -> bool:
    """A skill that is tied to an operation is not shown on a public card."""
    tied = policy.skill_operation(agent, skill)
    return tied is None or (identity is not None and may(policy, identity, agent, tied))
