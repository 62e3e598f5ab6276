"""`casa train`."""

import math
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from casa.errors import CasaError
from casa.models.recipe import load_recipe


def train(name: str, sounds: Path, spatial: Path | None, out: Path, steps: int | None, teacher: Path | None) -> None:
    recipe = load_recipe(name)
    recipe = recipe if steps is None else recipe.model_copy(update={"steps": steps})
    try:
        from casa.models import training
    except ModuleNotFoundError as error:
        raise CasaError(f"training needs {error.name}: install the `train` extra, `pip install '.[train]'`") from error
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(file=sys.stderr)) as bar:
        task = bar.add_task("preparing", total=recipe.steps)

        def report(progress: training.Progress) -> None:
            bar.update(
                task,
                completed=progress.step,
                description="" if math.isnan(progress.loss) else f"loss {progress.loss:.3f}",
            )
            if progress.scores:
                print(f"step {progress.step}: {progress.scores}", flush=True)

        print(f"wrote {training.train(recipe, sounds, spatial, out, report, teacher)}")
