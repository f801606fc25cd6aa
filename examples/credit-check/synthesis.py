"""Turns the sources' outcomes into approve, review or decline, by fixed rules."""

import os
from pathlib import Path
from typing import Any

from a2a.helpers import get_data_parts, new_data_message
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

from colonygate.client import GatewayVerifier

URL = os.environ["URL"]


def rate(source: str, record: dict[str, Any]) -> str:
    if source == "credit":
        return "good" if record["score"] >= 700 else "fair" if record["score"] >= 600 else "poor"
    if source == "employment":
        return "good" if record["months"] >= 12 else "fair"
    return "poor" if record["defaults"] else "good"


def synthesize(outcomes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    findings, late, gaps = {}, [], []
    for source, outcome in sorted(outcomes.items()):
        if outcome["status"] == "completed":
            findings[source] = rate(source, outcome["record"])
        elif outcome["status"] == "timed_out":
            late.append(source)
        elif outcome["status"] != "skipped":
            gaps.append(source)
    # A late source lowers the confidence, and has no part in the decision.
    if "poor" in findings.values():
        decision = "decline"
    elif "fair" in findings.values() or gaps or not findings:
        decision = "review"
    else:
        decision = "approve"
    asked = len(findings) + len(late) + len(gaps)
    confidence = round((len(findings) + len(late) / 2) / asked, 2) if findings else 0
    return {
        "decision": decision,
        "confidence": confidence,
        "findings": findings,
        "late": late,
        "gaps": gaps,
    }


class Synthesis(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        [outcomes] = get_data_parts(context.message.parts)
        await event_queue.enqueue_event(new_data_message(synthesize(outcomes)))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


ABOUT = "Gives a decision and a confidence."
card = AgentCard(
    name="Synthesis",
    description=ABOUT,
    version="1.0",
    supported_interfaces=[
        AgentInterface(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["application/json"],
    default_output_modes=["application/json"],
    skills=[
        AgentSkill(id="synthesis", name="Weigh the evidence", description=ABOUT, tags=["example"])
    ],
)
handler = DefaultRequestHandler(Synthesis(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
app = Starlette(routes=routes)
app.add_middleware(GatewayVerifier, public_key=Path(os.environ["GATEWAY_KEY"]), url=URL)
