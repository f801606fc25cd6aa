"""The check alone: nothing here opens a connection."""

import pytest

from colonygate.config.load import load
from colonygate.protocol.receipt import Code, Refusal
from colonygate.roster.lease import permit, read_registration
from tests.rig.colony import SAMPLE

SETTINGS = b"""
callers:
  deployer:
    hmacSecret: dddddddddddddddddddddddddddddddd
    mayRegister:
      namespaces: [finance]
      addresses: [192.0.2.0/25, "2001:db8::/64", "https://agents.example:*/finance/"]
"""
INSIDE = "http://192.0.2.1/"


@pytest.fixture(scope="module")
def register():
    sources = {**load(SAMPLE, secrets=False).sources, "gateway.yaml": SETTINGS}
    snapshot = load(SAMPLE, sources=sources)

    def attempt(credential="deployer", **members):
        registration = read_registration({"id": "finance.new", "url": INSIDE} | members)
        try:
            permit(registration, credential, snapshot, frozenset({"finance.ledger"}))
        except Refusal as refusal:
            return refusal.code
        return None

    return attempt


@pytest.mark.parametrize(
    "url",
    ["http://192.0.2.127:81/a", "https://[2001:DB8::1]/", "https://agents.example:8/finance/a"],
)
def test_an_address_within_the_rights(register, url):
    assert register(url=url, restUrl=url, cardUrl=url) is None


@pytest.mark.parametrize(
    "host",
    [
        *("192.0.2.128", "[2001:db8:0:1::1]", "192.0.2.1.example", "192.0.2.1@other.example"),
        *("192.0.2.010", "192.0.513", "3221225985", "0xc0.0.2.1", "[::ffff:192.0.2.1]"),
        *("192.0.2.1:*", "[2001:db8::1%25a]", "agents.example", "agents.example/finance/.."),
    ],
)
def test_a_network_admits_only_its_own_addresses_plainly_written(register, host):
    for member in ("url", "restUrl", "cardUrl"):
        assert register(**{member: f"https://{host}/"}) is Code.DOMAIN_FORBIDDEN


def test_an_id_outside_the_rights(register):
    assert register() is None
    for given in ({"id": "people.new"}, {"id": "finance.ledger"}, {"credential": "other"}):
        assert register(**given) is Code.DOMAIN_FORBIDDEN


@pytest.mark.parametrize(
    "members", [{"id": "finance"}, {"ttlSeconds": 0}, {"ttlSeconds": 3601}, {"geography": {}}]
)
def test_a_malformed_registration(register, members):
    with pytest.raises(Refusal) as raised:
        register(**members)
    assert raised.value.code is Code.BAD_REQUEST
