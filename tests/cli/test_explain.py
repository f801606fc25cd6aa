from tests.cli.commands import run, run_json
from tests.config.folders import FINANCE, SAMPLE

CALL = ("explain", SAMPLE, "--domain", "decision", "--subject", "u-1001", "--operation", "query")


def test_an_allowed_call_shows_what_is_hidden():
    given = '{"bank": {"account_no": "12345678"}, "employee": {"salary": 1}, "rate": 0.5}'
    status, answer = run_json(*CALL, "--to", "finance.ledger", "--given", given)
    assert (status, answer["verdict"], answer["scope"]) == (0, "ALLOW", "ALL")
    assert answer["hidden"]["fields"] == [
        {"field": "finance.bank.account_no", "sees": "last 4", "rule": f"{FINANCE}:25"},
        {"field": "finance.employee.salary", "sees": "removed", "rule": f"{FINANCE}:28"},
    ]
    assert answer["preview"]["sees"] == {
        "bank": {"account_no": "****5678"},
        "employee": {},
        "rate": 0.5,
    }
    assert '"****5678"' in run(*CALL, "--to", "finance.ledger", "--given", given).stdout


def test_a_refused_call_shows_the_true_reason_and_its_line():
    result = run(*CALL, "--to", "finance.reimburse")
    (failed,) = [line for line in result.stdout.splitlines() if "failed" in line]
    assert result.exit_code == 1
    assert failed.endswith(f"its callableBy lacks rt:decision  {FINANCE}:20")


def test_bad_options_are_usage_errors():
    for options in (("--given", "{"), ("--credential", "nobody"), ("--caller", "a\nb")):
        assert run(*CALL, "--to", "finance.ledger", *options).exit_code == 2
