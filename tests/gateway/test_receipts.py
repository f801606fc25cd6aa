"""What a refusal looks like, and who is refused for their credential."""

import re
from pathlib import Path

import pytest

from colonygate.protocol import dialects
from colonygate.protocol.receipt import Code
from tests.rig.callers import DECISION, DIALECT_IDS, Answer, send_params

CLAIMED = {f"x-ooder-{name}": value for name, value in DECISION.items()}


@pytest.mark.parametrize("dialect", dialects.DIALECTS, ids=DIALECT_IDS)
async def test_each_binding_wraps_the_same_receipt(colony, dialect):
    await colony.start()
    caller = colony.caller(dialect=dialect, **DECISION, data_domain="hr")
    for send in (caller.send, caller.stream):
        answer = await send(headers={"x-request-id": "r-1", "x-ooder-trace": "t-1"})
        assert answer.receipt == {
            "success": False,
            "requestId": "r-1",
            "trace": "t-1",
            "error": {
                "code": "DOMAIN_FORBIDDEN",
                "reason": "rt:decision has no grant on data domain hr",
                "subject": "u-1001",
                "domain": "finance",
            },
        }
        assert answer.headers["x-ooder-denied"] == "DOMAIN_FORBIDDEN"
        assert answer.headers["x-ooder-trace"] == "t-1"
        expected = (403, 403) if dialect.rest else (200, -32000)
        assert (answer.status, answer.json["error"]["code"]) == expected


async def test_the_request_id_falls_back_to_the_message_then_the_call(colony):
    await colony.start()
    caller = colony.caller(**DECISION | {"operation": "purge"})
    assert (await caller.send(messageId="m-9")).receipt["requestId"] == "m-9"
    assert (await caller.get("t")).receipt["requestId"] == "7"


async def test_agents_cannot_be_enumerated(colony):
    await colony.start()
    targets = ("finance.nobody", "finance.reimburse", "nowhere.at-all")
    assert len({(await colony.caller(to).send()).reason for to in targets}) == 1
    reasons = [record["reason"] for record in await colony.audit(3)]
    assert len(set(reasons)) == 3


@pytest.mark.parametrize("mode", ["strict", "loose"])
async def test_a_changed_or_replayed_request_is_refused_in_both_modes(colony, mode):
    await colony.start(mode=mode)
    caller = colony.caller()

    async def sent(change=None, **headers):
        request = caller.auth(caller.request(dialects.SEND, send_params()))
        request.headers.update({name.replace("_", "-"): value for name, value in headers.items()})
        url, body = (
            change(str(request.url), request.content) if change else (request.url, request.content)
        )
        again = lambda: colony.http.post(url, content=body, headers=request.headers)  # noqa: E731
        return Answer(await again()), again

    first, again = await sent()
    assert first.code == "ALLOW"
    for answer in (
        Answer(await again()),
        (await sent(x_ooder_subject="u-1002"))[0],
        (await sent(x_ooder_caller="finance"))[0],
        (await sent(lambda url, body: (url.replace("finance.ledger", "people.records"), body)))[0],
        (await sent(lambda url, body: (url, body.replace(b'"id":7', b'"id":8'))))[0],
    ):
        assert (answer.status, answer.code) == (401, "CREDENTIAL_INVALID")
        assert "Signature" in answer.headers["www-authenticate"]
    assert len(colony.agent.calls) == 1


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"mode": "strict"}, "CREDENTIAL_MISSING"),
        ({"mode": "loose"}, "ALLOW"),
        ({"mode": "loose", "trustedPeers": ["192.0.2.0/24"]}, "CREDENTIAL_MISSING"),
    ],
)
async def test_only_a_trusted_peer_in_loose_mode_is_taken_at_its_word(colony, settings, code):
    await colony.start(**settings)
    answer = await colony.caller(auth=lambda request: request).send(headers=CLAIMED)
    assert answer.code == code
    assert (await colony.audit())[0]["verified"] is False
    assert (await colony.metrics())["colonygate_uncredentialed_calls_total"] == (code == "ALLOW")


def test_the_manual_gives_the_cause_of_every_code():
    manual = (Path(__file__).parents[2] / "docs/receipts.md").read_text()
    assert set(re.findall(r"^\| `([A-Z_]+)` \|", manual, re.MULTILINE)) == set(Code)
