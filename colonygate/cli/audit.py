"""`colonygate audit`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Annotated, Any

import typer

_COLUMNS = ("time", "trace", "subject", "dimension", "target", "operation", "path")


class Key(StrEnum):
    TRACE = "trace"
    SUBJECT = "subject"
    CODE = "code"


def audit(
    files: Annotated[
        list[typer.FileBinaryRead], typer.Argument(metavar="FILE...", help="Logs, or - for stdin.")
    ],
    trace: Annotated[str | None, typer.Option(help="Only this trace.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this subject.")] = None,
    code: Annotated[str | None, typer.Option(help="Only this code, or ALLOW.")] = None,
    by: Annotated[Key | None, typer.Option(help="Count the calls for each value.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Filter and sum an audit log."""
    wanted = {Key.TRACE: trace, Key.SUBJECT: subject, Key.CODE: code and code.upper()}
    records = (
        record
        for file in files
        for record in _records(file)
        if all(value in (None, _value(record, key)) for key, value in wanted.items())
    )
    if by is None:
        for record in records:
            typer.echo(json.dumps(record) if as_json else _line(record))
        return
    # A stream is on record twice: when it opens, and when it ends.
    counts = Counter(_value(record, by) for record in records if not record.get("open"))
    if as_json:
        typer.echo(json.dumps(dict(counts.most_common())))
        return
    for value, count in counts.most_common():
        typer.echo(f"{count:>8}  {_shown(value)}")


def _records(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    skipped = 0
    for line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if type(record) is dict and "verdict" in record:
            yield record
        elif line.strip():
            skipped += 1
    if skipped:
        typer.echo(f"lines skipped as no audit records: {skipped}", err=True)


def _value(record: dict[str, Any], key: Key) -> str:
    return str(record.get(key, "ALLOW" if key is Key.CODE else "-"))


def _line(record: dict[str, Any]) -> str:
    words = [_shown(record.get(name, "-")) for name in _COLUMNS]
    words.append(_shown(_value(record, Key.CODE)))
    if not record.get("verified"):
        words.append("(unverified)")
    if record.get("open"):
        words.append("(stream opened)")
    if "reason" in record:
        words.append(json.dumps(record["reason"]))
    return "  ".join(words)


def _shown(value: Any) -> str:
    """A caller's text cannot pass for another column, or move the terminal's cursor."""
    text = str(value)
    return text if text.isprintable() and " " not in text else json.dumps(text)
