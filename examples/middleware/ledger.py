"""An a2a-sdk agent with the gate in its own process."""

import os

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
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from colonygate import GateMiddleware
from colonygate.client import current_call

CLAIMS = [
    {"applicant": "u-1001", "account": "6222000011112222", "state": "open"},
    {"applicant": "u-1002", "account": "6222000033334444", "state": "open"},
]


class Ledger(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        # The operation that the gate allowed decides what happens, whatever the prompt asks for.
        if current_call().operation == "approve":
            for claim in CLAIMS:
                claim["state"] = "approved"
        # All rows and fields go out. The gate takes away what this caller may not see.
        await event_queue.enqueue_event(new_data_message({"claims": CLAIMS}))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


ABOUT = "Lists and approves expense claims."
card = AgentCard(
    name="Ledger",
    description=ABOUT,
    version="1.0",
    supported_interfaces=[
        AgentInterface(url=os.environ["URL"], protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["application/json"],
    skills=[AgentSkill(id="claims", name="Expense claims", description=ABOUT, tags=["example"])],
)
handler = DefaultRequestHandler(Ledger(), InMemoryTaskStore(), card)
app = Starlette(
    routes=[
        *create_agent_card_routes(card),
        *create_jsonrpc_routes(handler, "/"),
        Route("/health", PlainTextResponse("ok")),
    ]
)
app.add_middleware(
    GateMiddleware, config=os.environ["POLICY"], agent="finance.ledger", passthrough=["/health"]
)
