"""Adds one linear head to a detector. The rest of the network is untouched, so no other class's score changes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from casa.conventions import Array
from casa.engine.inference import METADATA_KEY
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.knowledge_sources.identification.detectors import MixtureDetector
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture, MixtureSettings, draw_mixture
from casa.models.evaluation.metrics import average_precision
from casa.models.publishing.card import write_preset, write_text
from casa.models.publishing.markdown import as_text
from casa.models.publishing.thresholds import fit_logistic
from casa.models.training.embeddings import Heard, Negatives, embed, embedding_name
from casa.models.training.pipeline import Preset
from casa.models.training.recipe import DetectorRecipe
from casa.sim.emitter import SPOKEN
from casa.sim.library import UNKNOWN, Entry
from casa.storage.outputs import require_unused, whole_file

CLIPS = range(3, 2_001)
SCENES = 1_500
FOLDS = 5
PRIOR = 0.05
"""The share of blocks that are taken to hold the class, about as for the others."""
EVIDENCE = (30.0, 100.0, 300.0, 1000.0, 3000.0)
"""What all examples together weigh against the penalty on the head's size; cross-validation chooses."""
OWN_NEGATIVES = 0.1
"""The weight of these scenes' other sounds. The negatives beside the detector are fewer, but far more varied."""
RESEMBLANCE_QUANTILE = 0.3
"""A negative resembles the new class if it scores above this share of the class's own blocks."""
MOST_RESEMBLING = 0.05
"""If more do, the clips have too little in common for that to mean anything."""
_NEW, _VOICE = "new", "voice"
"""The scenes use these names, because augmentation and the order of random draws depend on a class's name."""
_SCENE_SETTINGS = MixtureSettings(
    blocks=6, counts=[0, 0.5, 0.4, 0.1], class_weights={_NEW: 1.5, _VOICE: 4}, turning=0.15
)
_FREE_BIAS = 30.0
"""A large constant input frees the bias of the penalty."""
_NO_PENALTY = 1e4
_KEPT_AS_NEGATIVES = 600
_THRESHOLDS = "class_thresholds", "label_thresholds", "balanced_thresholds", "balanced_class_thresholds"


def add_class(
    name: str,
    clips: list[Path],
    detector: Path,
    preset: Preset,
    out: Path,
    progress: Callable[[Iterable[Any], int], Iterable[Any]],
) -> float:
    """Write the detector with the new class into `out`. Returns the average precision on held-out clips."""
    metadata = MixtureDetector(Setup(), MixtureDetector.Options(model=detector)).model.metadata
    if not re.fullmatch(r"\w[\w-]{0,49}", name) or name in (UNKNOWN, *metadata["classes"]):
        raise CasaError(f"'{name}' is taken, or not a name of letters, digits, - and _")
    clips = list(dict.fromkeys(clips))
    if len(clips) not in CLIPS:
        raise CasaError(f"a class needs {CLIPS[0]} to {CLIPS[-1]} clips, and about ten to be useful, not {len(clips)}")
    require_unused(out)
    known = Negatives.beside(detector)
    rng = np.random.default_rng(0)
    own = _own_rows(progress(embed(detector, preset, _scenes(clips, rng), _NEW), SCENES), min(FOLDS, len(clips)))
    unlike = known.of_classes(metadata["classes"]) | ~_resembling(own, known.embeddings)
    head, precision = _fit_head(_with_negatives(own, known.embeddings[unlike]))

    out.mkdir(parents=True, exist_ok=True)
    model = out / "detector.onnx"
    with whole_file(model) as partial:
        onnx.save(_with_head(detector, metadata, name, head), partial)
    kept = rng.permutation(own.embeddings[own.truth == 1])[:_KEPT_AS_NEGATIVES]
    Negatives(np.concatenate([known.embeddings, kept]), np.append(known.names, [name] * len(kept))).save(model)
    write_preset(model, "default", DetectorRecipe.lines)
    write_text(model.with_suffix(".md"), [_card(name, clips, detector, model, precision)])
    return precision


class _Rows(NamedTuple):
    embeddings: Array
    truth: Array
    folds: Array
    importance: Array


def _scenes(clips: list[Path], rng: np.random.Generator) -> Iterator[Mixture]:
    """The clips in rooms, alone and among the built-in voices. Scenes take the folds of clips in turn."""
    voices = [Entry(path, _VOICE, "train") for path in SPOKEN.values()]
    folds = min(FOLDS, len(clips))
    corpora = [
        Corpus([*(Entry(path, _NEW, "train") for path in clips[fold::folds]), *voices], []) for fold in range(folds)
    ]
    for corpus in corpora:
        for entry in corpus.entries:
            corpus.clip(entry)  # a bad file is told now, not minutes later
    return (draw_mixture(corpora[index % folds], _SCENE_SETTINGS, rng) for index in range(SCENES))


