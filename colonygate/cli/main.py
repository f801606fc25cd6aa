"""The `colonygate` command. Each command imports what is slow only when it runs."""

from typing import Annotated

import typer

from colonygate.cli.call import call
from colonygate.cli.check import check
from colonygate.cli.demo import demo
from colonygate.cli.init import init
from colonygate.cli.keygen import keygen

# A traceback that showed local variables would print secrets.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"colonygate {version('colonygate')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """An authorization gateway for A2A traffic: verified callers, one gate, masked replies."""


app.command()(demo)
app.command()(init)
app.command()(keygen)
app.command()(check)
app.command()(call)
