"""Counts an applicant's defaults abroad."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
from a2a.helpers import get_data_parts, new_data_part, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    TaskNotCancelableError,
)
from starlette.applications import Starlette

from colonygate.client import GatewayVerifier, Signer, registered

URL, GATEWAY, AGENT = os.environ["URL"], os.environ["GATEWAY"], os.environ["AGENT"]
RECORDS = {"A-1": {"defaults": 0}, "A-2": {"defaults": 0}, "A-3": {"defaults": 0}}


class International(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        applicant = get_data_parts(context.message.parts)[0]["applicant"]
        await asyncio.sleep(0.3)
        if applicant not in RECORDS:
            await updater.failed()
            return
        await updater.add_artifact([new_data_part(RECORDS[applicant])])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    http = httpx.AsyncClient(auth=Signer("source", os.environ["SECRET"]), trust_env=False)
    async with http, registered(http, GATEWAY, AGENT, URL):
        yield


ABOUT = "Counts an applicant's defaults abroad."
card = AgentCard(
    name=AGENT,
    description=ABOUT,
    version="1.0",
    supported_interfaces=[
        AgentInterface(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["application/json"],
    default_output_modes=["application/json"],
    skills=[
        AgentSkill(
            id="international", name="International check", description=ABOUT, tags=["example"]
        )
    ],
)
handler = DefaultRequestHandler(International(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
app = Starlette(routes=routes, lifespan=lifespan)
app.add_middleware(GatewayVerifier, public_key=Path(os.environ["GATEWAY_KEY"]), url=URL)
