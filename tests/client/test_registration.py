import asyncio

import httpx
import httpx2
import pytest

from colonygate.client import Code, Signer, receipt_of, registered
from tests.client.live import SECRET


def registrar(library=httpx, **options):
    return library.AsyncClient(auth=Signer("chat", SECRET), trust_env=False, **options)


async def listed(live):
    async with live.http() as http:
        return "finance.guest" in (await http.get(f"{live.url}/agents")).text


class Line(httpx.AsyncHTTPTransport):
    """The way to the gateway, which can be cut or slowed."""

    def __init__(self):
        super().__init__()
        self.cut, self.delay = False, 0
        self.tried, self.answered = asyncio.Queue(), asyncio.Queue()

    async def handle_async_request(self, request):
        self.tried.put_nowait(request.method)
        if self.cut:
            raise httpx.ConnectError("cut")
        await asyncio.sleep(self.delay if request.method == "POST" else 0)
        response = await super().handle_async_request(request)
        self.answered.put_nowait((request.method, response.status_code))
        return response


def guest(live, http, **options):
    return registered(http, live.url, "finance.guest", f"{live.agents_url}/guest/", **options)


@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_an_agent_is_listed_for_the_block_even_one_that_fails(live, library):
    assert not await listed(live)
    card_url = f"{live.agents_url}/guest/.well-known/agent-card.json"
    async with registrar(library) as http:
        with pytest.raises(ZeroDivisionError):
            async with guest(live, http, card_url=card_url, rest_url=f"{live.agents_url}/guest"):
                assert await listed(live)
                raise ZeroDivisionError
    assert not await listed(live)


async def test_the_lease_is_renewed_past_its_end(live):
    line = Line()
    async with registrar(transport=line) as http, guest(live, http, ttl_seconds=1):
        assert [await line.answered.get() for _ in range(6)] == [("POST", 200)] * 6
        assert await listed(live)


async def test_a_gateway_that_is_down_is_tried_again_and_logged_once(live, caplog):
    line = Line()
    line.cut = True
    async with registrar(transport=line) as http, guest(live, http, ttl_seconds=1):
        for _ in range(2):
            await line.tried.get()
        line.cut = False
        for _ in range(2):
            assert await line.answered.get() == ("POST", 200)
        line.cut = True
    assert [record.message for record in caplog.records if record.name == "colonygate.client"][
        :2
    ] == [
        "finance.guest is not registered: ConnectError",
        "finance.guest is registered",
    ]
    assert "could not leave" in caplog.text


async def test_a_renewal_on_its_way_cannot_undo_the_leaving(live):
    line = Line()
    async with registrar(transport=line) as http, guest(live, http, ttl_seconds=1):
        line.delay = 0.2
        for _ in range(2):
            await line.tried.get()
    assert [line.answered.get_nowait()[0] for _ in range(3)] == ["POST", "POST", "DELETE"]
    assert not await listed(live)


@pytest.mark.parametrize(("agent", "path"), [("hr.guest", "/guest/"), ("finance.new", "/guest/")])
async def test_a_refusal_stops_the_start(live, agent, path):
    async with registrar() as http:
        with pytest.raises(httpx.HTTPStatusError, match="could not register: DOMAIN_") as raised:
            async with registered(http, live.url, agent, live.agents_url + path):
                pytest.fail("the block ran")
    assert receipt_of(raised.value).code is Code.DOMAIN_FORBIDDEN


@pytest.mark.parametrize(
    ("gateway", "seconds", "said"),
    [("gate:8080", 30, "publicUrl"), ("http://127.0.0.1", 0, "3600")],
)
async def test_wrong_arguments_are_refused_at_once(gateway, seconds, said):
    with pytest.raises(ValueError, match=said):
        async with registered(None, gateway, "finance.guest", "", ttl_seconds=seconds):
            pytest.fail("the block ran")
