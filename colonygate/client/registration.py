"""An agent's lease in the roster: taken at start, renewed, and given up at the end."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from colonygate.client.receipts import receipt_of
from colonygate.protocol.urls import parse_url

if TYPE_CHECKING:
    import httpx
    import httpx2

MAX_TTL_SECONDS = 3600
_REPLY_SECONDS = 10
_RETRY_SECONDS = 1
_log = logging.getLogger("colonygate.client")


@asynccontextmanager
async def registered(
    http: "httpx.AsyncClient | httpx2.AsyncClient",
    gateway: str,
    agent: str,
    url: str,
    *,
    rest_url: str | None = None,
    card_url: str | None = None,
    ttl_seconds: int = 30,
) -> AsyncIterator[None]:
    """Keeps `agent` at `url` in the gateway's roster for the block. `http` has the credential.

    A refusal at the start is raised, and `receipt_of` reads it. A gateway that is down is logged
    and tried again, so that the agent and the gateway can start in either order.
    """
    if parse_url(gateway) is None:
        raise ValueError(f"gateway must be the gateway's publicUrl, not {gateway!r}")
    if not 1 <= ttl_seconds <= MAX_TTL_SECONDS:
        raise ValueError(f"ttl_seconds must be from 1 to {MAX_TTL_SECONDS}")
    roster = gateway.rstrip("/") + "/roster"
    optional = {"restUrl": rest_url, "cardUrl": card_url}
    entry = {"id": agent, "url": url, "ttlSeconds": ttl_seconds}
    entry |= {name: value for name, value in optional.items() if value}
    leaving = asyncio.Event()

    async def attempt(verb: str, address: str, **request: Any) -> Exception | None:
        try:
            response = await http.request(verb, address, timeout=_REPLY_SECONDS, **request)
            response.raise_for_status()
        except Exception as error:  # httpx and httpx2 share no exception class.
            return error
        return None

    async def renew(fault: Exception | None) -> None:
        logged = None
        while True:
            # One line for each change, and not one for each try.
            said = _describe(fault) if fault else None
            if said != logged:
                logged = said
                _log.warning("%s is %s", agent, f"not registered: {said}" if said else "registered")
            pause = min(_RETRY_SECONDS, ttl_seconds / 3) if fault else ttl_seconds / 3
            with suppress(TimeoutError):
                await asyncio.wait_for(leaving.wait(), pause)
                return
            fault = await attempt("POST", roster, json=entry)

    fault = await attempt("POST", roster, json=entry)
    if fault and not _may_pass(fault):
        fault.add_note(f"{agent} could not register: {_describe(fault)}")
        raise fault
    renewing = asyncio.create_task(renew(fault))
    try:
        yield
    finally:
        # Not cancelled: a renewal still on its way could arrive after the DELETE, and undo it.
        leaving.set()
        await renewing
        if fault := await attempt(
            "DELETE", f"{roster}/{quote(agent, safe='')}", params={"url": url}
        ):
            _log.warning("%s could not leave, so its lease runs out: %s", agent, _describe(fault))


def _may_pass(fault: Exception) -> bool:
    response = getattr(fault, "response", None)
    return response is None or response.status_code == 429 or response.status_code >= 500


def _describe(fault: Exception) -> str:
    if receipt := receipt_of(fault):
        return f"{receipt.code}: {receipt.reason}"
    response = getattr(fault, "response", None)
    return type(fault).__name__ if response is None else f"HTTP {response.status_code}"
