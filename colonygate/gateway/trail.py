"""What is known of one call so far. The receipt, the audit log and the metrics are made of it."""

import logging
import random
import traceback
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, Any

from colonygate.identity.claims import Claims, Identity
from colonygate.masking.hidden import Hidden
from colonygate.policy.decision import Allowed
from colonygate.protocol.receipt import Code, Receipt, Refusal

if TYPE_CHECKING:
    from opentelemetry.trace import Span

log = logging.getLogger("colonygate")
NO_CLAIMS = Claims()


@dataclass(slots=True)
class Trail:
    """`path` is the way of consuming an agent. `waited` is the time spent on agent and caller."""

    path: str = "unknown"
    method: str | None = None
    claims: Claims = NO_CLAIMS
    trace: str = ""
    request_id: str | None = None
    identity: Identity | None = None
    target: str | None = None
    domain: str | None = None
    allowed: Allowed | None = None
    refusal: Refusal | None = None
    routing: dict[str, Any] | None = None
    hidden: list[Hidden] = field(default_factory=list)
    started: float = field(default_factory=perf_counter)
    waited: float = 0.0
    agent_seconds: float | None = None
    span: "Span | None" = None
    # False where other records tell of this request: a group's members, a later delivery.
    counts: bool = True

    def refused(self, refusal: Refusal) -> None:
        """Keeps a copy: one that was raised holds its frames, and every buffer in them."""
        code, reason = refusal.code, refusal.reason
        self.refusal = Refusal(code, reason, detail=refusal.detail, rules=refusal.rules)

    def receipt(self, refusal: Refusal) -> Receipt:
        self.refused(refusal)
        # To name the domain to an unknown caller would tell which namespaces exist.
        domain = self.domain if self.identity else None
        return Receipt(
            refusal.code, refusal.reason, self.request_id, self.trace, self.claims.subject, domain
        )


def new_trace() -> str:
    return f"{random.getrandbits(128):032x}"


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    detail = log_fault("a call failed", error)
    return Refusal(Code.INTERNAL_ERROR, "the gateway failed, and passed nothing on", detail=detail)


def log_fault(what: str, error: BaseException) -> str:
    """Logs the error's type and place. Its text is left out, since it may quote a value."""
    name = type(error).__name__
    log.error("%s: %s\n%s", what, name, "".join(traceback.format_tb(error.__traceback__)).rstrip())
    return name
