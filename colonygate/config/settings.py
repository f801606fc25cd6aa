"""The shape of gateway.yaml and roster.yaml."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, IPvAnyNetwork
from pydantic.alias_generators import to_camel

MIB = 1024 * 1024


class Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Quota(Section):
    calls_per_minute: int | None = None
    open_streams: int | None = None


class Limits(Section):
    request_bytes: int = 16 * MIB
    reply_bytes: int = 16 * MIB
    event_bytes: int = 16 * MIB
    nesting: int = 64
    upload_seconds: float = 60
    connect_seconds: float = 5
    reply_seconds: float = 300
    silence_seconds: float = 300
    drain_seconds: float = 25
    per_caller: Quota = Quota()
    per_subject: Quota = Quota()


class Retention(Section):
    task_seconds: float = 30 * 86400
    envelope_seconds: float = 86400
    delivery_seconds: float = 86400


class Admin(Section):
    listen: str = "127.0.0.1:9090"
    token: str | None = Field(default=None, repr=False)
    hosts: tuple[str, ...] = ()


class ListenerTls(Section):
    cert: str
    key: str


class AgentTls(Section):
    ca: str | None = None
    cert: str | None = None
    key: str | None = None


class Jwt(Section):
    issuer: str
    jwks_url: str
    audience: str
    algorithms: tuple[str, ...]
    dept_claim: str | None = None
    roles_claim: str | None = None


class MayRegister(Section):
    namespaces: tuple[str, ...]
    addresses: tuple[str, ...]


class Caller(Section):
    hmac_secret: tuple[str, ...] = Field(default=(), repr=False)
    public_key: tuple[str, ...] = ()
    api_key_sha256: tuple[str, ...] = ()
    jwt: Jwt | None = None
    may_claim: tuple[str, ...] = ()
    webhooks: tuple[str, ...] = ()
    region: str | None = None
    may_register: MayRegister | None = None


class Settings(Section):
    listen: str = "127.0.0.1:8080"
    public_url: str = ""
    admin: Admin = Admin()
    mode: Literal["strict", "loose"] = "strict"
    trusted_peers: tuple[IPvAnyNetwork, ...] = Field(("127.0.0.0/8", "::1"), validate_default=True)
    store: str = Field("sqlite:///state.db", repr=False)
    audit: str = "stdout"
    node_domains: tuple[str, ...] | None = None
    runtime_domains: tuple[str, ...] = ("assistant", "decision", "maintain")
    callers: dict[str, Caller] = {}
    forward_headers: tuple[str, ...] = ()
    public_card: bool = False
    signing_key: str | None = None
    tls: ListenerTls | None = None
    agent_tls: AgentTls | None = None
    keep_alive_seconds: float = 15
    probe_seconds: float = 10
    limits: Limits = Limits()
    retention: Retention = Retention()


class Geography(BaseModel):
    """Spelled as the card extension spells it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    jurisdiction: str | None = None
    data_center: str | None = None
    geographic_location: str | None = None
    data_residency_regions: tuple[str, ...] = ()
    cross_border_restrictions: tuple[str, ...] = ()
    compliance: tuple[str, ...] = ()


class AgentAuth(Section):
    bearer: str | None = Field(default=None, repr=False)
    signature: bool = False


class RosterEntry(Section):
    id: str
    url: str
    rest_url: str | None = None
    card_url: str | None = None
    tenant: str | None = None
    auth: AgentAuth = AgentAuth()
    public_card: bool | None = None
    geography: Geography | None = None


class RosterFile(Section):
    agents: tuple[RosterEntry, ...] = ()
    groups: dict[str, tuple[str, ...]] = {}
