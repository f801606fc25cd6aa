"""One A2A request in any dialect, and the bytes that go to the agent for it."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from colonygate.protocol import jsontext, webhooks
from colonygate.protocol.dialects import GET, Dialect, Method
from colonygate.protocol.routing import ANYWHERE, Routing
from colonygate.protocol.webhooks import Webhook


@dataclass(slots=True)
class Call:
    """`params` and `webhook_config` are objects inside `document`, which is `body` decoded.

    `options` are the parameters under their camelCase names, wherever the dialect put them.
    """

    method: Method
    dialect: Dialect
    verb: str
    body: bytes = b""
    query: str = ""
    document: dict[str, Any] | None = None
    params: dict[str, Any] | None = None
    options: dict[str, Any] = field(default_factory=dict)
    task_id: str | None = None
    context_id: str | None = None
    references: tuple[str, ...] = ()
    config_id: str | None = None
    webhook: Webhook | None = None
    webhook_config: dict[str, Any] | None = None
    routing: Routing = ANYWHERE

    def rest_path(self, tenant: str | None) -> str:
        """Rebuilt from the ids that were checked, so that the agent cannot route it otherwise."""
        route = self.method.rest_route(self.dialect) or ""
        path = route.format(
            task=quote(self.task_id or "", safe=""), config=quote(self.config_id or "", safe="")
        )
        return f"/{quote(tenant, safe='')}{path}" if tenant and not self.dialect.legacy else path

    def body_for(self, tenant: str | None, relay_url: str | None) -> bytes:
        """The caller's own bytes, unless the tenant or a webhook has to be replaced."""
        if self.document is None:
            return self.body
        changed = False
        if self.webhook_config is not None:
            if relay_url is None:
                raise ValueError("a caller's webhook never goes to an agent")
            self.webhook_config.pop("tenant", None)
            webhooks.redirect(self.webhook_config, relay_url)
            changed = True
        # The caller's tenant is unauthenticated. REST has it in the path, and 0.3 has none.
        wanted = None if self.dialect.rest or self.dialect.legacy else tenant
        params = {} if self.params is None else self.params
        if changed or (self.options.get("tenant") or None) != wanted:
            params.pop("tenant", None)
            if wanted:
                params["tenant"] = wanted
                self.document["params"] = params
            return jsontext.encode(self.document)
        return self.body


def compose(method: Method, dialect: Dialect, params: dict[str, Any]) -> Call:
    """A call of the gateway's own making."""
    if not dialect.rest:
        document = {"jsonrpc": "2.0", "id": 1, "method": method.rpc_name(dialect), "params": params}
        return Call(method, dialect, "POST", jsontext.encode(document), "", document, params)
    if method is GET:
        query = urlencode({name: params[name] for name in method.query if name in params})
        return Call(method, dialect, "GET", query=query, task_id=params["id"])
    return Call(method, dialect, "POST", jsontext.encode(params), "", params, params)
