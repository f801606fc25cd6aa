import asyncio
import time

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from colonygate.client import Code, GatewayVerifier, current_call, receipt_of
from colonygate.identity.signature import sign
from tests.client.live import pem

KEY, OTHER_KEY = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
URL = "http://ledger.example:9101/"
VOUCHED = {"x-ooder-domain": "decision", "x-ooder-subject": "u-1", "x-ooder-scope": "SELF"}


async def answer(request):
    try:
        scope = current_call().scope
    except LookupError:
        scope = None
    return JSONResponse({"scope": scope, "body": (await request.body()).decode()})


def verifier(public_key=None, **options):
    app = Starlette(routes=[Route("/{path:path}", answer, methods=["GET", "POST"])])
    return GatewayVerifier(app, public_key=public_key or KEY.public_key(), url=URL, **options)


def signed(url=URL, headers=VOUCHED, key=KEY, key_id="colonygate"):
    return headers | sign("POST", url, headers, b"ab", key_id, key)


async def post(app, headers, url=URL, content=b"ab"):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
        return await http.post(url, headers=headers, content=content)


async def test_a_signed_call_arrives_whole_however_its_body_was_cut():
    async def chunks():
        yield b"a"
        yield b"b"

    url = URL + "tasks/a%2Fb:cancel?x=%20"
    response = await post(verifier(), signed(url), url, chunks())
    assert response.json() == {"scope": "SELF", "body": "ab"}


async def test_a_direct_call_to_a_real_agent_is_refused_whatever_it_claims(live):
    url = f"{live.agents_url}/new/"
    async with httpx.AsyncClient(trust_env=False) as http:
        unsigned = await http.post(url, headers=VOUCHED, json={})
    async with live.http(key=live.key) as http:
        by_a_caller = await http.post(url, json={})
    assert (unsigned.status_code, receipt_of(unsigned).code) == (401, Code.CREDENTIAL_MISSING)
    assert unsigned.headers["www-authenticate"] == 'Signature realm="colonygate"'
    assert by_a_caller.headers["x-ooder-denied"] == "CREDENTIAL_INVALID"


WRONG = {
    "key": lambda: (signed(key=OTHER_KEY),),
    "key id": lambda: (signed(key_id="chat"),),
    "public key as secret": lambda: (signed(key=KEY.public_key().public_bytes_raw()),),
    "scope": lambda: (signed() | {"x-ooder-scope": "ALL"},),
    "added header": lambda: (signed() | {"x-ooder-operation": "write"},),
    "path": lambda: (signed(), URL + "other"),
    "query": lambda: (signed(), URL + "?a=1"),
    "body": lambda: (signed(), URL, b"ac"),
    "no body": lambda: (signed(), URL, b""),
    "another agent's call": lambda: (signed("http://hr.example/"), "http://hr.example/"),
}


@pytest.mark.parametrize("wrong", WRONG)
async def test_anything_else_than_what_the_gateway_signed_is_refused(wrong):
    response = await post(verifier(), *WRONG[wrong]())
    assert (response.status_code, receipt_of(response).code) == (401, Code.CREDENTIAL_INVALID)


async def test_a_repeated_header_is_refused():
    response = await post(verifier(), [*signed().items(), ("x-ooder-subject", "u-2")])
    assert (response.status_code, receipt_of(response).code) == (400, Code.BAD_REQUEST)


async def test_a_replay_is_refused_and_old_nonces_are_let_go(monkeypatch):
    app, headers, now = verifier(), signed(), time.time()
    assert (await post(app, headers)).status_code == 200
    monkeypatch.setattr(time, "time", lambda: now + 290)
    assert "used before" in receipt_of(await post(app, headers)).reason
    monkeypatch.setattr(time, "time", lambda: now + 400)
    assert "clock" in receipt_of(await post(app, headers)).reason
    assert (await post(app, signed())).status_code == 200
    assert len(app._spent) == 1


async def test_a_strangers_body_is_never_read():
    async def body():
        raise AssertionError("the body was read")
        yield

    assert (await post(verifier(), signed(key=OTHER_KEY), content=body())).status_code == 401


async def test_a_card_fetch_and_a_passthrough_run_as_nobody():
    app = verifier(passthrough=["/health"])
    assert (await post(app, signed(headers={}))).json()["scope"] is None
    assert (await post(app, VOUCHED, URL + "health")).json()["scope"] is None
    assert (await post(app, VOUCHED, URL + "health/x")).status_code == 401


async def test_a_websocket_is_closed():
    sent = []

    async def send(message):
        sent.append(message)

    await verifier()({"type": "websocket", "path": "/", "headers": []}, None, send)
    assert sent == [{"type": "websocket.close", "code": 1008}]


async def test_keys_are_objects_or_pem_or_paths_and_several_during_a_rotation(tmp_path):
    (tmp_path / "gateway.pub").write_bytes(pem(KEY.public_key()))
    app = verifier([tmp_path / "gateway.pub", pem(OTHER_KEY.public_key()).decode()])
    for key in (KEY, OTHER_KEY):
        assert (await post(app, signed(key=key))).status_code == 200


def test_wrong_arguments_are_refused_at_once():
    for key in ("gateway.pub", pem(KEY)):
        with pytest.raises(ValueError, match="Ed25519 public key"):
            verifier(key)
    with pytest.raises(TypeError, match="list of paths"):
        verifier(passthrough="/health")
    with pytest.raises(ValueError, match="address in the roster"):
        GatewayVerifier(None, public_key=KEY.public_key(), url="ledger:9101")


async def test_a_missing_key_file_stops_the_hosts_start(tmp_path):
    app, sent = Starlette(), asyncio.Queue()
    app.add_middleware(GatewayVerifier, public_key=tmp_path / "absent.pub", url=URL)
    with pytest.raises(FileNotFoundError):
        await app({"type": "lifespan"}, lambda: asyncio.sleep(0, {}), sent.put)
    failure = sent.get_nowait()
    assert failure["type"] == "lifespan.startup.failed"
    assert "absent.pub" in failure["message"]
