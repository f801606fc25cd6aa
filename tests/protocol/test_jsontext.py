import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from colonygate.protocol import jsontext

STRINGS = st.text('[]{}":\\a', max_size=5)
VALUES = st.recursive(
    STRINGS, lambda inner: st.lists(inner) | st.dictionaries(STRINGS, inner), max_leaves=8
)


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(st.lists(VALUES, max_size=3), st.sampled_from([0, 5000]))
def test_depth_is_exact_whatever_the_strings_hold(value, padding):
    raw = json.dumps(value).encode() + b" " * padding
    assert jsontext.decode_unambiguous(raw, depth(value)) == value
    with pytest.raises(jsontext.TooDeep):
        jsontext.decode(raw, depth(value) - 1)


@given(STRINGS, VALUES, VALUES)
def test_a_repeated_key_is_refused_whatever_the_values(key, first, second):
    key, first, second = map(json.dumps, (key, first, second))
    with pytest.raises(jsontext.Ambiguous):
        jsontext.decode_unambiguous(f"[{{{key}: {first}, {key}: {second}}}]".encode(), 64)


@pytest.mark.parametrize(
    "raw", [rb'{"a":1,"\u0061":2}', rb'{"a":1,"a":"\u003a"}', rb'{"a":1,"a":"\u003A"}', b"1e999"]
)
def test_what_parsers_read_differently_is_refused(raw):
    with pytest.raises(jsontext.Ambiguous):
        jsontext.decode_unambiguous(raw, 64)


@pytest.mark.parametrize(
    "raw", [b"", b"{}{}", b"NaN", b"[1,]", b'"\xff"', rb'"\ud800"', "{}".encode("utf-16")]
)
def test_what_is_not_one_utf8_value_is_refused(raw):
    with pytest.raises(jsontext.NotJson, match=r"^not valid UTF-8 JSON$"):
        jsontext.decode(raw, 64)


def test_numbers_keep_their_digits():
    raw = b"[0.10,1234567890.12345678901234567890,123456789012345678901234567890]"
    assert jsontext.encode(jsontext.decode(raw, 1)) == raw
