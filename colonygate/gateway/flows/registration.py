"""`POST /roster` and `DELETE /roster/{id}`. They need a credential, and no subject."""

from colonygate.gateway.exchange import Exchange
from colonygate.gateway.pipeline import Gate
from colonygate.masking.masked import authored
from colonygate.protocol.members import read_json
from colonygate.protocol.receipt import Refusal
from colonygate.protocol.requests import read_query
from colonygate.roster.lease import Registration, permit, permit_id, read_registration

_MAX_BODY = 16 * 1024


async def register(gate: Gate, exchange: Exchange) -> None:
    exchange.trail.path, exchange.trail.method = "roster", "Register"
    await exchange.read_body(_MAX_BODY)
    registration = read_registration(read_json(exchange.body, exchange.regime.limits.nesting))
    credential = await _credential(gate, exchange, registration.id)
    permit(registration, credential, exchange.regime.snapshot, exchange.regime.listed)
    await gate.directory.register(registration, credential)
    await exchange.answer(authored({"id": registration.id, "ttlSeconds": registration.ttl_seconds}))


async def leave(gate: Gate, exchange: Exchange, agent: str) -> None:
    """Ends the lease on `?url=`, or else on every address that this credential could register."""
    exchange.trail.path, exchange.trail.method = "roster", "Leave"
    await exchange.read_body(0)
    url = read_query(exchange.query, ("url",)).get("url")
    credential = await _credential(gate, exchange, agent)
    regime = exchange.regime
    permit_id(agent, credential, regime.snapshot, regime.listed)
    for address in [url] if url else await gate.directory.leased_addresses(agent):
        registration = Registration(agent, address)
        try:
            permit(registration, credential, regime.snapshot, regime.listed)
        except Refusal:
            if url:
                raise
        else:
            await gate.directory.leave(registration)
    await exchange.answer(authored({"id": agent}))


async def _credential(gate: Gate, exchange: Exchange, agent: str) -> str:
    exchange.trail.target, exchange.trail.domain = agent, exchange.regime.policy.domain_of(agent)
    return (await gate.identify(exchange)).identity.credential or ""
