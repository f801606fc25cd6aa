from tests.examples.running import run, shown_in_readme


def test_200_interleaved_callers_are_each_seen_as_themselves_on_both_hops():
    lines = run("delegation", "--callers", "200").splitlines(keepends=True)
    expected = [
        f'u-{n} got {{"account": "************2222", "id": "u-{n}"}}\n'
        f"  reimburse saw u-{n} rt:assistant trace-{n}\n"
        f"  records saw   u-{n} pd:finance trace-{n}\n"
        for n in range(1, 201)
    ]
    assert lines[:600] == "".join(expected).splitlines(keepends=True)
    assert "".join(lines[:6] + lines[600:]) == shown_in_readme("delegation")
    assert [line.split(":")[0].strip() for line in lines[601::2]] == [
        "DOMAIN_FORBIDDEN",
        "CREDENTIAL_INVALID",
    ]
