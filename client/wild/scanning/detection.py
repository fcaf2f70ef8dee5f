"""`wild detect`: have a child process scan local files, and go on when one of them crashes it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wild.arguments import Paths, as_paths
from wild.outcomes import Outcome, Summary
from wild.processes import hired
from wild.progress import Bar, print_note, progress_bar
from wild.results.problems import update_problems
from wild.scanning.request import Request
from wild_shared.errors import DeviceError

if TYPE_CHECKING:
    from wild_shared.model import Model

MOST_CRASHES = 8
"""Units of one file that may crash the decoder before the whole file is given up."""
_CRASHED = "reading it crashes the decoder; copy it from the camera again, or convert it to H.264"


def detect(
    paths: Paths,
    model: "Model | str | Path | None",
    output: str | Path | None,
    *,
    deployments: str | Path | None = None,
    devices: Sequence[str] = (),
    scheduler: str | None = None,
    heatmap: bool = False,
    overlay: bool = False,
    dry_run: bool = False,
    progress: bool = True,
    on_outcome: Callable[[Outcome], None] | None = None,
    on_note: Callable[[str], None] = print_note,
    **analysis: Any,
) -> Summary:
    """Scan videos, pictures or folders, and write each file's results to a folder below `output`.

    `analysis` takes the fields of `wild.Analysis`; it and `model` serve where the `deployments` table gives none.
    A file that cannot be read is reported in the summary and does not stop the others. A scan that is already in
    `output` is not repeated. A `dry_run` writes nothing, needs no `output`, and fills in `Summary.estimate`.
    With the address of a Dask `scheduler`, its workers scan, and `on_note` hears of those that are missing or unfit.
    """
    request = Request(
        as_paths(paths),
        Path(model) if isinstance(model, str | Path) else model.to_bytes() if model else None,
        None if output is None else Path(output),
        analysis,
        deployments,
        tuple(devices),
        scheduler,
        heatmap or overlay,
        overlay,
        dry_run,
    )
    with progress_bar("Estimating" if dry_run else "Scanning", show=progress) as bar:
        batch = _Supervisor(request, bar, on_outcome, on_note)
        try:
            batch.finish()
        finally:
            if request.output and not dry_run:
                update_problems(request.output, {name: outcome.error for name, outcome in batch.outcomes.items()})
    return Summary([batch.outcomes[name] for name in batch.sources], batch.skipped)


class _Supervisor:
    def __init__(
        self, request: Request, bar: Bar, on_outcome: Callable[[Outcome], None] | None, on_note: Callable[[str], None]
    ) -> None:
        self._request, self._bar, self._on_outcome, self._on_note = request, bar, on_outcome, on_note
        self.sources: dict[str, Path] = {}
        self.skipped: list[Path] = []
        self.outcomes: dict[str, Outcome] = {}

    def finish(self) -> None:
        suspects = self._run(self._request)
        while suspects:
            for name in suspects:
                self._isolate(name)
            left = [(path, name) for name, path in self.sources.items() if name not in self.outcomes]
            suspects = self._run(replace(self._request, only=left)) if left else {}

    def _isolate(self, name: str) -> None:
        """Scan a file alone, and leave out each unit that crashes."""
        source, avoided = self.sources[name], frozenset[int]()
        while suspects := self._run(replace(self._request, only=[(source, name)], avoided=avoided)):
            if (unit := suspects[name]) is None or len(avoided) >= MOST_CRASHES:
                return self._record(Outcome(name, source, Path(self._request.output or "", name), error=_CRASHED))
            avoided |= {unit}
        return None

    def _run(self, request: Request) -> dict[str, int | None]:
        """Returns the files that were open in a crash, each with the first frame of the unit being scanned."""
        reading: dict[str, int | None] = {}
        self._bar.update(done=len(self.outcomes))
        with hired("wild.scanning.batch") as child:
            for message in child.ask(request):
                match message:
                    case ("found", sources, skipped) if request.only is None:
                        self.sources, self.skipped = sources, skipped
                        self._bar.update(total=len(sources))
                    case ("reading", name, unit):
                        reading[name] = unit
                    case ("advance", files):
                        self._bar.advance(files)
                    case ("note", text):
                        self._on_note(text)
                    case ("outcome", outcome):
                        reading.pop(outcome.name, None)
                        self._record(outcome)
            if child.busy and not reading and not (self.sources and len(self.outcomes) == len(self.sources)):
                raise DeviceError(
                    f"the scanning process ended with status {child.status} while no file was open; "
                    "check the OpenCL driver with `wild devices`, and the free memory"
                )
        return reading

    def _record(self, outcome: Outcome) -> None:
        self.outcomes[outcome.name] = outcome
        if self._on_outcome:
            self._on_outcome(outcome)
