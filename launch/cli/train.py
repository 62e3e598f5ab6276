"""`casa train` and `casa add-class`."""

import math
import sys
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from casa.conventions import class_name
from casa.errors import needing_extra
from casa.launch.outputs.reporting import with_progress
from casa.models import SHIPPED
from casa.models.data.corpus import Data
from casa.models.data.layouts import sound_files
from casa.models.publishing.card import PRESET
from casa.models.training.recipe import load_recipe


def train(name: str, data: Data, out: Path, steps: int | None, teacher: Path | None) -> None:
    recipe = load_recipe(name)
    recipe = recipe if steps is None else recipe.model_copy(update={"steps": steps})
    with needing_extra("training", "train"):
        from casa.models.training import loop
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(file=sys.stderr)) as bar:
        task = bar.add_task("preparing", total=recipe.steps)

        def report(progress: loop.Progress) -> None:
            bar.update(
                task,
                completed=progress.step,
                description="" if math.isnan(progress.loss) else f"loss {progress.loss:.3f}",
            )
            if progress.scores:
                print(f"step {progress.step}: {progress.scores}", flush=True)

        print(f"wrote {loop.train(recipe, data, out, report, teacher)}")


def add_class(name: str, clips: list[Path], out: Path, detector: Path | None) -> None:
    with needing_extra("adding a class", "train"):
        from casa.models.training import new_class
    files = [each for path in clips for each in (sound_files(path) if path.is_dir() else [path])]
    learning = partial(with_progress, doing="listening")
    precision = new_class.add_class(class_name(name), files, detector or SHIPPED / "detector.onnx", out, learning)
    print(f"average precision on clips that were held out: {precision:.2f}; use --preset {out / PRESET}")
