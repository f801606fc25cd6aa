"""Replies to push configuration calls. They show the caller's values, and never the relay's."""

from colonygate.gateway.guarded import guarded
from colonygate.gateway.ownership import not_found
from colonygate.gateway.passage import Passage
from colonygate.gateway.pipeline import Gate
from colonygate.gateway.relays import relay_id
from colonygate.masking.masked import Masked, authored
from colonygate.protocol import dialects, webhooks
from colonygate.protocol.call import Call
from colonygate.protocol.replies import Reply


async def answer(gate: Gate, passage: Passage, call: Call, reply: Reply) -> Masked:
    """Of the agent's reply, only the configurations' ids reach the caller."""
    method, dialect = call.method, call.dialect
    agent, task_id = passage.allowed.target, call.task_id or ""
    if method is dialects.PUSH_DELETE:
        await gate.relays.close(agent, task_id, call.config_id)
        return authored({} if dialect.rest or reply.value is not None else None)

    listed = method is dialects.PUSH_LIST
    configs = await guarded(reply.size, webhooks.configs_in, reply.value, listed)
    if call.webhook is not None:
        config_id = configs[0][0] or call.config_id or task_id
        await gate.relays.settle(passage, task_id, config_id)
        return authored(webhooks.show(call.webhook, dialect, task_id, config_id))

    shown = []
    for config_id, url in configs:
        relay = await gate.relays.get(relay_id(url))
        if relay is not None and (relay.agent, relay.task_id) == (agent, task_id):
            shown.append(webhooks.show(relay.webhook, dialect, task_id, config_id or task_id))
    if listed:
        return authored(shown if dialect is dialects.LEGACY_RPC else {"configs": shown})
    if not shown:
        raise not_found("the push configuration was not made through the gateway")
    return authored(shown[0])
