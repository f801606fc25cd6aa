"""The A2A endpoints, `/agents/{id}` and `/skills/{id}`: which flow each method takes."""

from colonygate.gateway.agents.upstream import passed_back
from colonygate.gateway.exchange import Exchange
from colonygate.gateway.flows import cards, listing, push_configs, skills, streams
from colonygate.gateway.pipeline import Gate
from colonygate.protocol import dialects
from colonygate.protocol.requests import dialect_of, read_call


async def serve(gate: Gate, exchange: Exchange, name: str, route: str, by_skill: bool) -> None:
    """`name` is the agent's id or the skill's, and `route` is what follows it in the path."""
    trail, limits = exchange.trail, exchange.regime.limits
    if by_skill:
        trail.routing = {"skill": name}
    else:
        trail.target, trail.domain = name, exchange.regime.policy.domain_of(name)
    if route in dialects.CARD_ROUTES and exchange.verb == "GET":
        return await cards.serve(gate, exchange, name, by_skill, None)

    exchange.frame.dialect = dialect_of(route)
    await exchange.read_body(limits.request_bytes)
    call = read_call(
        exchange.verb, route, exchange.query, exchange.body, limits.nesting, exchange.frame
    )
    method = call.method
    trail.method, trail.path = method.name, method.path
    if method is dialects.SEND and call.webhook is not None:
        trail.path = "push"
    exchange.name_request()
    if method is dialects.EXTENDED_CARD:
        return await cards.serve(gate, exchange, name, by_skill, call)

    visit = await gate.identify(exchange)
    if method is dialects.LIST:
        agents = await skills.agents_offering(gate, visit, name) if by_skill else [name]
        return await exchange.answer(await listing.list_tasks(gate, visit, agents, call))
    if by_skill:
        passages = await skills.admit(gate, visit, name, call)
    else:
        passages = await gate.admit(visit, name, call)
    if method.path == "stream":
        return await streams.relay(gate, exchange, passages, call)

    passage, response = await gate.open(passages, call)
    reply = await gate.read(passage, call, response)
    if method.path == "push" and not reply.failed:
        masked = await push_configs.answer(gate, passage, call, reply)
    else:
        await gate.note(passage, reply)
        masked = await gate.mask(passage, reply)
    exchange.reply_headers += passed_back(response, exchange.headers, passage.allowed.target)
    return await exchange.answer(masked, failed=reply.failed, status=reply.shown_status)
