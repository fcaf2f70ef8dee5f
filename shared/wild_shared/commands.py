"""What the three commands share: how they are built, and how they end when something goes wrong."""

import os
import sys
from typing import TYPE_CHECKING

from wild_shared.errors import WildError

if TYPE_CHECKING:
    import typer


def new_app(description: str) -> "typer.Typer":
    """A command group with plain help, which starts several times faster than the styled kind."""
    import typer  # here, because worker processes need only `explain`

    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def run(app: "typer.Typer") -> None:
    """Run a command; a failure that the user can mend is one line on standard error and exit status 1."""
    # Nothing here multiplies large matrices, and NumPy's idle threads would spin while the command starts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except (WildError, OSError) as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        sys.exit(1)


def explain(error: Exception) -> str:
    """One line for a person."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}; check the path, its permissions and the free space"
    return " ".join(str(error).splitlines())
