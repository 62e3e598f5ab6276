"""Adds one linear head to a detector. The rest of the network is untouched, so no other class's score changes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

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
from casa.models.publishing.card import as_text, write_preset
from casa.models.publishing.thresholds import fit_logistic
from casa.models.training.embeddings import Negatives, embed, embedding_name
from casa.sim.emitter import SPOKEN
from casa.sim.library import UNKNOWN, Entry
from casa.storage.outputs import require_unused

CLIPS = range(3, 2_001)
SCENES, FOLDS = 1_500, 5
PRIOR = 0.05
"""The share of blocks that are taken to hold the class, about as for the others."""
EVIDENCE = (30.0, 100.0, 300.0, 1000.0, 3000.0)
"""What all examples together weigh against the penalty on the head's size; cross-validation chooses."""
_KEPT_AS_NEGATIVES = 600
_THRESHOLDS = "class_thresholds", "label_thresholds", "balanced_thresholds", "balanced_class_thresholds"


def add_class(
    name: str, clips: list[Path], detector: Path, out: Path, progress: Callable[[Iterable[Any], int], Iterable[Any]]
) -> float:
    """Write the detector with the new class into `out`. Returns the average precision on held-out clips."""
    metadata = MixtureDetector(Setup(), MixtureDetector.Options(model=detector)).model.metadata
    if not re.fullmatch(r"\w[\w-]{0,49}", name) or name in (UNKNOWN, *metadata["classes"]):
        raise CasaError(f"'{name}' is taken, or not a name of letters, digits, - and _")
    if len(clips := list(dict.fromkeys(clips))) not in CLIPS:
        raise CasaError(f"a class needs {CLIPS[0]} to {CLIPS[-1]} clips, and about ten to be useful, not {len(clips)}")
    require_unused(out)
    known, rng = Negatives.beside(detector), np.random.default_rng(0)
    rows, targets = [known.without(name)], []
    targets.append(np.zeros(len(rows[0])))
    folds = [np.arange(len(rows[0])) * FOLDS // len(rows[0])]
    for index, (_, embeddings, wanted) in enumerate(progress(embed(detector, _scenes(name, clips, rng), name), SCENES)):
        judged = ~np.isnan(wanted)
        rows.append(embeddings[judged])
        targets.append(wanted[judged])
        folds.append(np.full(judged.sum(), index % min(FOLDS, len(clips))))
    embeddings, truth = np.concatenate(rows), np.concatenate(targets)
    # The shipped negatives are few but far more varied than the sounds in these scenes.
    importance = np.where(truth == 1, PRIOR / truth.sum(), 0.1 / max(1, (truth == 0).sum() - len(rows[0])))
    importance[: len(rows[0])] = (0.9 - PRIOR) / len(rows[0])
    head, precision = _fit_head(embeddings, truth, importance, np.concatenate(folds))

    out.mkdir(parents=True, exist_ok=True)
    onnx.save(_with_head(detector, metadata, name, head), model := out / "detector.onnx")
    own = rng.permutation(embeddings[truth == 1])[:_KEPT_AS_NEGATIVES]
    Negatives(np.concatenate([known.embeddings, own]), np.append(known.names, [name] * len(own))).save(model)
    write_preset(model, "detector")
    model.with_suffix(".md").write_text(_card(name, clips, detector, model, precision), "utf-8")
    return precision


def _scenes(name: str, clips: list[Path], rng: np.random.Generator) -> Iterator[Mixture]:
    """The clips in rooms, alone and among the built-in voices. Scenes take the folds of clips in turn."""
    voices, folds = [Entry(path, UNKNOWN, "train") for path in SPOKEN.values()], min(FOLDS, len(clips))
    corpora = [
        Corpus([*(Entry(path, name, "train") for path in clips[fold::folds]), *voices], []) for fold in range(folds)
    ]
    for corpus in corpora:
        for entry in corpus.entries:
            corpus.clip(entry)  # a bad file is told now, not minutes later
    settings = MixtureSettings(blocks=6, counts=[0, 0.5, 0.4, 0.1], class_weights={name: 1.5}, turning=0.15)
    return (draw_mixture(corpora[index % folds], settings, rng) for index in range(SCENES))


def _fit_head(embeddings: Array, truth: Array, importance: Array, folds: Array) -> tuple[Array, float]:
    """Weights and bias, scaled so that the logits are right for clips that the fit has not met."""
    centre = importance @ embeddings
    centred = np.c_[embeddings - centre, np.full(len(truth), 30.0)]  # a large constant frees the bias of the penalty

    def fitted(evidence: float, rows: Array) -> Array:
        *weights, constant, bias = fit_logistic(centred[rows], truth[rows], evidence * importance[rows])
        return np.array([*weights, 30 * constant + bias - centre @ weights])

    def held_out(evidence: float) -> Array:
        heads = np.array([fitted(evidence, folds != fold) for fold in range(FOLDS)])
        return np.vecdot(embeddings, heads[folds, :-1]) + heads[folds, -1]

    trials = [(average_precision(logits := held_out(each), truth, importance), each, logits) for each in EVIDENCE]
    precision, evidence, logits = max(trials, key=lambda trial: trial[0])
    slope, bias = fit_logistic(logits[:, None], truth, 1e4 * importance)
    head = slope * fitted(evidence, folds >= 0)
    head[-1] += bias
    return head.astype(np.float32), precision


def _with_head(detector: Path, metadata: dict[str, Any], name: str, head: Array) -> onnx.ModelProto:
    model = onnx.load(detector, "protobuf", load_external_data=False)
    graph, embedding = model.graph, embedding_name(model.graph)
    before, own, weights, bias = (f"{name}/{part}" for part in ("before", "logit", "weights", "bias"))
    next(node for node in graph.node if node.output[0] == "logits").output[0] = before
    graph.initializer.extend(map(onnx.numpy_helper.from_array, (head[:-1, None], head[-1:]), (weights, bias)))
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
