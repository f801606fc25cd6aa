"""The second hop: HR's records, which answers with the subject's own."""

import asyncio
import os
from pathlib import Path

from a2a.helpers import new_data_message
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
    TaskNotCancelableError,
)
from starlette.applications import Starlette

from colonygate.client import GatewayVerifier, current_call

URL = os.environ["URL"]


class Records(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        await asyncio.sleep(0.1)  # A database, during which other calls arrive.
        call = current_call()
        employee = {"id": call.subject, "account": "6222000011112222", "salary": 84000}
        saw = f"{call.subject} {call.dimension} {call.trace}"
        await event_queue.enqueue_event(new_data_message({"employee": employee, "records": saw}))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


ABOUT = "Gives the subject's own HR record."
card = AgentCard(
    name="Records",
    description=ABOUT,
    version="1.0",
    supported_interfaces=[
        AgentInterface(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["application/json"],
    skills=[AgentSkill(id="record", name="Employee record", description=ABOUT, tags=["example"])],
)
handler = DefaultRequestHandler(Records(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
app = Starlette(routes=routes)
app.add_middleware(GatewayVerifier, public_key=Path(os.environ["GATEWAY_KEY"]), url=URL)
