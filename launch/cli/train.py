"""`casa train` and `casa add-class`."""

import math
import sys
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from casa.conventions import class_name
from casa.errors import CasaError, needing_extra
from casa.launch.assembly.preset import load_preset
from casa.launch.outputs.reporting import with_progress
from casa.models import SHIPPED
from casa.models.data.corpus import Data
from casa.models.data.layouts import sound_files
from casa.models.publishing.card import PRESET
from casa.models.training.aids import Aids
from casa.models.training.recipe import NamingRecipe, Recipe, load_recipe

_listening = partial(with_progress, doing="listening")


def train(
    name: str, data: Data, out: Path, steps: int | None, teacher: Path | None, start_from: Path | None, workers: int
) -> None:
    """Build the model of a recipe in the folder `out`."""
    recipe = load_recipe(name)
    aids = Aids(load_preset(recipe.preset), teacher, start_from, workers)
    if isinstance(recipe, NamingRecipe):
        if steps or start_from:
            raise CasaError("naming rules are fitted at once, so --steps and --start-from do not apply")
        from casa.models.training.naming import train_rules

        model = train_rules(recipe, data, aids, out, _listening)
    else:
        model = _train_network(recipe.model_copy(update={"steps": steps or recipe.steps}), data, aids, out)
    print(f"wrote {model}")


def _train_network(recipe: Recipe, data: Data, aids: Aids, out: Path) -> Path:
    with needing_extra("training", "train"):
        from casa.models.training import loop
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console = Console(file=sys.stderr)
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("preparing", total=recipe.steps)

        def report(progress: loop.Progress) -> None:
            loss = "" if math.isnan(progress.loss) else f"loss {progress.loss:.3f}"
            bar.update(task, completed=progress.step, description=loss)
            if progress.scores:
                print(f"step {progress.step}: {progress.scores}", flush=True)

        return loop.train(recipe, data, aids, out, report)


def add_class(name: str, clips: list[Path], out: Path, detector: Path | None) -> None:
    """Teach a detector one more class from its clips, or from folders of them."""
    with needing_extra("adding a class", "train"):
        from casa.models.training import new_class
    files = [each for path in clips for each in (sound_files(path) if path.is_dir() else [path])]
    detector = detector or SHIPPED / "detector.onnx"
    precision = new_class.add_class(class_name(name), files, detector, load_preset("default"), out, _listening)
    print(f"average precision on clips that were held out: {precision:.2f}; use --preset {out / PRESET}")
