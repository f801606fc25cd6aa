"""A caller that writes the wire by hand, in any dialect, so that tests see every byte."""

import json
import uuid

import httpx

from colonygate.client import Signer
from colonygate.protocol import dialects
from colonygate.protocol.dialects import LEGACY_REST, LEGACY_RPC, RPC

SECRETS = {"chat": "c" * 32, "ops": "o" * 32}
DECISION = {"domain": "decision", "subject": "u-1001", "operation": "query"}
DIALECT_IDS = ["1.0-rpc", "0.3-rpc", "1.0-rest", "0.3-rest"]
PAYSLIP = {"bank": {"account_no": "6222020200115678"}, "employee": {"name": "A", "salary": 91234}}
MASKED_PAYSLIP = {"bank": {"account_no": "************5678"}, "employee": {"name": "A"}}


def signer(**claims):
    key_id = claims.pop("key_id", "ops" if claims.get("domain") == "maintain" else "chat")
    return Signer(key_id, SECRETS[key_id], **claims)


def send_params(script=None, dialect=RPC, webhook=None, wait=True, metadata=None, **members):
    script = script or {}
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", **members}
    if dialect is LEGACY_RPC:
        message.update(kind="message", role="user", parts=[{"kind": "data", "data": script}])
    elif dialect is LEGACY_REST:
        message["content"] = [{"data": {"data": script}}]
    else:
        message["parts"] = [{"data": script}]
    configuration = {"blocking": wait} if dialect.legacy else {"returnImmediately": not wait}
    if webhook:
        configuration[dialect.webhook_member] = webhook
    params = {"message": message, "configuration": configuration}
    return params | ({"metadata": metadata} if metadata else {})


class Answer:
    """A whole HTTP response. `documents` holds its body, or each of its events."""

    def __init__(self, response):
        self.status, self.headers = response.status_code, response.headers
        self.body = response.content
        self.wire = repr(response.headers.raw).encode() + response.content
        if "event-stream" in response.headers.get("content-type", ""):
            lines = response.content.split(b"\n")
            self.documents = [json.loads(line[5:]) for line in lines if line.startswith(b"data:")]
        else:
            self.documents = [response.json()]
        self.json = self.documents[-1] if self.documents else None

    @property
    def receipt(self):
        return next((one for one in walk(self.json) if "requestId" in one and "error" in one), None)

    @property
    def code(self):
        return self.receipt["error"]["code"] if self.receipt else "ALLOW"

    @property
    def reason(self):
        return self.receipt["error"]["reason"]

    @property
    def result(self):
        assert self.code == "ALLOW", self.receipt
        assert not (isinstance(self.json, dict) and "error" in self.json), self.json
        return self.json["result"] if "jsonrpc" in self.json else self.json

    @property
    def task(self):
        assert self.code == "ALLOW", self.receipt
        return next(one for one in walk(self.documents) if "id" in one and "status" in one)

    @property
    def data(self):
        return data_in(self.documents)


def walk(value):
    if isinstance(value, dict):
        yield value
    for member in value.values() if isinstance(value, dict) else value:
        if isinstance(member, dict | list):
            yield from walk(member)


def data_in(documents):
    """The data of each artifact's parts."""
    parts = [part for one in walk(documents) if "artifactId" in one for part in one["parts"]]
    found = [part["data"] for part in parts if "data" in part]
    return [one["data"] if list(one) == ["data"] else one for one in found]


class Caller:
    def __init__(self, http: httpx.AsyncClient, gateway, url, rest_url, dialect, auth):
        self.http, self.gateway, self.url, self.rest_url = http, gateway, url, rest_url
        self.dialect, self.auth = dialect, auth

    def request(self, method, params=None, task="", config="", headers=None):
        dialect, params = self.dialect, params or {}
        headers = {"a2a-version": dialect.version, **(headers or {})}
        if not dialect.rest:
            if task and method.path == "push":
                names = ("id", "pushNotificationConfigId") if dialect.legacy else ("taskId", "id")
                names = ("taskId", "id") if method is dialects.PUSH_SET else names
                params = {**params, names[0]: task, **({names[1]: config} if config else {})}
            elif task:
                params = {**params, "id": task}
            body = {"jsonrpc": "2.0", "id": 7, "method": method.rpc_name(dialect), "params": params}
            return self.http.build_request("POST", self.url, json=body, headers=headers)
        url = self.rest_url + method.rest_route(dialect).format(task=task, config=config)
        if method.verbs[0] == "POST":
            return self.http.build_request("POST", url, json=params, headers=headers)
        return self.http.build_request(method.verbs[0], url, params=params, headers=headers)

    async def call(self, method, params=None, **more):
        return Answer(await self.http.send(self.request(method, params, **more), auth=self.auth))

    async def send(self, script=None, method=dialects.SEND, headers=None, **more):
        return await self.call(method, send_params(script, self.dialect, **more), headers=headers)

    async def stream(self, script=None, **more):
        return await self.send(script, dialects.STREAM, **more)

    async def open_stream(self, script=None):
        request = self.request(dialects.STREAM, send_params(script, self.dialect))
        return await self.http.send(request, auth=self.auth, stream=True)

    async def get(self, task):
        return await self.call(dialects.GET, task=task)

    async def set_webhook(self, task, webhook):
        if self.dialect is LEGACY_RPC:
            webhook = {"pushNotificationConfig": webhook}
        elif self.dialect is LEGACY_REST:
            holder = {"pushNotificationConfig": webhook}
            webhook = {"parent": f"tasks/{task}", "configId": webhook.get("id"), "config": holder}
        return await self.call(dialects.PUSH_SET, webhook, task=task)

    async def raw(self, verb, url, **more):
        url = url if "://" in url else self.gateway + url
        return Answer(await self.http.request(verb, url, auth=self.auth, **more))

    async def card(self):
        return await self.raw("GET", self.url.rstrip("/") + dialects.CARD_ROUTES[0])

    async def envelope(self, payload, **members):
        body = {"messageId": str(uuid.uuid4()), "messageType": "TASK_REQUEST", "payload": payload}
        return await self.raw("POST", "/messages", json=body | members)
