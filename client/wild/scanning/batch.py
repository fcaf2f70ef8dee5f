"""The child process of `wild detect`: it finds the files, and takes several at a time through their scans."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, closing
from importlib.util import find_spec
from pathlib import Path

from wild.outcomes import Outcome
from wild.processes import Tell, serve
from wild.recipes import recipes_for
from wild.results.folders import ResultFolder
from wild.scanning.crews import Crashed, Crew, LocalCrew
from wild.scanning.estimates import Estimator
from wild.scanning.files import FileScanner
from wild.scanning.request import Request
from wild_shared.commands import explain
from wild_shared.errors import Cancelled, InputError, WildError
from wild_shared.model import Model
from wild_shared.settings import Analysis
from wild_shared.sources import Source, find_sources


def main() -> None:
    def answer(request: Request, tell: Tell, stop: threading.Event) -> None:
        with chdir(request.folder):
            run_batch(request, tell, stop)

    with chdir(Path.cwd().anchor):  # Windows cannot delete a folder that a waiting process is in
        serve(answer)


def run_batch(request: Request, tell: Tell, stop: threading.Event) -> None:
    """Tells `found`, then for each file `reading` before it is opened, `advance`, and its `outcome`.

    A file that crashed on a cluster gets no outcome: it is left `reading`, as if this process had died of it.
    """
    analysis = Analysis.of(**request.analysis)
    if request.output is None and not request.dry_run:
        raise InputError("no folder for the results; give -o DIR")
    model = Model.from_bytes(request.model) if isinstance(request.model, bytes) else request.model
    if request.only is None:
        sources, skipped = find_sources(request.paths, request.output)
        tell("found", {source.name: source.path for source in sources}, skipped)
    else:
        sources = [Source(*source) for source in request.only]
    recipes = recipes_for(sources, model, analysis, request.deployments, whole=request.only is None)
    with ExitStack() as stack:
        if request.dry_run:
            work, at_once = stack.enter_context(closing(Estimator(request, stop))).estimate, 1
        else:
            crew = stack.enter_context(closing(_crew(request, len(sources), tell, stop)))
            work, at_once = FileScanner(request, crew, tell).detect, crew.files_at_once
        files = ThreadPoolExecutor(at_once)
        stack.callback(files.shutdown, cancel_futures=True)

        def attempt(source: Source) -> None:
            if stop.is_set():
                raise Cancelled("the scan was stopped")
            path, recipe = Path(request.output or "", source.name), recipes[source.name]
            tell("reading", source.name, None)
            try:
                if isinstance(recipe, str):
                    raise InputError(recipe)
                outcome = work(source, ResultFolder(path, source.path), recipe)
            except Crashed as crash:
                tell("reading", source.name, crash.span.first_frame)
                return
            except (InputError, OSError) as error:
                outcome = Outcome(source.name, source.path, path, error=explain(error))
            except WildError:
                raise
            except Exception as error:
                cause = f"reading it failed unexpectedly ({error!r}); convert it to H.264, and report this"
                outcome = Outcome(source.name, source.path, path, error=cause)
            tell("advance", not outcome.scanned)
            tell("outcome", outcome)

        list(files.map(attempt, sources))


def _crew(request: Request, files: int, tell: Tell, stop: threading.Event) -> Crew:
    if request.scheduler is None:
        return LocalCrew(request.devices, files, request.heatmap, stop)
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask; install the `cluster` extra (pip install distributed)")
    from wild.cluster.crew import ClusterCrew

    return ClusterCrew(request, lambda text: tell("note", text), stop)
