"""The audit log: one JSON line for each decision, with field paths and never a value."""

import atexit
import os
import select
import stat
import threading
from collections import Counter, deque
from datetime import UTC, datetime
from typing import Any

import msgspec

from colonygate.gateway.regime import Regime
from colonygate.gateway.trail import Trail, log

_FLUSH_SECONDS = 0.05
_MAX_BACKLOG = 32 * 1024 * 1024


class Record(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True, gc=False):
    """docs/operations.md gives the meaning of each member."""

    time: datetime
    trace: str
    request_id: str | None = None
    credential: str | None = None
    verified: bool
    subject: str | None = None
    dimension: str | None = None
    target: str | None = None
    domain: str | None = None
    operation: str | None = None
    data_domain: str | None = None
    path: str
    method: str | None = None
    verdict: str | None = None
    code: str | None = None
    reason: str | None = None
    rules: tuple[str, ...] | None = None
    policy: str
    routing: dict[str, Any] | None = None
    hidden: dict[str, Any] | None = None
    open: bool = False


def audit_record(trail: Trail, regime: Regime) -> Record:
    claims, identity, allowed, refusal = trail.claims, trail.identity, trail.allowed, trail.refusal
    record = Record(
        time=datetime.now(UTC),
        trace=trail.trace,
        request_id=trail.request_id,
        credential=identity.credential if identity else None,
        verified=_verified(trail),
        subject=claims.subject,
        dimension=claims.dimension,
        target=trail.target,
        domain=trail.domain,
        operation=claims.operation,
        data_domain=allowed.data_domain if allowed else claims.data_domain,
        path=trail.path,
        method=trail.method,
        verdict="allow" if trail.counts else None,
        rules=allowed.rules if allowed else None,
        policy=regime.snapshot.digest,
        routing=trail.routing,
        hidden=_hidden(trail) if trail.hidden else None,
    )
    if refusal is not None:
        record.verdict, record.code = "deny", refusal.code
        record.reason, record.rules = (
            refusal.detail or refusal.reason,
            refusal.rules or record.rules,
        )
    return record


def _verified(trail: Trail) -> bool:
    """Whether a credential backs the claims: it is valid, and it may claim each dimension sent."""
    identity, claims = trail.identity, trail.claims
    if identity is None or identity.may_claim is None:
        return False
    return (not claims.domain or "rt:" + claims.domain in identity.may_claim) and (
        not claims.caller or "pd:" + claims.caller in identity.may_claim
    )


def _hidden(trail: Trail) -> dict[str, Any] | None:
    first, *others = trail.hidden
    removed, masked, rows, withheld = first.removed, first.masked, first.rows, first.withheld
    for hidden in others:
        removed = Counter(removed) + Counter(hidden.removed)
        masked = Counter(masked) + Counter(hidden.masked)
        rows, withheld = rows + hidden.rows, withheld + hidden.withheld
    counts = {"removed": removed, "masked": masked, "rows": rows, "withheld": withheld}
    return {name: count for name, count in counts.items() if count} or None


class AuditLog:
    """A thread does the writing. While it cannot, `problem` says why and lines wait in memory."""

    def __init__(self, destination: str) -> None:
        self._path = None if destination == "stdout" else destination
        self._lines: deque[bytes] = deque()
        # Each of these two is written by one thread only.
        self._queued = self._written = 0
        self._failure: str | None = None
        self._torn = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="colonygate-audit", daemon=True)

    @property
    def problem(self) -> str | None:
        if self._queued - self._written > _MAX_BACKLOG // 2:
            return self._failure or "the audit log's reader has fallen behind"
        return self._failure

    def start(self) -> None:
        self._flush()
        self._thread.start()
        # A host that runs no lifespan never closes us.
        atexit.register(self.close)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(5)

    def write(self, line: bytes) -> None:
        """Past the backlog, which only refusals can reach, a line is dropped."""
        if self._queued - self._written < _MAX_BACKLOG:
            self._queued += len(line) + 1
            self._lines.append(line + b"\n")

    def _run(self) -> None:
        while not self._stop.wait(_FLUSH_SECONDS):
            if self._lines or self._failure:
                self._flush()
        if self._lines:
            self._flush()

    def _flush(self) -> None:
        """The file is opened each time, so it can be rotated by renaming it."""
        try:
            if self._path is None:
                self._write_lines(1)
            else:
                # Opening a pipe that nobody reads would otherwise wait for ever.
                flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
                descriptor = os.open(self._path, flags, 0o600)
                try:
                    os.set_blocking(descriptor, True)
                    self._write_lines(descriptor)
                finally:
                    os.close(descriptor)
        except OSError as error:
            if self._failure is None:
                log.error("the audit log cannot be written, so calls are refused: %s", error)
            self._failure = f"the audit log: {error.strerror}"
        else:
            if self._failure is not None:
                log.warning("the audit log can be written again")
            self._failure = None

    def _write_lines(self, descriptor: int) -> None:
        # Workers share the destination, and a pipe keeps only short writes whole.
        most = 2**20 if stat.S_ISREG(os.fstat(descriptor).st_mode) else select.PIPE_BUF
        lines = self._lines
        while lines:
            batch, size = [lines.popleft()], 0
            while lines and (size := size + len(batch[-1])) + len(lines[0]) <= most:
                batch.append(lines.popleft())
            data, done = b"".join(batch), 0
            try:
                if self._torn:
                    os.write(descriptor, b"\n")
                    self._torn = False
                while done < len(data):
                    done += os.write(descriptor, data[done:])
            except OSError:
                whole = data.rfind(b"\n", 0, done) + 1
                self._torn = self._torn or whole < done
                lines.extendleft(reversed(data[whole:].splitlines(keepends=True)))
                self._written += whole
                raise
            self._written += len(data)
