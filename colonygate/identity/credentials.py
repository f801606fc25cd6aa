"""What the gateway holds about each caller, with every key already loaded."""

from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


@dataclass(frozen=True, slots=True)
class Issuer:
    """Whose JWTs count, and which of their claims give the department and the roles."""

    issuer: str
    jwks_url: str
    audience: str
    algorithms: tuple[str, ...]
    dept_claim: str | None = None
    roles_claim: str | None = None


@dataclass(frozen=True, slots=True)
class Credential:
    """One entry of `callers`. `api_key_hashes` are SHA-256 in lower-case hex."""

    name: str
    may_claim: frozenset[str]
    hmac_secrets: tuple[bytes, ...] = field(default=(), repr=False)
    public_keys: tuple[Ed25519PublicKey, ...] = ()
    api_key_hashes: tuple[str, ...] = ()
    issuer: Issuer | None = None
