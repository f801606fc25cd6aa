import re

from tests.examples.running import run, shown_in_readme


def test_scores_refusals_and_an_outage():
    out = run("cross-border")
    steps = re.split(r"^\{.*\n", out, flags=re.M)[1:]
    scores = [dict(re.findall(r"privacy\.(\w+) scores (\S+)", step)) for step in steps]
    assert scores[:5] == [
        {"eu": "0.79", "uk": "0.79"},
        {"eu": "0.65", "uk": "1.0"},
        {"us": "0.79"},
        {},
        {},
    ]
    for refused in steps[3:5]:
        assert re.findall(r"privacy\.(\w+) is out: \S", refused) == ["eu", "uk", "us"]
    assert re.findall("=> (.*)", out) == [
        "privacy.eu processed it in EU-WEST",
        "privacy.uk processed it in UK",
        "privacy.us processed it in US",
        "denied: RESIDENCY_DENIED",
        "denied: RESIDENCY_DENIED",
        "failed: UPSTREAM_UNAVAILABLE",
    ]
    assert out == shown_in_readme("cross-border")
