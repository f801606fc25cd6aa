"""The gateway as an ASGI app, for a server of the user's own choosing."""

import asyncio
import contextvars
from os import PathLike
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

from colonygate.config.load import Snapshot, load
from colonygate.config.settings import RosterEntry
from colonygate.gateway.admin import admin_app
from colonygate.gateway.hub import Hub
from colonygate.gateway.trail import log
from colonygate.gateway.transport import HttpTransport, Transport
from colonygate.gateway.worker import Worker


class Embedded:
    """One worker and its hub, in this process. It starts with a lifespan or with its first call."""

    def __init__(
        self, snapshot: Snapshot, transport: Transport, only: RosterEntry | None = None
    ) -> None:
        self._transport, self._only = transport, only
        self.hub = Hub(snapshot)
        self._running: tuple[Worker, asyncio.Task[None]] | None = None
        admin = admin_app(self.hub)

        async def started_admin(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "http" and not self.hub.closing:
                self.started()
            await admin(scope, receive, send)

        self.admin: ASGIApp = started_admin

    def started(self) -> Worker:
        if self._running is None:
            hub = self.hub
            for warning in hub.snapshot.warnings:
                log.warning("%s", warning)
            worker = Worker(hub.snapshot, self._transport, self._only)
            worker.start()
            hub.closing = False
            hub.join(worker)
            watching = asyncio.create_task(hub.keep_current(), context=contextvars.Context())
            self._running = worker, watching
        return self._running[0]

    async def close(self) -> None:
        if self._running is not None:
            (worker, watching), self._running = self._running, None
            self.hub.closing = True
            watching.cancel()
            await asyncio.gather(watching, return_exceptions=True)
            self.hub.retire(worker)
            await worker.close()


class Gateway:
    """The reverse proxy. `admin` is the ASGI app of its admin port."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._embedded = embedded = Embedded(snapshot, HttpTransport())
        self.admin: ASGIApp = embedded.admin

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            return await self._embedded.started()(scope, receive, send)
        await receive()
        self._embedded.started()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._embedded.close()
        return await send({"type": "lifespan.shutdown.complete"})


def create_app(config: str | PathLike[str]) -> Gateway:
    """The gateway for a configuration folder. Raises ValueError if the folder has errors."""
    return Gateway(load(Path(config)))
