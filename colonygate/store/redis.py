"""The store on a Redis server, which gateways on several machines share.

A batch is one run of redis.lua on one connection, however many callers are waiting.
"""

import math
from importlib.resources import files
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from colonygate.store.batching import ANSWER_SECONDS, BatchedStore, Operation, require_format
from colonygate.store.interface import FORMAT


class RedisStore(BatchedStore):
    def __init__(self, url: str) -> None:
        super().__init__()
        try:
            self._client = Redis.from_url(
                url,
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                socket_timeout=ANSWER_SECONDS,
                socket_connect_timeout=ANSWER_SECONDS,
            )
        except ValueError:
            # The parser's message quotes what it took for the port, which may be the password.
            raise ValueError(
                "the store's URL is not redis://[USER:PASSWORD@]HOST[:PORT][/DB]: "
                "percent-encode any punctuation in the password"
            ) from None
        self._script = self._client.register_script(
            files("colonygate.store").joinpath("redis.lua").read_bytes()
        )

    async def _apply(self, operations: list[Operation]) -> list[Any]:
        arguments: list[bytes | str | int] = [FORMAT]
        for method, name, operand, rows in operations:
            arguments += (method, name, operand, len(rows))
            for key, value, ttl, group in rows:
                index = b"" if group is None else b"group:" + group
                arguments += (key, value, math.ceil(ttl * 1000), index)
        results: list[Any]
        found, *results = await self._script(args=arguments)
        require_format(found)
        return results

    async def _disconnect(self) -> None:
        await self._client.aclose()
