"""What an agent on the a2a-sdk reads in the bytes that the gate forwards to it."""

import contextlib
import json
import re
from urllib.parse import unquote

from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.server.routes.jsonrpc_dispatcher import JSONRPC03Adapter, JsonRpcDispatcher
from google.protobuf.json_format import ParseDict, ParseError

from colonygate.protocol import dialects
from colonygate.protocol.dialects import LEGACY_REST, LEGACY_RPC, RPC
from colonygate.protocol.refusals import Frame
from colonygate.protocol.requests import read_call

RELAY, TENANT = "https://gate.example/relay", "ours"
_SENDS = (dialects.SEND, dialects.STREAM)


def requests():
    """Each method in each dialect and both spellings, as (verb, route, query, body)."""
    for *head, body in _camel_case_requests():
        yield *head, body
        snake = re.sub(rb'([A-Z])(?=\w*":)', lambda match: b"_" + match[1].lower(), body)
        if snake != body:
            yield *head, snake


def _camel_case_requests():
    hook = {"id": "p", "url": "https://hook.example/", "token": "k"}
    for dialect in dialects.DIALECTS:
        for method in dialects.METHODS:
            if dialect.legacy and not method.legacy_name:
                continue
            params = _params(method, dialect, hook)
            if dialect.rest:
                verb, route = method.verbs[0], method.rest_route(dialect)
                query = "&".join(f"{name}=1" for name in method.query[:1])
                body = json.dumps(params).encode() if verb == "POST" else b""
                yield verb, route.format(task="t", config="p"), query, body
            else:
                call = {"jsonrpc": "2.0", "id": 1, "method": method.rpc_name(dialect)}
                yield "POST", "", "", json.dumps(call | {"params": params}).encode()


def _params(method, dialect, hook):
    if method in _SENDS:
        message = {"messageId": "m", "taskId": "t", "contextId": "c", "referenceTaskIds": ["r"]}
        message["role"] = "user" if dialect is LEGACY_RPC else "ROLE_USER"
        message["content" if dialect is LEGACY_REST else "parts"] = [{"text": "a"}]
        configuration = {dialect.webhook_member: hook}
        metadata = {"routing": {"requiredResidency": ["EU"]}}
        return {"message": message, "configuration": configuration, "metadata": metadata}
    if method is dialects.PUSH_SET:
        if dialect is LEGACY_REST:
            return {"parent": "tasks/t", "config": {"pushNotificationConfig": hook}}
        return {"taskId": "t"} | ({"pushNotificationConfig": hook} if dialect.legacy else hook)
    if method is dialects.LIST:
        since = "2030-01-02T03:04:05.6+01:00"
        return {"contextId": "c", "pageSize": 5, "status": 3, "statusTimestampAfter": since}
    if method.path == "push":
        names = ("id", "pushNotificationConfigId") if dialect.legacy else ("taskId", "id")
        return dict(zip(names, "tp", strict=True))
    return {} if method is dialects.EXTENDED_CARD else {"id": "t"}


def agrees(call):
    """Asserts that the agent acts on what the gate checked. False if the agent would refuse."""
    method, dialect = call.method, call.dialect
    if dialect.rest:
        again = read_call(call.verb, call.rest_path(None), "", call.body, 64, Frame())
        assert (again.method, again.task_id) == (method, call.task_id)
        if method not in _SENDS and call.task_id:
            path = unquote(call.rest_path(None)).removeprefix("/v1")
            assert path.split("/")[2].partition(":")[0] == call.task_id
        if method not in (*_SENDS, dialects.PUSH_SET):
            return True
    params = _parsed(call, json.loads(call.body_for(TENANT, RELAY)))
    if params is None:
        return False
    if dialect is RPC:
        assert params.tenant == TENANT
    if method in _SENDS:
        message = params.request if dialect is LEGACY_REST else params.message
        assert (message.task_id or None) == call.task_id
        assert (message.context_id or None) == call.context_id
        if dialect is not LEGACY_REST:
            assert tuple(filter(None, message.reference_task_ids or ())) == call.references
    elif method is dialects.LIST:
        assert (params.context_id or None) == call.context_id
    elif method is not dialects.EXTENDED_CARD and not dialect.rest:
        task = params.task_id if hasattr(params, "task_id") else params.id
        assert (task or call.task_id) == call.task_id
    assert _webhook(params) == (RELAY if call.webhook else None)
    return True


def _parsed(call, document):
    with contextlib.suppress(ParseError, ValueError, TypeError, OverflowError):
        if call.dialect is LEGACY_RPC:
            request = JSONRPC03Adapter.METHOD_TO_MODEL[document["method"]].model_validate(document)
            return getattr(request, "params", request)
        if call.dialect is RPC:
            model = JsonRpcDispatcher.METHOD_TO_MODEL[document["method"]]
            document = document.get("params", {})
        elif call.dialect is dialects.REST:
            model = JsonRpcDispatcher.METHOD_TO_MODEL[call.method.name]
        elif call.method in _SENDS:
            model = a2a_v0_3_pb2.SendMessageRequest
        else:
            model = a2a_v0_3_pb2.CreateTaskPushNotificationConfigRequest
        return ParseDict(document, model(), ignore_unknown_fields=True)
    return None


def _webhook(holder):
    names = "configuration config task_push_notification_config push_notification_config"
    for name in (*names.split(), "push_notification"):
        holder = getattr(holder, name, holder)
    return getattr(holder, "url", None) or None
