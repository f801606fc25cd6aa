"""`colonygate schema`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from colonygate.cli import terminal


def schema(
    directory: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A configuration whose names editors should offer."),
    ] = None,
    file: Annotated[
        Literal["gateway", "roster", "domain", "subjects", "tests"] | None,
        typer.Option(help="One kind of file. Without it, the schema fits any of them."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print it on one line.")] = False,
) -> None:
    """Print JSON Schema for editors."""
    from colonygate.config import schema as schemas

    snapshot = terminal.snapshot_of(directory, as_json) if directory else None
    typer.echo(json.dumps(schemas.schema(file, snapshot), indent=None if as_json else 2))
