"""Several ASGI apps in one event loop."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn
from starlette.types import ASGIApp


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are for whoever runs the servers, who stops them in order."""
        yield


@contextlib.asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    server = _Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5))
    running = asyncio.create_task(server.serve([listener]))
    try:
        while not (server.started or running.done()):
            await asyncio.sleep(0.01)
        yield
    finally:
        server.should_exit = True
        await running
