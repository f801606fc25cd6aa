from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from colonygate.protocol.pages import Page, nanoseconds, page_token, read_page
from colonygate.protocol.refusals import Frame, Malformed
from colonygate.protocol.requests import read_call


def page(query):
    return read_page(read_call("GET", "/tasks", query, b"", 64, Frame()))


def test_defaults_and_every_option():
    assert page("") == page("pageToken=&status=0") == Page(50, None, None, None, None, False)
    query = "pageSize=5.0&status=3&historyLength=0&includeArtifacts=True"
    query += "&statusTimestampAfter=1970-01-01T00:00:01.000000002Z"
    assert page(query) == Page(5, None, "COMPLETED", 10**9 + 2, 0, True)


@pytest.mark.parametrize(
    "query",
    [
        *("pageSize=0", "pageSize=101", "pageSize=1.5", "historyLength=-1", "status=9"),
        *("includeArtifacts=1", "pageToken=%C3%A9", "pageToken=WzFd", "statusTimestampAfter=1"),
        *("pagesize=1", "pageSize=1&pageSize=2"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(query):
    with pytest.raises(Malformed):
        page(query)


@given(st.tuples(st.integers(0, 2**63 - 1), st.text(), st.text()))
def test_a_token_gives_its_position_back(position):
    assert page("pageToken=" + page_token(position)).after == position


@given(st.datetimes(), st.integers(-1439, 1439))
def test_times_agree_with_datetime(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    since = moment - datetime(1970, 1, 1, tzinfo=UTC)
    assert nanoseconds(moment.isoformat()) == since // timedelta(microseconds=1) * 1000


@pytest.mark.parametrize(
    "text",
    [
        *("2030-02-29T00:00:00Z", "2030-01-00T00:00:00Z", "2030-13-01T00:00:00Z"),
        *("2030-01-01T24:00:00Z", "2030-01-01T00:60:00Z", "2030-01-01T00:00:61Z"),
        *("2030-01-01T00:00:00+24:00", "2030-01-01T00:00:00+00:60", "２０３０-01-01T00:00:00Z"),
    ],
)
def test_a_time_that_does_not_exist_is_not_read_as_another(text):
    assert nanoseconds(text) is None
