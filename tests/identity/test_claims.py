import pytest

from colonygate.identity.claims import Claims, read_claims, read_headers
from colonygate.protocol.receipt import Code, Refusal
from tests.identity.calls import CLAIMED


def test_the_six_headers_make_the_claims_and_back():
    claims = read_claims(CLAIMED)
    assert claims == Claims("decision", "finance", "u-1001", "query", "finance", "t-1")
    assert claims.headers() == CLAIMED


@pytest.mark.parametrize(
    ("domain", "caller", "dimension"),
    [("decision", "finance", "pd:finance"), ("decision", "", "rt:decision"), ("", "", None)],
)
def test_the_professional_domain_is_the_dimension_if_given(domain, caller, dimension):
    assert read_claims({"x-ooder-domain": domain, "x-ooder-caller": caller}).dimension == dimension


def test_names_have_no_case_values_are_utf8_and_blank_is_absent():
    raw = [(b"X-Ooder-Subject", " 张三\t".encode()), (b"x-ooder-domain", b"  ")]
    assert read_claims(read_headers(raw)) == Claims(subject="张三")


def test_other_repeated_headers_are_joined():
    assert read_headers([(b"accept", b"a"), (b"Accept", b"b")]) == {"accept": "a, b"}


@pytest.mark.parametrize("first", [b"u-1", b"u-2", b""])
def test_a_repeated_ooder_header_is_refused(first):
    with pytest.raises(Refusal, match="BAD_REQUEST: the header x-ooder-subject is repeated"):
        read_headers([(b"x-ooder-subject", first), (b"X-OODER-SUBJECT", b"u-2")])


@pytest.mark.parametrize("value", [b"x" * 257, b"a\x1bb", b"a\tb", b"\xff", "a\u202eb".encode()])
def test_a_claim_that_is_long_or_not_text_is_refused(value):
    with pytest.raises(Refusal, match="x-ooder-trace must be") as raised:
        read_claims(read_headers([(b"x-ooder-trace", value)]))
    assert raised.value.code is Code.BAD_REQUEST


def test_a_claim_at_the_limit_is_taken():
    assert read_claims({"x-ooder-subject": "x" * 256}).subject == "x" * 256
