from tests.examples.running import run, shown_in_readme


def test_each_caller_sees_its_own_view_and_only_an_approver_approves():
    out = run("middleware")
    assert out == shown_in_readme("middleware")
    assert "6222" not in out
    assert out.count('"approved"') == 2
