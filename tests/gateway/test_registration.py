import pytest

from colonygate import create_app
from tests.rig.agents import SdkAgent
from tests.rig.callers import signer
from tests.rig.servers import Served, until


@pytest.fixture
async def newcomer(colony):
    agent = await colony.add(SdkAgent(skills=["forecast"]))
    rights = {"namespaces": ["finance"], "addresses": [agent.url]}
    await colony.start(callers={"ops": {"mayRegister": rights}})
    return agent


def register(colony, key_id="ops", **body):
    return colony.caller(key_id=key_id).raw("POST", "/roster", json={"id": "finance.new", **body})


def answered(caller, code):
    async def check():
        return (await caller.send()).code == code

    return until(check)


async def test_a_registered_agent_is_called_by_name_and_skill_until_it_leaves(colony, newcomer):
    assert (await register(colony, url=newcomer.url)).code == "ALLOW"
    callers = colony.caller("finance.new"), colony.caller(skill="forecast")
    assert [(await caller.send()).code for caller in callers] == ["ALLOW"] * 2
    assert (
        await colony.caller("finance.new", caller="hr", subject="u", operation="query").send()
    ).code == "DOMAIN_FORBIDDEN"
    assert not any("finance.new" in series for series in await colony.metrics())

    assert (await colony.caller().raw("DELETE", "/roster/finance.new")).code == "DOMAIN_FORBIDDEN"
    assert (await colony.caller(key_id="ops").raw("DELETE", "/roster/finance.new")).code == "ALLOW"
    assert [(await caller.send()).code for caller in callers] == ["DOMAIN_FORBIDDEN"] * 2


async def test_every_worker_sees_a_lease_until_it_lapses(colony, newcomer):
    second = await colony.add(Served(create_app(colony.directory), lifespan="on"))

    def to_second(request):
        signer(domain="decision", subject="u-1001", operation="query")(request)
        request.url = request.url.copy_with(port=second.port)
        return request

    await register(colony, url=newcomer.url, ttlSeconds=2)
    await answered(colony.caller(skill="forecast", auth=to_second), "ALLOW")
    await answered(colony.caller("finance.new", auth=to_second), "DOMAIN_FORBIDDEN")


async def test_a_registration_stays_within_its_credentials_rights(colony, newcomer):
    own, other = newcomer.url, colony.hook.url
    for body, code in [
        ({"url": own, "key_id": "chat"}, "DOMAIN_FORBIDDEN"),
        ({"url": own, "id": "people.new"}, "DOMAIN_FORBIDDEN"),
        ({"url": own, "id": "finance.ledger"}, "DOMAIN_FORBIDDEN"),
        ({"url": other}, "DOMAIN_FORBIDDEN"),
        ({"url": f"{own}@{other[7:]}"}, "DOMAIN_FORBIDDEN"),
        ({"url": own, "restUrl": other}, "DOMAIN_FORBIDDEN"),
        ({"url": own, "cardUrl": other}, "DOMAIN_FORBIDDEN"),
        ({"url": own, "id": "finance"}, "BAD_REQUEST"),
        ({"url": own, "ttlSeconds": 10**6}, "BAD_REQUEST"),
        ({"url": own, "publicCard": True}, "BAD_REQUEST"),
    ]:
        assert (await register(colony, **body)).code == code, body
    assert colony.hook.app.heard == newcomer.app.heard == []


async def test_a_lease_ends_with_the_right_to_hold_it(colony, newcomer):
    await register(colony, url=newcomer.url)
    async with colony.reloading():
        colony.configure(callers={"ops": {"mayRegister": None}})
    assert (await colony.caller("finance.new").send()).code == "DOMAIN_FORBIDDEN"
