"""How middleware that is wrongly set up stops its host from starting."""

import sys

from starlette.types import ASGIApp, Receive, Scope, Send


def refuse_to_start(error: Exception) -> ASGIApp:
    """For a middleware's `__init__`: raises `error`, or gives the app to run in its place.

    `add_middleware` builds it inside the lifespan call, where a server takes an exception to mean
    that the app has no lifespan, and starts all the same.
    """
    if sys._getframe(2).f_code.co_name != "build_middleware_stack":
        raise error

    async def fail(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.failed", "message": str(error)})
        raise error

    return fail
