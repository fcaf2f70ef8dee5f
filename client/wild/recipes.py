"""Which model and settings each file gets: its deployment's, or else the command's."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wild_shared import __version__
from wild_shared.errors import InputError
from wild_shared.files import sha256
from wild_shared.model import Model
from wild_shared.results.features import ARITHMETIC
from wild_shared.settings import Analysis
from wild_shared.sources import Source


@dataclass(frozen=True, eq=False)
class Recipe:
    model: Model
    analysis: Analysis
    nest: str | None = None
    """The name of its deployment."""

    @cached_property
    def decision(self) -> str:
        """All that a file's results depend on, beside its scan."""
        return sha256(f"{__version__} {self.model.calibration!r} {self.analysis!r}".encode())

    @cached_property
    def question(self) -> str:
        """All that a file's scan depends on, beside the file."""
        settings, chosen = self.analysis.scan_settings(self.model.scale), self.analysis
        return f"{ARITHMETIC} {self.model.network.digest} {settings} {chosen.fps} {chosen.frame_rate}"


def recipes_for(
    sources: list[Source],
    model: Model | str | Path | None,
    analysis: Analysis,
    deployments: str | Path | None,
    *,
    whole: bool = True,
) -> dict[str, Recipe | str]:
    """By name, each source's recipe or the reason that it has none. Files of one deployment share their recipe.

    `whole` is false for what is left of a batch, which the table need not touch.
    """
    model = Model.load(model) if isinstance(model, str | Path) else model
    usual = Recipe(model, analysis) if model else "no row of the deployments covers it; add one, or give --model"
    if deployments is None:
        if model is None:
            raise InputError("no model; give --model, or --deployments with a model column")
        return {source.name: usual for source in sources}

    from wild_shared.season.deployments import read_deployments

    table, made = read_deployments(deployments), dict[str, Recipe | str]()
    recipes = {}
    for source in sources:
        row = table.find(source.name, source.root)
        if row and row.folder not in made:
            try:
                if not (own := Model.load(row.model) if row.model else model):
                    raise InputError(f"the deployment {row.folder!r} has no model; name one, or give --model")
                made[row.folder] = Recipe(own, row.analysis(analysis), row.nest or row.folder)
            except InputError as error:
                made[row.folder] = str(error)
        recipes[source.name] = made[row.folder] if row else usual
    if whole and sources and not made:
        raise InputError(f"no folder in {deployments} holds any of the footage; name them as {sources[0].name} begins")
    return recipes
