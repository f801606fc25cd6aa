"""The closed table of routes. Whatever happens on one, the caller gets an answer or a receipt."""

import asyncio
import contextlib
from collections.abc import Awaitable
from urllib.parse import unquote

from colonygate.gateway.exchange import CallerLeft, Exchange
from colonygate.gateway.flows import calls, catalogue, messages, registration, skills
from colonygate.gateway.flows.courier import Courier
from colonygate.gateway.pipeline import Gate
from colonygate.gateway.trail import as_refusal
from colonygate.protocol.members import read_id
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.refusals import METHOD_NOT_FOUND, Malformed

# A path with no name after its first segment, by verb and that segment.
PLAIN = {
    ("POST", "messages"): messages.serve,
    ("GET", "agents"): catalogue.serve,
    ("POST", "route"): skills.route,
    ("POST", "roster"): registration.register,
}
# A path with a name. No verb means that the table of A2A methods decides.
NAMED = {(None, "agents"), (None, "skills"), ("DELETE", "roster"), ("POST", "push")}


async def handle(gate: Gate, courier: Courier, exchange: Exchange) -> None:
    trail = exchange.trail
    try:
        try:
            exchange.read_headers()
            gate.telemetry.begin(trail, exchange.headers)
            await _dispatch(gate, courier, exchange)
        except CallerLeft:
            raise
        except Exception as error:
            trail.counts = True
            await exchange.refuse(as_refusal(error))
    except CallerLeft:
        # One who left before anything was decided was neither allowed nor refused.
        trail.counts = trail.counts and (trail.identity or trail.refusal) is not None
    except asyncio.CancelledError:
        with contextlib.suppress(CallerLeft, TimeoutError):
            async with asyncio.timeout(1):
                await exchange.refuse(Refusal(Code.UPSTREAM_UNAVAILABLE, "the gateway is stopping"))
        raise
    finally:
        gate.telemetry.end(trail, exchange.regime)


def _dispatch(gate: Gate, courier: Courier, exchange: Exchange) -> Awaitable[None]:
    verb = exchange.verb
    first, _, rest = exchange.path[1:].partition("/")
    segment, slash, route = rest.partition("/")
    name = read_id(unquote(segment), "the name in the path")
    if name is None:
        if not rest and (verb, first) in PLAIN:
            return PLAIN[verb, first](gate, exchange)
    elif (None, first) in NAMED:
        return calls.serve(gate, exchange, name, slash + route, by_skill=first == "skills")
    elif (verb, first) in NAMED and not slash:
        if first == "push":
            return courier.receive(exchange)
        return registration.leave(gate, exchange, name)
    raise Malformed("the gateway has no such route", METHOD_NOT_FOUND)
