"""A processor of personal data, whose card says where it keeps that data."""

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
    AgentExtension,
    AgentInterface,
    AgentSkill,
    TaskNotCancelableError,
)
from starlette.applications import Starlette

from colonygate.client import GatewayVerifier

GEOGRAPHY = "https://openeago.finos.org/extensions/geographic-metadata/v1"
PLACES = {
    "eu": {
        "jurisdiction": "EU-WEST",
        "data_residency_regions": ["EU", "EEA"],
        "compliance": ["Reg:GDPR", "Residency:EU"],
    },
    "uk": {
        "jurisdiction": "UK",
        "data_residency_regions": ["UK", "EU"],
        "compliance": ["Reg:UK-GDPR", "Residency:UK"],
    },
    "us": {
        "jurisdiction": "US",
        "data_residency_regions": ["US"],
        "compliance": ["Reg:CCPA", "Residency:US"],
    },
}
URL, PLACE = os.environ["URL"], PLACES[os.environ["PLACE"]]


class Processor(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        await event_queue.enqueue_event(new_data_message({"processedIn": PLACE["jurisdiction"]}))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


ABOUT = "Processes personal data in one place."
card = AgentCard(
    name=f"Processor in {PLACE['jurisdiction']}",
    description=ABOUT,
    version="1.0",
    supported_interfaces=[
        AgentInterface(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(extensions=[AgentExtension(uri=GEOGRAPHY, params=PLACE)]),
    default_input_modes=["application/json"],
    default_output_modes=["application/json"],
    skills=[
        AgentSkill(
            id="process-pii", name="Process personal data", description=ABOUT, tags=["example"]
        )
    ],
)
handler = DefaultRequestHandler(Processor(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
app = Starlette(routes=routes)
app.add_middleware(GatewayVerifier, public_key=Path(os.environ["GATEWAY_KEY"]), url=URL)
