"""The catalogue is the set of agents that can be called, on policies drawn from a seed."""

import itertools
import random

import pytest
from starlette.responses import JSONResponse

from tests.rig.agents import Mock, rpc
from tests.rig.colony import FINANCE

DIMENSIONS = {"rt:assistant": {"domain": "assistant"}, "pd:finance": {"caller": "finance"}}
OPERATIONS, DATA_DOMAINS, NAMES = ["query", "write", "restart"], ["finance", "hr"], "abc"
SCOPES = ["ALL", "DEPT", "SELF", "AGGREGATE_ONLY"]


def drawn_policy(draw):
    def some(values):
        return draw.sample(list(values), draw.randint(1, len(values)))

    def rule():
        return {
            "operations": some(OPERATIONS),
            "dataDomains": some(DATA_DOMAINS),
            "scope": draw.choice(SCOPES),
        }

    narrowed = {"callableBy": some(DIMENSIONS), "operations": some(OPERATIONS)}
    grants = [{"to": to, **rule()} for to in some(["role:staff", "subject:u-9999"])]
    return {
        "baseline": {dimension: rule() for dimension in DIMENSIONS},
        "agents": {"reimburse": None, "a": narrowed, "b": {"operations": some(OPERATIONS)}},
        "grants": draw.choice([None, grants]),
        "residency": draw.choice([None, {"required": ["EU"]}]),
    }


@pytest.mark.parametrize("seed", range(8))
async def test_the_catalogue_lists_exactly_what_can_be_called(colony, seed):
    draw = random.Random(seed)
    colony.edit(FINANCE, **drawn_policy(draw))
    message = {"messageId": "m", "role": "ROLE_AGENT", "parts": []}
    agent = await colony.add(Mock(JSONResponse(rpc({"message": message}))))
    regions = ({"data_residency_regions": [draw.choice(["EU", "EU", "US"])]} for _ in NAMES)
    agents = ["finance." + name for name in NAMES]
    await colony.start(roster=[agent.entry(id, geography=next(regions)) for id in agents])

    for dimension, subject in itertools.product(DIMENSIONS.values(), ["u-1001", "u-9999"]):
        who, allowed = {**dimension, "subject": subject}, set()
        for to, operation, data_domain in itertools.product(agents, OPERATIONS, [None, "hr"]):
            caller = colony.caller(to, **who, operation=operation, data_domain=data_domain)
            if (await caller.send()).code == "ALLOW":
                allowed.add((to, operation))
        listed = (await colony.caller(**who).raw("GET", "/agents")).result["agents"]
        assert {(one["id"], name) for one in listed for name in one["operations"]} == allowed
        listed = (await colony.caller(**who, operation="write").raw("GET", "/agents")).result
        assert {one["id"] for one in listed["agents"]} == {
            to for to, name in allowed if name == "write"
        }
