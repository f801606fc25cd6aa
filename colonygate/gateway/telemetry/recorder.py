"""Every call ends here, and becomes an audit record, some counts and a span.

A label's value comes from the configuration or is "unknown", so no caller can make a new series.
"""

import contextlib
import time
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

import msgspec

from colonygate.gateway.regime import Regime
from colonygate.gateway.telemetry import tracing
from colonygate.gateway.telemetry.audit import AuditLog, audit_record
from colonygate.gateway.telemetry.report import BUCKETS, Report, Series
from colonygate.gateway.trail import Trail
from colonygate.protocol import jsontext
from colonygate.protocol.receipt import Code, Refusal

RECENT = 2000


class Telemetry:
    def __init__(self, destination: str) -> None:
        self._audit = AuditLog(destination)
        self._tracer = tracing.configured()
        self._counts = Report()
        # A plain dict counts several times faster than a Counter does.
        self._counters: defaultdict[Series, int] = defaultdict(int)
        self._recent: deque[bytes] = deque(maxlen=RECENT)
        self._streams: set[Callable[[], None]] = set()

    def start(self) -> None:
        self._audit.start()

    def close(self) -> None:
        self._audit.close()
        if self._tracer is not None:
            self._tracer.close()

    def require_audit(self) -> None:
        if self._audit.problem is not None:
            reason = "the audit log cannot be written, so no call is let through"
            raise Refusal(Code.STORE_UNAVAILABLE, reason, detail=self._audit.problem)

    def begin(self, trail: Trail, headers: Mapping[str, str]) -> None:
        if self._tracer is not None:
            trail.span = self._tracer.begin(headers)

    def propagated(self, trail: Trail, headers: dict[str, str]) -> dict[str, str]:
        """The headers, with this call's span as the parent of the agent's."""
        if self._tracer is None or trail.span is None:
            return headers
        return {**headers, **self._tracer.headers(trail.span)}

    @contextlib.contextmanager
    def streaming(self, trail: Trail, regime: Regime, wake: Callable[[], None]) -> Iterator[None]:
        """A stream may last for days, so it is put on record when it opens too."""
        record = audit_record(trail, regime)
        record.open = True
        self._audit.write(jsontext.encode(record))
        self._streams.add(wake)
        try:
            yield
        finally:
            self._streams.discard(wake)

    def wake_streams(self) -> None:
        for wake in self._streams:
            wake()

    def delivery(self, outcome: str) -> None:
        self._counters["push_deliveries", outcome] += 1

    def end(self, trail: Trail, regime: Regime) -> None:
        record = audit_record(trail, regime)
        if self._tracer is not None and trail.span is not None:
            self._tracer.end(trail.span, msgspec.to_builtins(record))
        if not trail.counts:
            return
        line = jsontext.encode(record)
        self._audit.write(line)
        self._recent.append(line)
        self._counts.recorded += 1
        self._count(trail, regime)

    def report(self, after: int) -> Report:
        """With the records that followed the `after`th, as far as they are still held."""
        counts = self._counts
        counts.forget_before(int(time.time() // 60) - 60)
        report = Report(open_streams=len(self._streams), recorded=counts.recorded)
        report.add_counts(counts)
        report.counters.update(self._counters)
        report.records = list(islice(reversed(self._recent), counts.recorded - after))[::-1]
        return report

    def _count(self, trail: Trail, regime: Regime) -> None:
        counters, refusal, path = self._counters, trail.refusal, trail.path
        domain = trail.domain or "unknown"
        dimension = trail.claims.dimension or ""
        if dimension not in regime.policy.dimensions:
            dimension = "unknown"
        counters["calls", "deny" if refusal else "allow", domain, dimension, path] += 1
        if refusal is not None:
            code = refusal.code.value
            counters["denials", code, domain, dimension, path] += 1
            minute, by_minute = int(time.time() // 60), self._counts.denials_by_minute
            if (minute, code) not in by_minute:
                self._counts.forget_before(minute - 60)
            by_minute[minute, code] += 1
            if refusal.code is Code.MASKING_FAILED:
                counters["masking_failures", domain] += 1
        if trail.identity is not None and trail.identity.credential is None:
            counters["uncredentialed_calls",] += 1
        for hidden in trail.hidden:
            counters["fields_masked", domain] += sum(hidden.masked.values())
            counters["fields_removed", domain] += sum(hidden.removed.values())
            counters["rows_dropped", domain] += hidden.rows
        own = max(0.0, time.perf_counter() - trail.started - trail.waited)
        self._observe(("gateway_seconds", path), own)
        if trail.agent_seconds is not None:
            self._observe(("agent_seconds", domain), trail.agent_seconds)

    def _observe(self, series: Series, seconds: float) -> None:
        values = self._counts.histograms.get(series)
        if values is None:
            values = self._counts.histograms[series] = [0.0] * (len(BUCKETS) + 2)
        values[bisect_left(BUCKETS, seconds)] += 1
        values[-1] += seconds
