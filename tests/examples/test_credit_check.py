import ast
import re
import runpy
from itertools import product

import pytest

from tests.examples.running import EXAMPLES, run

FOLDER = EXAMPLES / "credit-check"


@pytest.fixture(scope="module")
def tour():
    return dict(check.split("\n", 1) for check in run("credit-check").strip().split("\n\n"))


def test_the_reports(tour):
    assert {name: re.search("=> (.*)", text)[1] for name, text in tour.items()} == {
        "mortgage for A-1": "approve, confidence 1.00",
        "rental for A-2": "decline, confidence 1.00",
        "hire for A-2": "review, confidence 1.00",
        "mortgage for A-3": "approve, confidence 0.83",
        "mortgage for A-3, killing employment": "review, confidence 0.67",
    }


def test_a_killed_agent_is_a_gap_and_a_late_one_is_not(tour):
    assert "gap in the data: employment" in tour["mortgage for A-3, killing employment"]
    assert "timed_out" in tour["mortgage for A-3"]
    assert "gap" not in tour["mortgage for A-3"]


def test_a_skipped_source_is_not_mentioned(tour):
    assert "international" not in tour["rental for A-2"]
    assert "credit" not in tour["hire for A-2"]


def test_both_bureaus_are_tried_and_their_answers_are_masked(tour):
    text = "".join(tour.values())
    assert set(re.findall(r"completed +sources\.credit-(\w+)", text)) == {"fast", "slow"}
    assert "account ************1111" in text
    assert "salary" not in text


def test_a_time_out_lowers_confidence_and_never_changes_the_decision(monkeypatch):
    monkeypatch.setenv("URL", "http://127.0.0.1/")
    monkeypatch.setenv("GATEWAY_KEY", "unread")
    synthesize = runpy.run_path(str(FOLDER / "synthesis.py"))["synthesize"]
    for score, months in product((599, 600, 700), (11, 12)):
        known = {
            "credit": {"status": "completed", "record": {"score": score}},
            "employment": {"status": "completed", "record": {"months": months}},
        }
        without = synthesize(known | {"international": {"status": "skipped"}})
        late = synthesize(known | {"international": {"status": "timed_out"}})
        assert late["decision"] == without["decision"]
        assert late["confidence"] < without["confidence"]
    nothing = synthesize({"credit": {"status": "timed_out"}})
    assert (nothing["decision"], nothing["confidence"]) == ("review", 0)


def test_the_agents_share_no_code_but_the_kit():
    programs = {path.stem for path in FOLDER.glob("*.py")} | {"stage"}
    for path in set(FOLDER.glob("*.py")) - {FOLDER / "run.py"}:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", node.names[0].name)
                assert module not in programs
                assert module == "colonygate.client" or not module.startswith("colonygate")
