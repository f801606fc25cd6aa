import asyncio

import pytest
from a2a.server.routes import create_rest_routes
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response

from tests.rig.agents import Mock, say
from tests.rig.callers import DECISION, MASKED_PAYSLIP, PAYSLIP, signer
from tests.rig.colony import FINANCE
from tests.rig.servers import until

LEDGER = {"toAgentId": "finance.ledger"}
CLAIMED = {f"X-Ooder-{name}": value for name, value in DECISION.items()}


async def test_the_answer_is_a_task_response_to_the_sender(colony):
    await colony.start()
    answer = await colony.caller(key_id="chat").envelope(
        say(PAYSLIP),
        **LEDGER,
        fromAgentId="chat.front",
        messageType="task_request",
        conversationId="talk",
        traceId="t-1",
        headers={**CLAIMED, "requestId": "r-1"},
    )
    assert answer.data == [MASKED_PAYSLIP]
    assert answer.json["payload"]["success"] is True
    assert (
        answer.json.items()
        >= {
            "messageType": "TASK_RESPONSE",
            "fromAgentId": "finance.ledger",
            "toAgentId": "chat.front",
            "conversationId": "talk",
            "traceId": "t-1",
            "headers": {"requestId": "r-1"},
        }.items()
    )
    (heard,) = colony.agent.calls
    assert heard.json["params"]["message"]["parts"] == [{"data": say(PAYSLIP)}]
    assert (heard.headers["x-ooder-subject"], heard.headers["x-ooder-trace"]) == ("u-1001", "t-1")
    assert (await colony.caller().get(answer.task["id"])).code == "ALLOW"


async def test_refusals_come_in_an_envelope_too(colony):
    await colony.start()
    for members, code in [
        ({**LEDGER, "headers": {"x-ooder-subject": "u-1002"}}, "BAD_REQUEST"),
        ({**LEDGER, "messageType": "HEARTBEAT"}, "BAD_REQUEST"),
        ({}, "BAD_REQUEST"),
        ({**LEDGER, "headers": {"x-ooder-data-domain": "hr"}}, "DOMAIN_FORBIDDEN"),
        ({"sceneGroupId": "nobody"}, "DOMAIN_FORBIDDEN"),
    ]:
        answer = await colony.caller().envelope({}, messageId="m-1", **members)
        assert answer.json["payload"] == answer.receipt
        assert answer.code == answer.headers["x-ooder-denied"] == code
        assert answer.json["headers"]["requestId"] == answer.receipt["requestId"] == "m-1"
    as_form = await colony.caller().raw("POST", "/messages", content=b"{}")
    assert "content-type" in as_form.reason
    assert colony.agent.calls == []


async def test_each_member_of_a_group_is_decided_on_its_own(colony):
    await colony.start()
    answer = await colony.caller().envelope(say(PAYSLIP), sceneGroupId="month-end")
    ledger, reimburse = answer.json["payload"]["result"]
    assert (ledger["toAgentId"], ledger["success"]) == ("finance.ledger", True)
    assert (reimburse["toAgentId"], reimburse["success"]) == ("finance.reimburse", False)
    assert reimburse["error"]["code"] == "DOMAIN_FORBIDDEN"
    assert (answer.data, colony.agent.executor.runs) == ([MASKED_PAYSLIP], 1)
    assert sorted(record["verdict"] for record in await colony.audit(2)) == ["allow", "deny"]


@pytest.mark.parametrize("script", [{"end": "failed"}, {"raise": "broken"}])
async def test_an_agents_own_failure_is_no_receipt(colony, script):
    await colony.start()
    answer = await colony.caller().envelope(script, **LEDGER)
    payload = answer.json["payload"]
    assert (answer.status, payload["success"], "agentError" in payload) == (200, False, True)
    assert "error" not in payload and "x-ooder-denied" not in answer.headers


async def test_copies_of_a_message_run_the_agent_once(colony):
    await colony.start()
    executor, script = colony.agent.executor, say(PAYSLIP, wait="go")

    def copy(**claims):
        return colony.caller(**claims).envelope(script, messageId="m-1", **LEDGER)

    together = asyncio.gather(*(copy() for _ in range(4)))
    await until(lambda: executor.runs)
    executor.latches["go"].set()
    answers = [*await together, await copy()]
    assert answers[0].data == [MASKED_PAYSLIP]
    assert all(answer.json["payload"] == answers[0].json["payload"] for answer in answers)
    assert executor.runs == 1

    assert (await copy(**DECISION | {"operation": "restart"})).code == "OPERATION_DENIED"
    others = await copy(**DECISION | {"subject": "u-1002"})
    assert (executor.runs, others.task["id"] != answers[0].task["id"]) == (2, True)
    async with colony.reloading():
        colony.edit(FINANCE, fieldPolicies=[{"field": "finance.bank.*", "allow": ["pd:finance"]}])
    assert (await copy()).data == [MASKED_PAYSLIP | {"bank": {}}]


async def test_a_message_is_sent_again_only_if_it_never_arrived(colony):
    await colony.start(limits={"replySeconds": 0.5})
    caller = colony.caller(auth=signer(**DECISION))
    await colony.agent.stop()
    down = await caller.envelope({"wait": "never"}, messageId="m-1", **LEDGER)
    assert down.code == "UPSTREAM_UNAVAILABLE"
    await colony.agent.start()
    for _ in range(2):
        slow = await caller.envelope({"wait": "never"}, messageId="m-1", **LEDGER)
        assert (slow.code, colony.agent.executor.runs) == ("UPSTREAM_TIMEOUT", 1)


async def test_an_agent_that_speaks_only_rest_gets_the_payload(colony):
    await colony.start()
    routes = create_rest_routes(colony.agent.handler, path_prefix="/rest")
    colony.agent.app.app = Starlette(routes=routes)
    assert (await colony.caller().envelope(say(PAYSLIP), **LEDGER)).data == [MASKED_PAYSLIP]


async def test_an_agent_that_speaks_only_0_3_gets_the_payload(colony):
    async def old(request):
        call = await request.json()
        if call["method"] != "message/send":
            return JSONResponse({"jsonrpc": "2.0", "error": {"code": -32601, "message": "No"}})
        message = call["params"]["message"] | {"role": "agent"}
        return JSONResponse({"jsonrpc": "2.0", "result": message})

    await colony.start(Mock(old))
    result = (await colony.caller().envelope(PAYSLIP, **LEDGER)).json["payload"]["result"]
    assert result["parts"] == [{"kind": "data", "data": MASKED_PAYSLIP}]


@pytest.mark.parametrize(("status", "again"), [(401, True), (429, True), (503, False)])
async def test_a_message_that_the_agent_turned_away_may_be_tried_again(colony, status, again):
    await colony.start(Mock(Response(b"not now", status)))
    for _ in range(2):
        assert (await colony.caller().envelope({}, messageId="m", **LEDGER)).code != "ALLOW"
    assert len(colony.agent.calls) == 1 + again
