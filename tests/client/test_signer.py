import asyncio

import httpx
import httpx2
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from colonygate.client import Signer, acting_as
from tests.client.live import SECRET, pem

WHO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "SendMessage",
    "params": {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "who"}]}},
}
CLAIMS = {"domain": "decision", "subject": "u-1", "operation": "query"}
each_library = pytest.mark.parametrize("library", [httpx, httpx2])


def asking(http, live, **headers):
    url = f"{live.url}/agents/finance.new"
    return http.build_request("POST", url, json=WHO, headers={"a2a-version": "1.0", **headers})


def seen(response):
    return response.json()["result"]["message"]["parts"][0]["data"]


@each_library
def test_a_sync_client_is_a_valid_caller(live, library):
    with library.Client(auth=Signer("chat", SECRET, **CLAIMS), trust_env=False) as http:
        assert seen(http.send(asking(http, live)))["subject"] == "u-1"


@each_library
@pytest.mark.parametrize("subject", ["u-1", "张三", "José"])
async def test_an_async_client_is_a_valid_caller(live, library, subject):
    async with live.http(library, subject=subject) as http:
        assert seen(await http.send(asking(http, live)))["subject"] == subject


async def test_a_key_is_an_object_or_pem_or_a_path(live, tmp_path):
    text = pem(live.key)
    (tmp_path / "chat.key").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    for key in (live.key, text, text.decode(), tmp_path / "chat.key", SECRET.encode()):
        async with live.http(key=key) as http:
            assert seen(await http.send(asking(http, live)))["dimension"] == "rt:decision"


async def test_a_block_goes_over_the_defaults_and_a_header_over_both(live):
    async with live.http() as http:
        with acting_as("u-2", trace="t-2"), acting_as(operation="export"):
            inner = seen(await http.send(asking(http, live)))
            named = seen(await http.send(asking(http, live, **{"x-ooder-subject": "u-3"})))
        after = seen(await http.send(asking(http, live)))
        with acting_as(""):
            cleared = await http.send(asking(http, live))
    assert (inner["subject"], inner["operation"], inner["trace"]) == ("u-2", "export", "t-2")
    assert named["subject"] == "u-3"
    assert (after["subject"], after["operation"]) == ("u-1", "query")
    assert cleared.headers["x-ooder-denied"] == "SUBJECT_MISSING"


@each_library
async def test_a_request_sent_again_is_signed_again_for_whoever_sends_it(live, library):
    async with live.http(library) as http:
        request = asking(http, live)
        with acting_as("u-2", trace="t-2"):
            assert seen(await http.send(request))["subject"] == "u-2"
        again = seen(await http.send(request))
    assert again["subject"] == "u-1"
    assert again["trace"] != "t-2"


async def test_tasks_that_share_a_client_keep_their_own_identity(live):
    async def ask(subject):
        with acting_as(subject):
            await asyncio.sleep(0)
            return seen(await http.send(asking(http, live)))["subject"]

    subjects = [f"u-{number}" for number in range(20)]
    async with live.http() as http:
        assert await asyncio.gather(*map(ask, subjects)) == subjects


async def test_the_url_is_signed_as_it_is_sent(live):
    async with live.http() as http:
        response = await http.get(f"{live.url}/agents?q=é a%2Fb#part")
    assert response.status_code == 200


def test_an_unusable_key_is_refused_at_once(live):
    other = ec.generate_private_key(ec.SECP256R1())
    for key, said in [
        ("short", "32 bytes or more"),
        (pem(live.key.public_key()), "Ed25519 private key"),
        (other.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), "Ed25519"),
    ]:
        with pytest.raises(ValueError, match=said):
            Signer("chat", key)
    with pytest.raises(TypeError, match="not NoneType"):
        Signer("chat", None)


@pytest.mark.parametrize("subject", ["u\r\nx-ooder-caller: hr", " u-1", "x" * 257, 1001])
def test_a_claim_that_cannot_be_a_header_is_refused_at_once(subject):
    with pytest.raises(ValueError, match="x-ooder-subject must be"):
        Signer("chat", SECRET, subject=subject)
    with pytest.raises(ValueError, match="x-ooder-subject must be"), acting_as(subject):
        pass
