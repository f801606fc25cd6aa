"""What travels down the pipeline: a verified visit, then its passage to one replica."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from colonygate.gateway.regime import Regime
from colonygate.gateway.trail import Trail
from colonygate.identity.claims import Claims, Identity
from colonygate.policy.decision import Allowed
from colonygate.protocol.replies import Sighting
from colonygate.roster.replica import Replica


class Title(msgspec.Struct, frozen=True, omit_defaults=True):
    """The stored record of who owns a task or a context.

    `replica` is the URL that it stays with, and `sole` says that the agent had no other.
    `later` holds the operation and data domain of each follow-up that differed from the first.
    """

    dimension: str | None
    subject: str | None
    operation: str | None
    data_domain: str | None
    replica: str
    sole: bool = False
    context: str | None = None
    state: str | None = None
    timestamp: str | None = None
    later: tuple[tuple[str | None, str | None], ...] = ()

    @property
    def uses(self) -> tuple[tuple[str | None, str | None], ...]:
        return (self.operation, self.data_domain), *self.later

    def held_by(self, identity: Identity) -> bool:
        claims = identity.claims
        return self.subject == claims.subject and self.dimension == claims.dimension


def new_title(
    claims: Claims, data_domain: str | None, replica: str, sole: bool, task: Sighting | None
) -> Title:
    """Without `task`, the title to a context."""
    context, state, timestamp = task[1:] if task else (None, None, None)
    owner = claims.dimension, claims.subject
    return Title(*owner, claims.operation, data_domain, replica, sole, context, state, timestamp)


@dataclass(slots=True)
class Visit:
    """A request whose credential has been verified. `base` is the gateway's public URL."""

    identity: Identity
    regime: Regime
    trail: Trail
    headers: Mapping[str, str]
    base: str


@dataclass(slots=True)
class Passage:
    """An allowed call on its way to one replica.

    `titles` holds, by store key, every task and context that the call has named or been shown.
    `relay` is the id of a push relay that the call opened and that its reply has yet to settle.
    """

    visit: Visit
    allowed: Allowed
    replica: Replica
    titles: dict[str, Title]
    sole: bool
    relay: str | None = None
    opened: float = 0.0