def _own_rows(scenes: Iterable[Heard], folds: int) -> _Rows:
    parts = []
    for index, heard in enumerate(scenes):
        judged = ~np.isnan(heard.targets)
        parts.append((heard.embeddings[judged], heard.targets[judged], np.full(judged.sum(), index % folds)))
    embeddings, truth, fold_of_row = map(np.concatenate, zip(*parts, strict=True))
    importance = np.where(truth == 1, PRIOR / truth.sum(), OWN_NEGATIVES / max(1, (truth == 0).sum()))
    return _Rows(embeddings, truth, fold_of_row, importance)


def _with_negatives(own: _Rows, negatives: Array) -> _Rows:
    count = len(negatives)
    importance = np.full(count, (1 - OWN_NEGATIVES - PRIOR) / count)
    others = _Rows(negatives, np.zeros(count), np.arange(count) * FOLDS // count, importance)
    return _Rows(*map(np.concatenate, zip(others, own, strict=True)))


def _resembling(own: _Rows, negatives: Array) -> Array:
    """[negatives]: True for those that a first, stiff fit takes for the new class.

    The detector may have heard this kind of sound in training, as one without a class. Those must not speak against it.
    """
    head = _fitted(_with_negatives(own, negatives), EVIDENCE[0], slice(None))
    least = np.quantile(own.embeddings[own.truth == 1] @ head[:-1], RESEMBLANCE_QUANTILE)
    resembling = negatives @ head[:-1] > least
    return resembling if resembling.mean() < MOST_RESEMBLING else np.zeros(len(negatives), bool)


def _fitted(rows: _Rows, evidence: float, chosen: Array | slice) -> Array:
    """[embedding + 1]: weights and bias, from the `chosen` rows."""
    centre = rows.importance @ rows.embeddings
    centred = np.c_[rows.embeddings - centre, np.full(len(rows.truth), _FREE_BIAS)]
    *weights, constant, bias = fit_logistic(centred[chosen], rows.truth[chosen], evidence * rows.importance[chosen])
    return np.array([*weights, _FREE_BIAS * constant + bias - centre @ weights])


def _fit_head(rows: _Rows) -> tuple[Array, float]:
    """Weights and bias, scaled so that the logits are right for clips that the fit has not met, and their precision."""
    trials = []
    for evidence in EVIDENCE:
        heads = np.array([_fitted(rows, evidence, rows.folds != fold) for fold in range(FOLDS)])
        held_out = np.vecdot(rows.embeddings, heads[rows.folds, :-1]) + heads[rows.folds, -1]
        trials.append((average_precision(held_out, rows.truth, rows.importance), evidence, held_out))
    precision, evidence, held_out = max(trials, key=lambda trial: trial[0])
    slope, bias = fit_logistic(held_out[:, None], rows.truth, _NO_PENALTY * rows.importance)
    head = slope * _fitted(rows, evidence, slice(None))
    head[-1] += bias
    return head.astype(np.float32), precision


def _with_head(detector: Path, metadata: dict[str, Any], name: str, head: Array) -> onnx.ModelProto:
    model = onnx.load(detector, "protobuf", load_external_data=False)
    graph, embedding = model.graph, embedding_name(model.graph)
    before, own, weights, bias = (f"{name}/{part}" for part in ("before", "logit", "weights", "bias"))
    next(node for node in graph.node if node.output[0] == "logits").output[0] = before
    graph.initializer.extend(
        map(onnx.numpy_helper.from_array, (head[:-1, None], head[-1:]), (weights, bias), strict=True)
    )
    graph.node.append(onnx.helper.make_node("Gemm", [embedding, weights, bias], [own]))
    graph.node.append(onnx.helper.make_node("Concat", [before, own], ["logits"], axis=1))
    graph.output[0].type.tensor_type.ClearField("shape")
    typical = {key: [*metadata[key], float(np.median(metadata[key]))] for key in _THRESHOLDS if key in metadata}
    described = {key: value for key, value in metadata.items() if key != "confusion"}
    onnx.helper.set_model_props(
        model, {METADATA_KEY: json.dumps(described | typical | {"classes": [*metadata["classes"], name]})}
    )
    return model


def _card(name: str, clips: list[Path], base: Path, model: Path, precision: float) -> str:
    return f"""# Detector with {as_text(name)}

- **Made by** `casa add-class`, from {as_text(base.name)}, whose card holds for every other class.
- **Data:** {len(clips)} clips in {SCENES} simulated scenes, against what that detector has heard.
- **Licence:** that detector's (the shipped one is for non-commercial use only), and the clips'.
- **Size:** {model.stat().st_size / 1e6:.2f} MB.
- **Score:** average precision {precision:.2f} on clips that were held out, if {PRIOR:.0%} of blocks hold the class.

## Weak spots

- The score is too high if clips share a recording, or if real use has louder rivals than two voices.
- The network was not trained to tell this class from others, and the thresholds are the other classes' medians.
"""
