"""Fits the rules that name a sound, on scenes in which known sounds are rare, as they are in a home."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from casa.errors import CasaError
from casa.hypotheses import Kind, Names
from casa.knowledge_sources.identification.detectors import NetworkDetector
from casa.knowledge_sources.identification.evidence import WITNESSES
from casa.knowledge_sources.identification.rules import Reading, Rules, rule_name
from casa.knowledge_sources.identification.second_look import SecondLook
from casa.knowledge_sources.identification.tag_map import TagMap
from casa.knowledge_sources.identification.tagger import Tagger
from casa.knowledge_sources.identification.yamnet import WINDOW, Yamnet
from casa.models.data.augmentation import SYNTHETIC_ENTRIES, draw_sound, reverberated
from casa.models.data.corpus import Corpus, Data
from casa.models.data.kinds import find_kinds, kind_index
from casa.models.data.mixtures import Mixture, draw_labels, draw_mixture
from casa.models.publishing.card import PRESET, write_preset, write_rules_card
from casa.models.publishing.rule_fitting import fit_block_weights, fit_rule
from casa.models.training.aids import Aids
from casa.models.training.hearings import Hearings, hear
from casa.models.training.pipeline import Pipeline
from casa.models.training.reading import fit_reading
from casa.models.training.recipe import NamingRecipe
from casa.storage.outputs import require_absent, whole_file

EXCERPTS_A_SCENE = 5
"""From so many it is learned how to read a tagger."""
Progress = Callable[[Iterable[Any], int], Iterable[Any]]


def train_rules(recipe: NamingRecipe, data: Data, aids: Aids, out: Path, progress: Progress) -> Path:
    """Write the rules, their card and a preset into the folder `out`. Returns the rules' file."""
    model = out / "naming.json"
    for path in (model, model.with_suffix(".md"), out / PRESET):
        require_absent(path)
    preset = aids.preset.changed("naming", model=None)
    if aids.teacher:
        preset = preset.changed("tagger", enabled=True, file=aids.teacher)
    pipeline = Pipeline(preset, [Names])
    corpus = data.corpus("valid", recipe.non_commercial, recipe.classes)
    blank, witnesses = _blank_rules(pipeline, recipe, data)
    if aids.teacher:
        reading = _learn_to_read(Yamnet(aids.teacher), data, recipe, blank, progress)
        blank = blank.model_copy(update={"reading": reading})
    hearings = hear(pipeline, progress(_scenes(corpus, recipe), recipe.scenes), blank, witnesses)
    rules = fit_rules(hearings, blank, witnesses, recipe)
    out.mkdir(parents=True, exist_ok=True)
    with whole_file(model) as partial:
        partial.write_text(rules.model_dump_json() + "\n", "utf-8")
    write_rules_card(model, recipe, corpus, rules.scores)
    write_preset(model, recipe.preset, recipe.lines)
    return model


def fit_rules(hearings: Hearings, blank: Rules, witnesses: list[str], recipe: NamingRecipe) -> Rules:
    """A rule for the first witness with each choice of the others, since a preset may leave any of those out."""
    rules, scores = {}, {}
    block_weights: list[float] = []
    others = range(1, len(witnesses))
    for more in itertools.chain.from_iterable(itertools.combinations(others, size) for size in range(len(witnesses))):
        chosen = [0, *more]
        name = rule_name(witnesses[index] for index in chosen)
        rules[name], logits, scores[name] = fit_rule(hearings, chosen, blank, recipe)
        if "tagger" not in name:
            block_weights, scores[name]["block_map"] = fit_block_weights(hearings, logits)
    described = recipe.model_dump(mode="json", exclude={"preset"})
    return blank.model_copy(
        update={"by_witnesses": rules, "block_weights": block_weights, "scores": scores, "recipe": described}
    )


def _blank_rules(pipeline: Pipeline, recipe: NamingRecipe, data: Data) -> tuple[Rules, list[str]]:
    """The classes and kinds that the preset tells, and its witnesses."""
    stages = list(pipeline.stages.values())
    detector = next((stage for stage in stages if isinstance(stage, NetworkDetector)), None)
    kinds: tuple[Kind, ...]
    if detector:
        classes, kinds = detector.outputs.classes, detector.outputs.kinds
    else:  # only names are taken from the clips here, so their licences do not matter
        everything = data.corpus("train", classes=recipe.classes)
        classes = tuple(everything.classes(recipe.classes))
        kinds = find_kinds(everything.entries, SYNTHETIC_ENTRIES, classes)
    looks = any(isinstance(stage, SecondLook) and stage.kinds == kinds for stage in stages)
    present = detector is not None, bool(detector) and looks, any(isinstance(stage, Tagger) for stage in stages)
    if not kinds or not any(present):
        raise CasaError(f"{recipe.preset}: naming rules need a detector that knows kinds, or --teacher as a tagger")
    return Rules(classes=classes, kinds=kinds, by_witnesses={}), list(itertools.compress(WITNESSES, present))


def _learn_to_read(yamnet: Yamnet, data: Data, recipe: NamingRecipe, rules: Rules, progress: Progress) -> Reading:
    """From excerpts of the training split, so that the rules are fitted on clips that are new to the reading."""
    corpus = data.corpus("train", recipe.non_commercial, recipe.classes)
    tags = TagMap(yamnet.tags, rules.kinds, rules.classes)
    rng = np.random.default_rng(recipe.seed)
    labels = draw_labels(corpus, recipe.mixtures, EXCERPTS_A_SCENE * recipe.scenes, rng)
    rows = []
    for label in progress(labels, len(labels)):
        sound = draw_sound(corpus, label, 2 * WINDOW, rng)
        logits, features = yamnet.hear_all(reverberated(sound.samples, rng))
        rows.append((features, tags.by_name(logits), kind_index(rules.kinds, rules.classes, sound.entry)))
    return fit_reading(*map(np.array, zip(*rows, strict=True)))


def _scenes(corpus: Corpus, recipe: NamingRecipe) -> Iterator[Mixture]:
    """Half have their clips as recorded. The others add variety to the few that each class has, and smoke alarms."""
    plain = recipe.mixtures.model_copy(update={"augment": False})
    for index in range(recipe.scenes):
        yield draw_mixture(corpus, plain if index % 2 else recipe.mixtures, np.random.default_rng([recipe.seed, index]))
