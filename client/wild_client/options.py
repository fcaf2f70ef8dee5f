"""The options that say which coordinator a command talks to."""

from typing import Annotated

import typer

DEFAULT_SERVER = "http://127.0.0.1:8470"

Server = Annotated[
    str | None, typer.Option(metavar="URL", envvar="WILD_SERVER", help=f"Or WILD_SERVER. [default: {DEFAULT_SERVER}]")
]
Token = Annotated[str | None, typer.Option("--token", metavar="TOKEN", envvar="WILD_TOKEN", help="Or WILD_TOKEN.")]
