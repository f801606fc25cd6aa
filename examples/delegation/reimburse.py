"""The first hop: finance's agent, which asks HR where to pay."""

import os
from pathlib import Path

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, new_data_message, new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    Role,
    SendMessageRequest,
    TaskNotCancelableError,
)
from starlette.applications import Starlette

from colonygate.client import GatewayVerifier, Signer, current_call

URL = os.environ["URL"]
RECORDS = os.environ["GATEWAY"] + "/agents/hr.records"
# One client for all calls. It names no subject: the signer takes that from the call being served.
signer = Signer("reimburse", os.environ["SECRET"], caller="finance", operation="query")
# httpx's default pool is slow with hundreds of calls at once.
limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
http = httpx.AsyncClient(auth=signer, timeout=60, limits=limits, trust_env=False)


class Reimburse(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        records = await create_client(RECORDS, ClientConfig(httpx_client=http))
        request = SendMessageRequest(message=new_text_message("Pay where?", role=Role.ROLE_USER))
        [reply] = [event async for event in records.send_message(request)]
        [answer] = get_data_parts(reply.message.parts)
        call = current_call()
        answer["reimburse"] = f"{call.subject} {call.dimension} {call.trace}"
        await event_queue.enqueue_event(new_data_message(answer))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


ABOUT = "Files an expense claim."
card = AgentCard(
    name="Reimburse",
    description=ABOUT,
    version="1.0",
    supported_interfaces=[
        AgentInterface(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["application/json"],
    skills=[AgentSkill(id="claim", name="File a claim", description=ABOUT, tags=["example"])],
)
handler = DefaultRequestHandler(Reimburse(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
app = Starlette(routes=routes)
app.add_middleware(GatewayVerifier, public_key=Path(os.environ["GATEWAY_KEY"]), url=URL)
