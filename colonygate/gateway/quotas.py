"""Optional limits on calls a minute and on open streams, counted in the store."""

import asyncio
import contextlib
import math
import secrets
import time
from collections.abc import AsyncIterator, Iterator

from colonygate.config.settings import Quota
from colonygate.gateway.passage import Visit
from colonygate.protocol.receipt import Code, Refusal
from colonygate.store.interface import Entry, Store

_WINDOW = 60
# A stream's place is renewed while it is open, so that a dead worker's places come free.
_PLACE_SECONDS = 30


class Quotas:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._places: set[Entry] = set()

    async def count_call(self, visit: Visit) -> None:
        for whose, name, quota in _quotas(visit):
            if quota.calls_per_minute is None:
                continue
            window, spent = divmod(time.time(), _WINDOW)
            calls = await self._store.count(f"rate:{window:.0f}:{whose}:{name}", _WINDOW)
            if calls > quota.calls_per_minute:
                reason = f"this {whose} may make {quota.calls_per_minute} calls a minute"
                raise Refusal(Code.RATE_LIMITED, reason, retry_after=math.ceil(_WINDOW - spent))

    @contextlib.asynccontextmanager
    async def stream(self, visit: Visit) -> AsyncIterator[None]:
        held = []
        try:
            for whose, name, quota in _quotas(visit):
                if quota.open_streams is None:
                    continue
                key = "stream:" + secrets.token_hex(16)
                place = Entry(key, b"open", _PLACE_SECONDS, f"streams:{whose}:{name}")
                held.append(place)
                if not await self._store.admit(place, quota.open_streams):
                    reason = f"this {whose} may hold {quota.open_streams} open streams"
                    raise Refusal(Code.RATE_LIMITED, reason, retry_after=1)
                self._places.add(place)
            yield
        finally:
            self._places.difference_update(held)
            with contextlib.suppress(Refusal):
                for place in held:
                    await self._store.delete(place.key)

    async def keep_places(self) -> None:
        while True:
            await asyncio.sleep(_PLACE_SECONDS / 3)
            renewals = [self._store.swap(place.value, place) for place in self._places]
            await asyncio.gather(*renewals, return_exceptions=True)


def _quotas(visit: Visit) -> Iterator[tuple[str, str, Quota]]:
    """Calls that loose mode takes at their word count as one caller."""
    limits, identity = visit.regime.limits, visit.identity
    yield "caller", identity.credential or "", limits.per_caller
    try:
        visit.regime.policy.admit(identity)
    except Refusal:
        return  # A claim that the credential does not back cannot spend a subject's quota.
    yield "subject", identity.claims.subject or "", limits.per_subject
