"""Training the second look on stretches of the streams that the real pipeline makes of a scene."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from casa.conventions import Array
from casa.hypotheses import Cues, Masks, Spectra
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.identification.detectors import mixture_mask, stream_masks
from casa.knowledge_sources.identification.spectrogram import COLUMNS, FEATURES, FINE_BANDS, fine_power, power_gains
from casa.models.data.corpus import Corpus
from casa.models.data.kinds import kind_index
from casa.models.data.mixtures import Mixture
from casa.models.data.sketches import Sketch, Sketcher
from casa.models.data.spectral_augmentation import disguised
from casa.models.evaluation.metrics import average_precision
from casa.models.networks.second_look import EMBEDDING, SecondLookNetwork
from casa.models.training.aids import Aids
from casa.models.training.recipe import DetectorRecipe
from casa.models.training.tasks.identification import IdentificationTask, maybe_cut_off
from casa.models.training.tasks.task import Example, OneBlock, half, in_batches, joined, stacked
from casa.models.training.teacher import Imitation

LENGTHS = (1, 2, 2, 3, 4, 4, 4, 4)
"""In blocks. Each step draws the length of its stretches from these."""
SKETCHES_A_SCENE = 6
MIXTURE_SHARE = 0.25
"""The share of scenes whose whole mixture is looked at as well."""
CLASS_WEIGHT = 0.5
"""Of the classes' loss, against that of the kinds."""
IN_8_BITS = ("/layer", "/moment")
_TYPICAL_STRETCHES = 200


class SecondLookTask(IdentificationTask):
    """Each step takes one stretch of every stream in its scenes, and many sketches."""

    features = FEATURES

    def __init__(self, recipe: DetectorRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.look = SecondLookNetwork(len(self.classes), len(self.kinds))
        self.imitation = Imitation(EMBEDDING)
        self.network = nn.ModuleList([self.look, self.imitation])
        self._rng = np.random.default_rng(recipe.seed)
        self._sketcher = Sketcher(corpus, recipe.mixtures.class_weights, self.teacher.answer, self._rng)
        self._typical_inputs: list[dict[str, Array]] = []

    def start_from(self, weights: dict[str, Tensor]) -> None:
        if "conv1.weight" in weights:
            self.look.adopt(weights)
        else:
            super().start_from(weights)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example | None:
        maybe_cut_off(mixture, rng)
        pages = self.pipeline.listen(mixture)
        ids = [page[Masks].ids.tolist() for page in pages]
        masks = []
        for page, streams in zip(pages, ids, strict=True):
            masks += [mixture_mask(page[Cues]), stream_masks(page[Masks], streams, page[Spectra])]
        power = np.array([fine_power(page[Spectra].bins) for page in pages])
        return self.targets(mixture, pages, ids) | {
            "amplitude": half(np.sqrt(power / (power.mean() + 1e-20))),
            "gains": half(np.sqrt(power_gains(np.concatenate(masks)))),
        }

    def prepare(self, examples: list[Example]) -> None:
        self.imitation.fit(joined(examples, "taught"))

    def _stretches(self, examples: list[Example], blocks: int, rng: np.random.Generator) -> list[Example]:
        """One stretch of each stream, and of some mixtures."""
        stretches = []
        for example in examples:
            ids = example["rows"][:, 1]
            for stream in np.unique(ids):
                if stream or not ids.any() or rng.random() < MIXTURE_SHARE:
                    rows = np.flatnonzero(ids == stream)
                    first = rng.integers(max(1, len(rows) - blocks + 1))
                    stretches.append(_stretch(example, rows[first : first + blocks], blocks))
        return stretches

    def _as_stretch(self, sketch: Sketch) -> Example:
        entry = sketch.excerpt.entry
        return {
            "amplitude": np.sqrt(sketch.power),
            "gains": sketch.masks,
            "classes": np.array([entry.label == name for name in self.classes], np.float32),
            "kinds": np.arange(len(self.kinds)) == kind_index(self.kinds, self.classes, entry),
            "taught": sketch.excerpt.answer,
        }

    def loss(self, examples: list[Example]) -> Tensor:
        blocks = int(self._rng.choice(LENGTHS))
        stretches = self._stretches(examples, blocks, self._rng)
        stretches += map(self._as_stretch, self._sketcher.draw(SKETCHES_A_SCENE * len(examples), blocks))
        power, masks = disguised(
            stacked(stretches, "amplitude") ** 2, stacked(stretches, "gains"), np.arange(len(stretches))
        )
        embeddings = self.look.embed(power, masks**2)
        kinds = self.kind_loss(self.look.kinds(embeddings), stacked(stretches, "kinds"))
        classes = self.class_loss(self.look.classes(embeddings), stacked(stretches, "classes"))
        imitation = self.imitation(embeddings, stacked(stretches, "taught"))
        return (kinds + CLASS_WEIGHT * classes + self.recipe.teacher_weight * imitation).mean()

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        stretches = self._stretches(examples, max(LENGTHS), np.random.default_rng(0))
        self._typical_inputs = [
            {name: value.numpy(force=True) for name, value in _inputs([each]).items()}
            for each in stretches[:_TYPICAL_STRETCHES]
        ]
        outputs = [self.look(**_inputs(some)) for some in in_batches(stretches)]
        classes, kinds = (torch.cat(each).numpy(force=True) for each in zip(*outputs, strict=True))
        truth = np.array([each["classes"] for each in stretches]) == 1
        precisions = [average_precision(*pair) for pair in zip(classes.T, truth.T, strict=True)]
        scores = {
            "stream_map": round(float(np.nanmean(precisions)), 4),
            "kinds_right": self.kind_accuracy(kinds, np.array([each["kinds"] for each in stretches])),
        }
        return {"classes": self.classes, "kinds": self.kinds, "scores": scores}

    def one_block(self) -> OneBlock:
        inputs = {"power": torch.rand(1, 2 * COLUMNS, FINE_BANDS), "gains": torch.rand(1, 2 * COLUMNS, BANDS)}
        free = {name: {1: "columns"} for name in inputs}
        return OneBlock(self.look, inputs, ["logits", "kind_logits"], free, IN_8_BITS, self._typical_inputs)


def _inputs(stretches: list[Example]) -> dict[str, Tensor]:
    power = stacked(stretches, "amplitude") ** 2
    return {"power": power / (power.mean(dim=(1, 2), keepdim=True) + 1e-6), "gains": stacked(stretches, "gains") ** 2}


def _stretch(example: Example, rows: Array, blocks: int) -> Example:
    """Some rows of one stream, joined in time and padded with silence to so many `blocks`, with their targets."""
    padding = ((0, (blocks - len(rows)) * COLUMNS), (0, 0))
    classes = example["classes"][rows]
    taught = example["taught"][rows].astype(np.float32)
    return {
        "amplitude": np.pad(np.concatenate(example["amplitude"][example["rows"][rows, 0]]), padding),
        "gains": np.pad(np.concatenate(example["gains"][rows]), padding),
        "classes": np.where((classes == 1).any(axis=0), 1, classes.max(axis=0)),
        "kinds": example["kinds"][rows].sum(axis=0, dtype=np.float32),
        "taught": taught.sum(axis=0) / max(1, taught.any(axis=1).sum()),
    }
