"""One HTTP request and its answer. This is the only way out, and it takes no unmasked value."""

import contextlib
from collections.abc import Iterable
from time import perf_counter, time
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from starlette.types import Receive, Scope, Send

from colonygate.gateway.deadlines import Deadlines
from colonygate.gateway.regime import Regime
from colonygate.gateway.trail import NO_CLAIMS, Trail, new_trace
from colonygate.identity.claims import MAX_LENGTH, TRACE_HEADER, read_claims, read_headers
from colonygate.masking.masked import Masked
from colonygate.protocol import jsontext, sse
from colonygate.protocol.dialects import LEGACY_RPC
from colonygate.protocol.envelope import Envelope, respond
from colonygate.protocol.receipt import Code, Refusal
from colonygate.protocol.refusals import INVALID_REQUEST, Frame, Malformed, wrap

Headers = Iterable[tuple[bytes, bytes]]
_STREAM_TYPE = "text/event-stream"


class CallerLeft(Exception):
    """There is nobody to answer."""


class Exchange:
    """`path` is still percent-encoded, and `base` is the public URL that it is relative to."""

    def __init__(
        self, scope: Scope, receive: Receive, send: Send, regime: Regime, deadlines: Deadlines
    ) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self.regime, self._deadlines = regime, deadlines
        self.verb: str = scope["method"]
        self.base, self.path = locate(scope, regime)
        self.query: str = scope["query_string"].decode("latin-1")
        self.target_uri = self.base + self.path + ("?" + self.query if self.query else "")
        self.peer: str | None = scope["client"][0] if scope.get("client") else None
        self.headers: dict[str, str] = {}
        self.body = b""
        self.frame = Frame()
        self.envelope: Envelope | None = None
        # The JSON-RPC and REST addresses that a card gives, where they are not the proxy's.
        self.endpoints: tuple[str, str | None] | None = None
        self.trail = Trail()
        self.reply_headers: list[tuple[bytes, bytes]] = []
        self._begun = self._ended = False

    def read_headers(self) -> None:
        self.headers = headers = read_headers(self._scope["headers"])
        self.trail.trace = _short(headers.get(TRACE_HEADER)) or new_trace()
        self.trail.request_id = _short(headers.get("x-request-id"))

    async def read_body(self, limit: int) -> None:
        length = self.headers.get("content-length", "")
        if length.isdecimal() and (len(length) > 18 or int(length) > limit):
            raise _too_large(limit)
        if self.headers.get("content-encoding", "identity").lower() != "identity":
            raise Malformed("a request's body cannot be compressed", INVALID_REQUEST)
        if not self.target_uri.isascii():
            raise Malformed("the URL must be percent-encoded", INVALID_REQUEST)
        body, started = bytearray(), perf_counter()
        seconds = self.regime.limits.upload_seconds
        try:
            with self._deadlines.within(seconds):
                while True:
                    message = await self._receive()
                    if message["type"] != "http.request":
                        raise CallerLeft
                    body += message.get("body", b"")
                    if len(body) > limit:
                        raise _too_large(limit)
                    if not message.get("more_body"):
                        break
        except TimeoutError:
            self.reply_headers.append((b"connection", b"close"))
            reason = f"the body did not arrive within {seconds:g} s"
            raise Malformed(reason, INVALID_REQUEST) from None
        finally:
            self.trail.waited += perf_counter() - started
        self.body = bytes(body)

    async def departure(self) -> None:
        """Returns when the caller has left. Only for use after the body was read."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def answer(self, masked: Masked, *, failed: bool = False, status: int = 200) -> None:
        await self._whole(status, jsontext.encode(self._framed(masked.value, failed)))

    async def begin_stream(self) -> None:
        await self._begin(200, _STREAM_TYPE, [(b"x-accel-buffering", b"no")])

    async def event(self, masked: Masked, *, failed: bool = False) -> None:
        await self._flush(self._event(self._framed(masked.value, failed), failed))

    async def keep_alive(self) -> None:
        await self._flush(sse.KEEP_ALIVE)

    async def end_stream(self) -> None:
        await self._write(b"", more=False)

    async def refuse(self, refusal: Refusal) -> None:
        if self._ended:
            return
        trail, frame = self.trail, self.frame
        trail.trace = trail.trace or new_trace()
        self.name_request()
        if trail.identity is None and trail.claims is NO_CLAIMS:
            with contextlib.suppress(Refusal):
                trail.claims = read_claims(self.headers)
        status, body = wrap(refusal, trail.receipt(refusal), frame)
        if self._begun:
            await self._write(self._event(body, True), more=False)
            return
        headers = self.reply_headers
        headers.append((b"x-ooder-denied", refusal.code.encode()))
        if status == 401:
            headers.append((b"www-authenticate", self.regime.authenticator.challenge.encode()))
        if refusal.retry_after is not None:
            headers.append((b"retry-after", b"%d" % refusal.retry_after))
        if frame.streaming and frame.dialect is LEGACY_RPC and status == 200:
            await self.begin_stream()
            await self._write(self._event(body, True), more=False)
        else:
            document = self._framed(body, True) if self.envelope else body
            await self._whole(status, jsontext.encode(document))

    def name_request(self) -> None:
        trail, frame = self.trail, self.frame
        if trail.request_id is None:
            rpc_id = None if frame.rpc_id is None else str(frame.rpc_id)
            trail.request_id = frame.message_id or rpc_id

    def _framed(self, value: Any, failed: bool) -> Any:
        if self.envelope is not None:
            return respond(self.envelope, value, str(uuid4()), self.trail.trace, int(time() * 1000))
        dialect = self.frame.dialect
        if dialect is None or dialect.rest:
            return value
        return {"jsonrpc": "2.0", "id": self.frame.rpc_id, "error" if failed else "result": value}

    def _event(self, document: Any, failed: bool) -> bytes:
        named = failed and self.frame.dialect is not None and self.frame.dialect.rest
        return sse.format_event(jsontext.encode(document), b"error" if named else b"")

    async def _whole(self, status: int, body: bytes) -> None:
        dialect = self.frame.dialect
        kind = dialect.content_type if dialect else "application/json"
        await self._begin(status, kind, [(b"content-length", b"%d" % len(body))])
        await self._write(body, more=False)

    async def _begin(self, status: int, kind: str, more: Headers) -> None:
        self._begun = True
        headers = [
            (b"content-type", kind.encode()),
            (b"cache-control", b"no-store"),
            (b"x-ooder-trace", self.trail.trace.encode()),
            *more,
            *self.reply_headers,
        ]
        try:
            await self._send({"type": "http.response.start", "status": status, "headers": headers})
        except OSError:
            raise CallerLeft from None

    async def _flush(self, piece: bytes) -> None:
        """Waits while the caller's connection is full. One who never reads on has left."""
        began = perf_counter()
        try:
            with self._deadlines.within(self.regime.limits.silence_seconds):
                await self._write(piece, more=True)
        except TimeoutError:
            raise CallerLeft from None
        finally:
            self.trail.waited += perf_counter() - began

    async def _write(self, body: bytes, more: bool) -> None:
        self._ended = not more
        try:
            await self._send({"type": "http.response.body", "body": body, "more_body": more})
        except OSError:
            raise CallerLeft from None


def locate(scope: Scope, regime: Regime) -> tuple[str, str]:
    """The public base URL, and the path below it.

    A prefix, from a mount or from publicUrl, may or may not have been stripped on the way here.
    """
    raw = scope.get("raw_path")
    path: str = raw.decode("latin-1") if raw else quote(scope["path"], safe="/:")
    base, public = regime.settings.public_url, regime.public_path
    root = quote(scope.get("root_path", "")).rstrip("/")
    if root and not public.endswith(root):
        base += root.removeprefix(public) if root.startswith(public + "/") else root
    for prefix in (root, public):
        if prefix and (path == prefix or path.startswith(prefix + "/")):
            return base, path[len(prefix) :]
    return base, path


def _short(value: str | None) -> str | None:
    return value if value and len(value) <= MAX_LENGTH and value.isprintable() else None


def _too_large(limit: int) -> Refusal:
    return Refusal(Code.TOO_LARGE, f"the body is over the limit of {limit} bytes")
