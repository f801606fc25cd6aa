"""A real gateway and real a2a-sdk agents, on loopback, in a thread of their own."""

import asyncio
import contextlib
import hashlib
import socket
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path

import httpx
import pytest
import uvicorn
from a2a.helpers import new_data_message, new_data_part, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part, TaskState
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from starlette.applications import Starlette
from starlette.routing import Mount

import colonygate
from colonygate.client import GatewayVerifier, Signer, current_call

SECRET, TOKEN = "s" * 32, "an-api-key"
DIALECTS = [
    (binding, version) for binding in ("JSONRPC", "HTTP+JSON") for version in ("1.0", "0.3")
]
FILES = {
    "gateway.yaml": """
publicUrl: {gateway}
audit: audit.jsonl
signingKey: gateway.key
limits: {{eventBytes: 1000000}}
callers:
  app:
    publicKey: chat.pub
    mayClaim: ["rt:decision"]
    mayRegister: {{namespaces: [finance], addresses: ["{agents}/"]}}
  chat:
    hmacSecret: {secret}
    publicKey: chat.pub
    apiKeySha256: {token}
    mayClaim: ["rt:decision", "rt:assistant"]
    mayRegister: {{namespaces: [finance], addresses: ["{agents}/"]}}
""",
    "roster.yaml": """
agents:
  - {{id: finance.new, url: "{agents}/new/", auth: {{signature: true}}}}
  - {{id: finance.old, url: "{agents}/old/", auth: {{signature: true}}}}
""",
    "domain.yaml": """
domain: finance
kind: professional
dataDomains: [finance]
operations: {{query: READ, export: READ, write: WRITE}}
baseline:
  "rt:decision": {{dataDomains: [finance], operations: [query, export], scope: ALL}}
""",
}


def card(url, dialects, skills=(), streaming=True):
    return AgentCard(
        name="Scripted",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
            for binding, version in dialects
        ],
        capabilities=AgentCapabilities(streaming=streaming),
        skills=[AgentSkill(id=skill, name=skill) for skill in skills],
    )


class Scripted(AgentExecutor):
    """Does what the message's text says. Without text it sends back the message's parts."""

    def __init__(self):
        self.heard = []
        self.released = threading.Event()

    async def execute(self, context, event_queue):
        word = context.get_user_input()
        self.heard.append(word)
        if word == "who":
            who = {**asdict(current_call()), "user": context.call_context.user.user_name}
            return await event_queue.enqueue_event(new_data_message(who))
        if word == "raise":
            raise RuntimeError("DOMAIN_FORBIDDEN: met on a second hop (trace t-0)")
        task = context.current_task or new_task_from_user_message(context.message)
        if context.current_task is None:
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)

        def saying(text):
            return updater.new_agent_message([new_text_part(text)])

        await updater.update_status(TaskState.TASK_STATE_WORKING, saying("looking"))
        if word == "fail":
            return await updater.failed(saying("no such ledger"))
        if word == "ask":
            return await updater.requires_input(saying("which year?"))
        if word == "chunks":
            await updater.add_artifact([new_text_part("draft")], "a")
            await updater.add_artifact([new_text_part("one ")], "a")
            await updater.add_artifact([new_text_part("two")], "a", append=True, last_chunk=True)
        elif word == "huge":
            await updater.add_artifact([new_text_part("x" * 1_100_000)])
        elif word == "file":
            await updater.add_artifact([Part(raw=b"\x1b[2J", filename="a.bin")])
        elif word in ("wait", "record"):
            while word == "wait" and not self.released.is_set():
                await asyncio.sleep(0.01)
            await updater.add_artifact([new_data_part(asdict(current_call()))])
        else:
            await updater.add_artifact(list(context.message.parts))
        return await updater.complete()

    async def cancel(self, context, event_queue):
        raise NotImplementedError


@dataclass
class Live:
    folder: Path
    url: str
    agents_url: str
    agent: Scripted = field(default_factory=Scripted)
    key: Ed25519PrivateKey = field(default_factory=Ed25519PrivateKey.generate)

    def http(self, library=httpx, key=SECRET, **claims):
        claims = {"domain": "decision", "subject": "u-1", "operation": "query"} | claims
        return library.AsyncClient(auth=Signer("chat", key, **claims), trust_env=False, timeout=30)


def pem(key):
    if isinstance(key, Ed25519PrivateKey):
        form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return key.private_bytes(serialization.Encoding.PEM, *form)
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(serialization.Encoding.PEM, form)


def _agents(live, gateway_key):
    cards = {
        "new": card(f"{live.agents_url}/new/", DIALECTS, ["a", "b", "c", "d", "odd skill"]),
        "old": card(f"{live.agents_url}/old/", [("JSONRPC", "0.3")], ["old"], streaming=False),
        "guest": card(f"{live.agents_url}/guest/", DIALECTS[:1], ["guest"]),
    }
    mounts, handlers = [], []
    for name, described in cards.items():
        handler = DefaultRequestHandler(live.agent, InMemoryTaskStore(), described)
        app = Starlette(
            routes=[
                *create_agent_card_routes(described),
                *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True),
                *create_rest_routes(handler, enable_v0_3_compat=True),
            ]
        )
        if name != "guest":
            app.add_middleware(GatewayVerifier, public_key=gateway_key, url=live.agents_url)
        handlers.append(handler)
        mounts.append(Mount(f"/{name}", app))

    @contextlib.asynccontextmanager
    async def lifespan(_):
        yield
        for handler in handlers:
            await handler.aclose()

    return Starlette(routes=mounts, lifespan=lifespan)


@contextlib.contextmanager
def serving(app, listener):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            thread.join(0.01)
        assert server.started
        yield
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder, gateway_key = tmp_path_factory.mktemp("policy"), Ed25519PrivateKey.generate()
    front, back = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
    live = Live(folder, *(f"http://127.0.0.1:{each.getsockname()[1]}" for each in (front, back)))
    values = {"gateway": live.url, "agents": live.agents_url, "secret": SECRET}
    for name, text in FILES.items():
        token = hashlib.sha256(TOKEN.encode()).hexdigest()
        (folder / name).write_text(text.format(token=token, **values))
    (folder / "gateway.key").write_bytes(pem(gateway_key))
    (folder / "chat.pub").write_bytes(pem(live.key.public_key()))
    with (
        serving(_agents(live, gateway_key.public_key()), back),
        serving(colonygate.create_app(folder), front),
    ):
        yield live
        live.agent.released.set()
