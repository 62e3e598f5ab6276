"""`casa evaluate`."""

import json
from contextlib import closing
from pathlib import Path
from typing import cast

from casa.errors import CasaError, needing_extra
from casa.knowledge import Setup
from casa.launch.assembly.preset import Preset, load_preset
from casa.launch.batch.finished import FinishedJobs
from casa.launch.batch.jobs import Workers
from casa.launch.batch.studies import play_trials, train_models
from casa.messages import tell
from casa.models.data.corpus import Data
from casa.models.evaluation.scenes import SceneMaker
from casa.models.evaluation.scoring import Tally
from casa.models.evaluation.study import Condition, Study, load_study
from casa.models.evaluation.summary import Row, summarise
from casa.models.evaluation.trial import detector_metadata
from casa.models.publishing.card import as_text
from casa.models.training.recipe import recipe_from
from casa.sim.library import SPLITS
from casa.storage.outputs import whole_file


def evaluate(
    name: str,
    data: Data,
    split: str,
    preset: str,
    repeats: int | None,
    as_json: bool,
    out: Path | None,
    workers: Workers,
) -> None:
    """Play a study's trials under each of its conditions, and report the figures."""
    if split not in SPLITS:
        raise CasaError(f"--split must be one of {', '.join(SPLITS)}")
    study, path = load_study(name)
    recipes = {each.name: recipe_from(each.recipe, path) for each in study.conditions if each.recipe}
    presets = {each.name: _preset(each, preset, path) for each in study.conditions if not each.recipe}
    first = study.conditions[0].name
    known = recipes[first].wanted_classes if first in recipes else _classes(presets[first])
    classes = study.classes or known
    corpus = data.corpus(split, classes=classes)
    trials = SceneMaker(corpus, classes or corpus.classes([]), study).trials(repeats or study.repeats)
    if not trials:
        raise CasaError(f"the study needs measured rooms of the split '{split}': give --spatial")
    unknown = [tag for tag in study.by if tag not in trials[0].tags]
    if unknown:
        raise CasaError(f"{name}: by: the scenes have no tag '{unknown[0]}'; valid: {', '.join(trials[0].tags)}")

    out = out or Path(f"{path.stem}-{split}")
    with closing(FinishedJobs(out, "evaluate")) as finished:
        trained = train_models(recipes, data, out, workers, finished)
        presets |= {each: load_preset(file) for each, file in trained.items()}
        listeners = [_listener(presets[condition.name], condition, study) for condition in study.conditions]
        tallies = play_trials(study, trials, listeners, corpus, workers, finished)
        # A trial that failed anywhere is left out everywhere, so that the conditions stay comparable.
        whole = [index for index in range(len(trials)) if all(row[index] is not None for row in tallies)]
        if whole:
            rows: list[Row] = []
            for condition, own in zip(study.conditions, tallies, strict=True):
                rows += summarise(study, condition.name, [(trials[each], cast(Tally, own[each])) for each in whole])
            facts = {"Sounds": f"{data.sounds.name}, split {split}", "Trials": f"{len(whole)} of {len(trials)}"}
            facts["Presets"] = ", ".join(f"{each}: {_described(chosen, out)}" for each, chosen in presets.items())
            _report(path, facts, rows, out, as_json)
    if len(whole) < len(trials):
        raise CasaError(f"{len(trials) - len(whole)} of {len(trials)} trials failed, and are left out")


def _classes(preset: Preset) -> list[str]:
    return detector_metadata(preset.build(Setup())).get("classes", [])


def _listener(preset: Preset, condition: Condition, study: Study) -> Preset:
    """The preset with what the condition sets and the study's measures need."""
    if study.extracts:
        preset = preset.changed("extractor", enabled=True)
    if condition.sensitivity is not None:
        preset = preset.changed("naming", sensitivity=condition.sensitivity)
    return preset


def _preset(condition: Condition, default: str, study: Path) -> Preset:
    beside = study.parent / (condition.preset or "")
    return load_preset(beside if beside.is_file() else condition.preset or default)


def _described(preset: Preset, out: Path) -> str:
    origin = Path(str(preset.origin))
    return origin.relative_to(out.absolute()).as_posix() if origin.is_relative_to(out.absolute()) else origin.name


def _report(study: Path, facts: dict[str, str], rows: list[Row], out: Path, as_json: bool) -> None:
    cells = [["condition", "scenes", "trials", *rows[0].figures]]
    cells += [
        [row.condition, row.scenes, str(row.trials), *(str(each or "-") for each in row.figures.values())]
        for row in rows
    ]
    records = [
        {"condition": row.condition, "scenes": row.scenes, "trials": row.trials}
        | {name: figure and figure.value for name, figure in row.figures.items()}
        | {"intervals": {name: figure and figure[1:] for name, figure in row.figures.items()}}
        for row in rows
    ]
    texts = {"results.json": json.dumps(records, indent=1), "table.md": _markdown(cells)}
    try:
        with needing_extra("the HTML report", "report"):
            from casa.launch.outputs.study_report import page
        texts["report.html"] = page(f"Study: {study.stem}", facts, rows, cells, study.read_text("utf-8-sig"))
    except CasaError as error:
        tell(error)
    for file, text in texts.items():
        with whole_file(out / file, replace=True) as partial:
            partial.write_text(text + "\n", "utf-8")
    print(texts["results.json" if as_json else "table.md"])
    tell(f"wrote {', '.join(texts)} in {out}")


def _markdown(cells: list[list[str]]) -> str:
    lines = [list(map(as_text, line)) for line in cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
