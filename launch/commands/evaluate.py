"""`casa evaluate`."""

import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from casa.errors import CasaError
from casa.knowledge import Setup
from casa.launch.preset import load_preset
from casa.models.corpus import Corpus
from casa.models.evaluation.measures import MEASURES
from casa.models.evaluation.scenes import SceneMaker, Trial
from casa.models.evaluation.scoring import Tally
from casa.models.evaluation.study import Study, load_study
from casa.models.evaluation.trial import detector_metadata, run_trial
from casa.sim.library import SPLITS, UNKNOWN


def evaluate(
    name: str, sounds: Path, spatial: Path | None, split: str, preset: str, repeats: int | None, as_json: bool
) -> None:
    if split not in SPLITS:
        raise CasaError(f"--split must be one of {', '.join(SPLITS)}")
    study, corpus = load_study(name), Corpus(sounds, spatial, split)
    presets = [load_preset(condition.preset or preset) for condition in study.conditions]
    if study.extracts:
        presets = [each.changed("extractor", enabled=True) for each in presets]
    classes = detector_metadata(presets[0].build(Setup())).get("classes") or sorted(set(corpus.by_label) - {UNKNOWN})
    maker = SceneMaker(corpus, classes, study.seed)
    trials = [trial for _ in range(repeats or study.repeats) for trial in getattr(maker, study.scenes)()]
    if not trials:
        raise CasaError(f"the study needs measured rooms of the split '{split}': give --spatial")
    if unknown := [tag for tag in study.by if tag not in trials[0].tags]:
        raise CasaError(f"{name}: by: the scenes have no tag '{unknown[0]}'; valid: {', '.join(trials[0].tags)}")
    rows, console = [], Console(file=sys.stderr)
    for condition, chosen in zip(study.conditions, presets, strict=True):
        running = track(trials, "simulating", console=console, transient=True, disable=not console.is_terminal)
        tallies = [run_trial(trial, study, condition, chosen.build) for trial in running]
        rows += [{"condition": condition.name} | row for row in _rows(study, trials, tallies)]
    print(json.dumps(rows, indent=1) if as_json else _markdown(rows))


def _rows(study: Study, trials: list[Trial], tallies: list[Tally]) -> Iterator[dict[str, Any]]:
    groups: dict[str, dict[str, Tally]] = {}
    for tag in (None, *study.by):
        for trial, tally in zip(trials, tallies, strict=True):
            group = "all" if tag is None else f"{tag} {trial.tags[tag]}".removeprefix("scene ")
            groups.setdefault(group, defaultdict(Counter))[trial.tags["scene"]].update(tally)
    for group, scenes in groups.items():
        values = {name: float(MEASURES[name](list(scenes.values()))) for name in study.measures}
        yield {"scenes": group} | {
            name: None if math.isnan(value) else round(value, 3) for name, value in values.items()
        }


def _markdown(rows: list[dict[str, Any]]) -> str:
    cells = [list(rows[0]), *([("-" if value is None else str(value)) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
