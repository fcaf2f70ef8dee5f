"""Notes and progress bars on standard error. The bars appear only on a terminal or in a notebook."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def print_note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


class Bar:
    """Safe to use from several threads."""

    def __init__(self, display: "Progress | None", label: str, total: float | None) -> None:
        self._display = display
        if display:
            self._task = display.add_task(label, total=total)

    def advance(self, amount: float = 1) -> None:
        if self._display:
            self._display.advance(self._task, amount)

    def update(self, *, done: float | None = None, total: float | None = None, label: str | None = None) -> None:
        if self._display:
            self._display.update(self._task, completed=done, total=total, description=label)


@contextmanager
def progress_bar(label: str, total: float | None = None, *, show: bool = True) -> Iterator[Bar]:
    """`label` is shown as plain text."""
    if not show or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield Bar(None, label, total)
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as display:
        yield Bar(display, label, total)
