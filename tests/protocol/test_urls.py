import pytest
import yarl
from hypothesis import given, settings
from hypothesis import strategies as st

from colonygate.protocol.urls import MAX_LENGTH, lies_under, parse_url

PREFIX = "https://a.example/hooks/"


@pytest.mark.parametrize("url", ["HTTPS://A.Example:443/hooks", PREFIX + "x/y?to=/../z"])
def test_a_url_under_the_prefix(url):
    assert lies_under(url, PREFIX)


@pytest.mark.parametrize(
    "url",
    [
        *("http://a.example/hooks/", "https://a.example:444/hooks/", "https://a.example:*/hooks/"),
        *("https://a.example.b.example/hooks/", "https://a.example@b.example/hooks/"),
        *("https://a.example/hooks2", "https://a.example/Hooks/", "https://a.example?/hooks/"),
        *(PREFIX + tail for tail in ("..", "%2e%2E/x", "..;a/x", "%252e", "a%2fb", "a\\b", "a#b")),
        *(PREFIX + tail for tail in ("a b", "a\n", "é", "a" * MAX_LENGTH)),
    ],
)
def test_a_url_that_only_looks_so(url):
    assert not lies_under(url, PREFIX)


def test_ports():
    assert lies_under("http://a.example:8080/x", "http://a.example:*")
    assert parse_url("http://a.example:0") is parse_url("http://a.example:65536") is None


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"/.;?#@\\a", "..", "%2e", "%2f", "/hooks", ":443"]), max_size=6))
def test_what_is_admitted_stays_under_the_prefix_for_the_http_client(pieces):
    for start in ("https://a.example", PREFIX):
        if lies_under(text := start + "".join(pieces), PREFIX):
            url = yarl.URL(text)
            assert (url.host, url.port, url.parts[1]) == ("a.example", 443, "hooks")
