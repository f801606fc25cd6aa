"""`colonygate demo`."""

import asyncio
from typing import Annotated

import typer


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Keep running, with the console and some traffic.")
    ] = False,
) -> None:
    """Start real agents behind a gateway, and show what each caller sees or why it is refused."""
    # The SDK's server is slow to import, and no other command needs it.
    from colonygate.demo.show import show

    asyncio.run(show(serve))
