"""What goes to an agent. A call needs a passage; only a card can be asked for without one."""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from colonygate.config.settings import RosterEntry
from colonygate.gateway.agents.transport import NotRun, Response, Transport
from colonygate.gateway.passage import Passage, Visit
from colonygate.gateway.regime import Regime
from colonygate.identity.claims import SCOPE_HEADER, TRACE_HEADER
from colonygate.identity.signature import GATEWAY_KEY_ID, sign
from colonygate.protocol import dialects
from colonygate.protocol.call import Call
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.refusals import INVALID_REQUEST, Malformed
from colonygate.roster.replica import Replica

NOT_ACCEPTED = "the agent does not accept the gateway's own credential"
_OWN_HEADERS = {"accept-encoding": "identity", "user-agent": "colonygate"}
_OUTAGES = (502, 503, 504)


class Upstream:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def call(self, passage: Passage, call: Call, relay_url: str | None) -> Response:
        visit, allowed = passage.visit, passage.allowed
        vouched = allowed.identity.claims.headers()
        vouched[SCOPE_HEADER] = allowed.scope
        if allowed.data_domain:
            vouched["x-ooder-data-domain"] = allowed.data_domain
        return await self._forward(visit, passage.replica, call, vouched, relay_url)

    async def extended_card(self, visit: Visit, replica: Replica, call: Call) -> Response:
        """No operation was decided for this call, so none is vouched for."""
        if call.method is not dialects.EXTENDED_CARD:
            raise ValueError("only a card can be asked for without a decision")
        claims = replace(visit.identity.claims, operation=None, data_domain=None)
        return await self._forward(visit, replica, call, claims.headers(), None)

    async def card(self, regime: Regime, replica: Replica, url: str) -> Response:
        headers = {**_OWN_HEADERS, "accept": "application/json"}
        return await self._open(regime, replica, "GET", url, headers, b"")

    async def _forward(
        self,
        visit: Visit,
        replica: Replica,
        call: Call,
        vouched: Mapping[str, str],
        relay_url: str | None,
    ) -> Response:
        headers = {**_OWN_HEADERS, **vouched, TRACE_HEADER: visit.trail.trace}
        for name in visit.regime.forwarded.intersection(visit.headers):
            headers[name] = value = visit.headers[name]
            if not value.isprintable():
                raise Malformed(f"the header {name} must be printable text", INVALID_REQUEST)
        streaming = call.method.path == "stream"
        headers["accept"] = "text/event-stream" if streaming else "*/*"
        body = call.body_for(replica.entry.tenant, relay_url)
        if call.verb == "POST":
            a2a = visit.headers.get("content-type", "").startswith(dialects.REST.content_type)
            headers["content-type"] = dialects.REST.content_type if a2a else "application/json"
        url = _address(replica.entry, call)
        response = await self._open(visit.regime, replica, call.verb, url, headers, body)
        if response.status == 401:
            response.close()
            replica.erred(down=True)
            raise NotRun(Code.UPSTREAM_UNAVAILABLE, NOT_ACCEPTED)
        if 300 <= response.status < 400:
            response.close()
            reason = "the agent answered with a redirect, which is not followed"
            raise Refusal(Code.UPSTREAM_UNAVAILABLE, reason)
        return response

    async def _open(
        self,
        regime: Regime,
        replica: Replica,
        verb: str,
        url: str,
        headers: dict[str, str],
        body: bytes,
    ) -> Response:
        auth, key = replica.entry.auth, regime.snapshot.signing_key
        if auth.bearer:
            headers["authorization"] = "Bearer " + auth.bearer
        if auth.signature and key is not None:
            headers.update(sign(verb, url, headers, body, GATEWAY_KEY_ID, key))
        seconds = regime.limits.connect_seconds
        try:
            response = await self._transport.open(
                verb, url, headers, body, seconds, regime.agent_tls
            )
        except Refusal:
            replica.failed()
            raise
        if response.status in _OUTAGES:
            replica.failed()
        elif response.status < 500:
            replica.answered()
        return response


def _address(entry: RosterEntry, call: Call) -> str:
    url = entry.url
    if call.dialect.rest:
        base, mark, query = (entry.rest_url or url).partition("?")
        url = base.rstrip("/") + call.rest_path(entry.tenant) + mark + query
    return f"{url}{'&' if '?' in url else '?'}{call.query}" if call.query else url


def card_addresses(entry: RosterEntry) -> list[str]:
    """Where agents serve their cards: under their own path, or at their origin."""
    if entry.card_url:
        return [entry.card_url]
    scheme, host, path, _, _ = urlsplit(entry.url)
    bases = dict.fromkeys((f"{scheme}://{host}{path.rstrip('/')}", f"{scheme}://{host}"))
    return [base + route for base in bases for route in dialects.CARD_ROUTES]


def passed_back(
    response: Response, asked: Mapping[str, str], agent: str
) -> list[tuple[bytes, bytes]]:
    """The agent's headers that reach the caller. None of them can carry the agent's own text."""
    given, headers = response.headers, [(b"x-ooder-agent", agent.encode())]
    for name in ("a2a-extensions", "x-a2a-extensions"):
        if active := given.get(name):
            wanted = f"{asked.get('a2a-extensions', '')},{asked.get('x-a2a-extensions', '')}"
            if uris := _items(active) & _items(wanted):
                headers.append((name.encode(), ", ".join(sorted(uris)).encode()))
    if (version := given.get("a2a-version")) in ("1.0", "0.3"):
        headers.append((b"a2a-version", version.encode()))
    if response.status in (429, 503):
        wait = given.get("retry-after", "")
        if wait.isascii() and wait.isdecimal() and len(wait) <= 4:
            headers.append((b"retry-after", wait.encode()))
    return headers


def _items(header: str) -> set[str]:
    return {item.strip() for item in header.split(",")} - {""}
