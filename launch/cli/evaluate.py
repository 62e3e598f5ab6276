"""`casa evaluate`."""

from contextlib import closing
from pathlib import Path
from typing import cast

from casa.errors import CasaError
from casa.knowledge import Setup
from casa.launch.assembly.preset import Preset, load_preset
from casa.launch.batch.finished import FinishedJobs
from casa.launch.batch.jobs import Workers
from casa.launch.batch.listeners import listener, strategy_of
from casa.launch.batch.studies import play_trials, train_models
from casa.launch.outputs.results import Results, report
from casa.models.data.corpus import Data
from casa.models.evaluation.scenes import SceneMaker
from casa.models.evaluation.scoring import Tally
from casa.models.evaluation.study import Condition, load_study
from casa.models.evaluation.summary import grouped, summarise
from casa.models.evaluation.trial import detector_metadata
from casa.models.training.recipe import recipe_from
from casa.sim.library import SPLITS

CAVEAT = (
    "For medians and worst cases they are over scenes. They ignore the luck of training, and that trials share clips."
)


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
    listeners = {each.name: listener(presets[each.name], each, study) for each in study.conditions if not each.recipe}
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
        listeners |= {each.name: listener(presets[each.name], each, study) for each in study.conditions if each.recipe}
        tallies = play_trials(study, trials, listeners, corpus, workers, finished)
        # A trial that failed anywhere is left out everywhere, so that the conditions stay comparable.
        whole = [index for index in range(len(trials)) if all(own[index] is not None for own in tallies.values())]
        if whole:
            kept = {condition: [cast(Tally, own[index]) for index in whole] for condition, own in tallies.items()}
            groups = grouped([trials[index].tags for index in whole], kept, study.by)
            rows = summarise(study.measures, groups, study.comparisons)
            facts = {
                "Sounds": f"{data.sounds.name}, split {split}",
                "Trials": f"{len(whole)} of {len(trials)}",
                "Presets": "; ".join(f"{each}: {_described(listeners[each], out)}" for each in tallies),
            }
            source = path.read_text("utf-8-sig")
            report(Results(f"Study: {path.stem}", facts, rows, caveat=CAVEAT, source=source), out, as_json)
    if len(whole) < len(trials):
        raise CasaError(f"{len(trials) - len(whole)} of {len(trials)} trials failed, and are left out")


def _classes(preset: Preset) -> list[str]:
    return detector_metadata(preset.build(Setup())).get("classes", [])


def _preset(condition: Condition, default: str, study: Path) -> Preset:
    beside = study.parent / (condition.preset or "")
    return load_preset(beside if beside.is_file() else condition.preset or default)


def _described(preset: Preset, out: Path) -> str:
    origin = Path(str(preset.origin))
    file = origin.relative_to(out.absolute()).as_posix() if origin.is_relative_to(out.absolute()) else origin.name
    return f"{file}, head strategy {strategy_of(preset)}"
