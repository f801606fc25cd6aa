"""One configuration, made ready to serve. A call keeps the one that it began under."""

import ssl
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from colonygate.config.load import Snapshot
from colonygate.config.settings import Caller, Settings
from colonygate.identity.authenticator import Authenticator
from colonygate.identity.claims import Identity
from colonygate.identity.tokens import KeySets

_ALWAYS_FORWARDED = (
    *("a2a-version", "a2a-extensions", "x-a2a-extensions"),
    *("traceparent", "tracestate"),
)
_NO_CALLER = Caller()


class Regime:
    def __init__(
        self, snapshot: Snapshot, key_sets: KeySets, spend: Callable[[str, float], Awaitable[bool]]
    ) -> None:
        self.snapshot = snapshot
        self.policy = snapshot.policy
        self.settings = settings = snapshot.settings
        self.limits = settings.limits
        self.authenticator = Authenticator(
            snapshot.credentials,
            loose=settings.mode == "loose",
            trusted_peers=settings.trusted_peers,
            key_sets=key_sets,
            spend=spend,
        )
        self.agent_tls = agent_tls(settings)
        self.forwarded = frozenset((*_ALWAYS_FORWARDED, *settings.forward_headers))
        self.public_path = urlsplit(settings.public_url).path
        self.listed = frozenset(entry.id for entry in snapshot.roster.agents)
        quotas = (settings.limits.per_caller, settings.limits.per_subject)
        self.counts_calls = any(quota.calls_per_minute is not None for quota in quotas)
        self.takes_registrations = any(caller.may_register for caller in settings.callers.values())

    def caller(self, identity: Identity) -> Caller:
        """A call that loose mode took at its word has no webhooks, region or right to register."""
        return self.settings.callers.get(identity.credential or "", _NO_CALLER)


def agent_tls(settings: Settings) -> ssl.SSLContext | None:
    """Raises OSError if a file cannot be used."""
    tls = settings.agent_tls
    if tls is None:
        return None
    context = ssl.create_default_context(cafile=tls.ca)
    if tls.cert:
        context.load_cert_chain(tls.cert, tls.key, password="")
    return context
