"""The sample's agents, each with the gate as middleware in place of a proxy."""

from starlette.applications import Starlette
from starlette.middleware import Middleware

from colonygate import GateMiddleware
from colonygate.protocol.dialects import RPC
from tests.rig.agents import SdkAgent
from tests.rig.callers import DECISION, Caller, signer
from tests.rig.colony import AGENTS
from tests.rig.servers import Served


class Embedded:
    """Each id has a server of its own. It makes callers as a `Colony` does."""

    def __init__(self, colony):
        self.colony = colony
        self.webhook, self.notifications = colony.webhook, colony.notifications

    async def start(self):
        colony, self.agent, self.urls = self.colony, SdkAgent(), {}
        colony.exits.push_async_callback(self.agent.close)
        await colony.prepare(roster=[])
        self.hook = colony.hook
        for id in AGENTS:
            served = Served(lifespan="on")
            self.urls[id] = served.url
            config = colony.copy(id, publicUrl=served.url)
            gate = Middleware(GateMiddleware, config=config, agent=id, rest_prefix="/rest")
            served.app = Starlette(middleware=[gate, Middleware(self._agent)])
            await colony.add(served)
        return self

    def _agent(self, host):
        async def app(scope, receive, send):
            await (host if scope["type"] == "lifespan" else self.agent.app)(scope, receive, send)

        return app

    def caller(self, to="finance.ledger", dialect=RPC, **claims):
        url, auth = self.urls[to], signer(**claims or DECISION)
        return Caller(self.colony.http, url, url + "/", url + "/rest", dialect, auth)
