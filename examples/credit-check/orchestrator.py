"""Asks the sources that a use case needs, all at once, and streams what happens."""

import os
from pathlib import Path
from typing import Any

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
    TaskState,
)
from starlette.applications import Starlette

from colonygate.client import GatewayVerifier, Progress, Signer, fan_out

URL, GATEWAY = os.environ["URL"], os.environ["GATEWAY"]
SECONDS = 5
SOURCES = ("credit", "employment", "international")
USE_CASES = {
    "mortgage": SOURCES,
    "rental": ("credit", "employment"),
    "hire": ("employment", "international"),
}
# The subject and the trace come from the call being served.
signer = Signer("orchestrator", os.environ["SECRET"], caller="lending", operation="check")
http = httpx.AsyncClient(auth=signer, trust_env=False)


async def ask(updater: TaskUpdater, calls: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each skill's outcome. Every step on the way goes out as a status update."""
    steps: dict[str, dict[str, Any]] = {}
    async for event in fan_out(http, GATEWAY, calls, seconds=SECONDS):
        step = {"skill": event.skill, "agent": event.agent, "status": "working"}
        if not isinstance(event, Progress):
            record = event.data[0] if event.status == "completed" else None
            step |= {"status": event.status, "record": record, "reason": event.reason}
        if step != steps.get(event.skill) and step["status"] != "skipped":
            message = updater.new_agent_message([new_data_part(step)])
            await updater.update_status(TaskState.TASK_STATE_WORKING, message)
        steps[event.skill] = step
    return steps


class Orchestrator(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        [wanted] = get_data_parts(context.message.parts)
        needed, query = USE_CASES[wanted["useCase"]], {"applicant": wanted["applicant"]}
        outcomes = await ask(updater, {name: query if name in needed else None for name in SOURCES})
        report = (await ask(updater, {"synthesis": outcomes}))["synthesis"]["record"]
        if report is None:
            await updater.failed()
            return
        await updater.add_artifact([new_data_part(report)], name="report")
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


ABOUT = "Checks an applicant for a mortgage, rental or hire."
card = AgentCard(
    name="Orchestrator",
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
            id="credit-check", name="Check an applicant", description=ABOUT, tags=["example"]
        )
    ],
)
handler = DefaultRequestHandler(Orchestrator(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
app = Starlette(routes=routes)
app.add_middleware(GatewayVerifier, public_key=Path(os.environ["GATEWAY_KEY"]), url=URL)
