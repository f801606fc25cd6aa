import httpx
import httpx2
import pytest
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import GetTaskRequest, Role, SendMessageRequest
from a2a.utils.errors import A2AError

from colonygate.client import Code, Receipt, acting_as, receipt_of
from tests.client.live import DIALECTS, card

each_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids=str)


async def connect(live, http, dialect, streaming=False):
    config = ClientConfig(streaming, httpx_client=http, supported_protocol_bindings=[dialect[0]])
    return await create_client(card(f"{live.url}/agents/finance.new", [dialect]), config)


async def raised_by(client, word, arrived=None):
    request = SendMessageRequest(message=new_text_message(word, role=Role.ROLE_USER))
    with pytest.raises(A2AError) as raised, acting_as(trace="t (1)"):
        async for event in client.send_message(request):
            arrived.append(event)
    return raised.value


@each_dialect
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_a_refusal_is_read_from_what_the_sdk_raised(live, dialect, streaming, library):
    async with live.http(library, operation="write") as http:
        denied = receipt_of(await raised_by(await connect(live, http, dialect, streaming), "who"))
    async with live.http(library, key="x" * 32) as http:
        unknown = receipt_of(await raised_by(await connect(live, http, dialect, streaming), "who"))
    assert (denied.code, denied.trace) == (Code.OPERATION_DENIED, "t (1)")
    assert "write" in denied.reason
    assert "trace" not in denied.reason
    if dialect[0] == "HTTP+JSON":
        assert (denied.subject, denied.domain) == ("u-1", "finance")
    assert (unknown.code, unknown.trace) == (Code.CREDENTIAL_INVALID, "t (1)")


@each_dialect
async def test_a_refusal_in_the_middle_of_a_stream(live, dialect):
    arrived = []
    async with live.http() as http:
        error = await raised_by(await connect(live, http, dialect, True), "huge", arrived)
    assert arrived
    assert (receipt_of(error).code, receipt_of(error).trace) == (Code.MASKING_FAILED, "t (1)")


@each_dialect
async def test_an_unknown_task(live, dialect):
    async with live.http() as http:
        with pytest.raises(A2AError) as raised:
            await (await connect(live, http, dialect)).get_task(GetTaskRequest(id="nope"))
    assert receipt_of(raised.value).code is Code.TASK_NOT_FOUND


async def test_a_refused_card(live):
    async with live.http(domain="assistant") as http:
        with pytest.raises(A2AError) as raised:
            await create_client(f"{live.url}/agents/finance.new", ClientConfig(httpx_client=http))
    assert receipt_of(raised.value).code is Code.DOMAIN_FORBIDDEN


@each_dialect
async def test_an_agents_own_error_is_no_receipt_even_if_it_quotes_one(live, dialect):
    async with live.http() as http:
        assert receipt_of(await raised_by(await connect(live, http, dialect), "raise")) is None


async def test_a_plain_response_gives_the_whole_receipt(live):
    headers = {"x-request-id": "r-1", "x-ooder-trace": "t-1"}
    message = {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "who"}]}
    calls = [
        (
            "/agents/finance.new",
            {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}},
        )
        for method in ("message/send", "message/stream")
    ]
    envelope = {"messageId": "r-1", "toAgentId": "finance.new", "messageType": "TASK_REQUEST"}
    async with live.http(operation="write") as http:
        for path, body in [*calls, ("/messages", envelope)]:
            got = receipt_of(await http.post(live.url + path, json=body, headers=headers))
            assert got == Receipt(Code.OPERATION_DENIED, got.reason, "r-1", "t-1", "u-1", "finance")


@pytest.mark.parametrize(
    "other",
    [
        ValueError("DOMAIN_FORBIDDEN: no (trace t)"),
        A2AError("SOME_CODE: no (trace t)"),
        httpx.ConnectError("refused"),
        httpx.Response(502, text="<html>"),
        httpx.Response(403, json=[]),
        httpx.Response(403, json={"success": False, "error": "no"}),
        httpx.Response(403, json={"success": False, "error": {"code": ["DOMAIN_FORBIDDEN"]}}),
        httpx.Response(200, json={"error": {"data": [1, {"value": []}]}}),
        httpx.Response(200, content=iter([b"never read"])),
    ],
    ids=repr,
)
def test_anything_else_is_none(other):
    assert receipt_of(other) is None
