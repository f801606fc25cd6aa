from tests.cli.commands import run, run_json
from tests.config.folders import GATEWAY, SAMPLE, sample


def test_the_tables_say_who_may_do_and_see_what():
    lines = [" ".join(line.split()) for line in run("matrix", SAMPLE).stdout.splitlines()]
    assert "finance.reimburse pd:finance anyone finance DEPT query, write" in lines
    assert "finance.ledger rt:maintain anyone (none) SELF deploy, restart" in lines
    assert "people.records rt:decision role:hr-partner hr AGGREGATE_ONLY query" in lines
    assert "hr.phone last 4 removed last 4" in lines
    assert not [line for line in lines if line.startswith("finance.reimburse rt:decision")]


def test_agents_that_may_register_are_included(tmp_path):
    right = "    mayRegister: {namespaces: [people], addresses: [10.0.0.0/8]}"
    _, table = run_json("matrix", sample(tmp_path, (GATEWAY, "", right)))
    agents = {row["agent"] for row in table["access"]}
    assert agents == {"finance.ledger", "finance.reimburse", "people.records", "people.*"}
