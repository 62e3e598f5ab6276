"""Training the detector on the mixture and on the streams that the real pipeline makes of it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.conventions import FRAMES, Array
from casa.errors import CasaError
from casa.hypotheses import Cues, Masks, Spectra, Tracks
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.identification.detectors import NO_MASK, active_masks, relative_power
from casa.knowledge_sources.identification.fusion import Recollection
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.data.spectral_augmentation import disguised
from casa.models.networks.detector import EMBEDDING, STATE, DetectorNetwork
from casa.models.publishing.thresholds import Outcome, calibrate
from casa.models.training.pipeline import detector_targets, listen_to
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.task import Example, OneBlock, Task, half, joined
from casa.models.training.teacher import DIMENSIONS, teacher_targets

LEAST_CLIPS_A_KIND = 5
IN_8_BITS = (*(f"/convolutions/convolutions.{index}" for index in range(2, 6)), "/moment")
"""The first convolution stays as it is: it would gain no time, and treble the error."""


class _Live(nn.Module):
    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, power: Tensor, masks: Tensor, rise: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        embeddings, states = self.network.remember(self.network.hear(power, masks, rise)[None], state)
        return self.network.heads(embeddings[0]), states[0]


class DetectorTask(Task):
    """A row is one block of one stream; each block's first row is the unmasked mixture."""

    def __init__(self, recipe: Recipe, corpus: Corpus, teacher: Path | None) -> None:
        super().__init__(recipe, corpus, teacher)
        self.classes = corpus.classes(recipe.classes)
        if recipe.teacher_weight and not teacher:
            raise CasaError("this recipe learns from a teacher: give --teacher yamnet.tflite")
        self._taught = teacher_targets(corpus, teacher) if teacher and recipe.teacher_weight else {}
        # Telling rain from applause is not asked for, but it makes the embedding serve unheard sounds.
        kinds = [(entry.label, entry.subtype) for entry in corpus.entries]
        self._kinds = sorted(kind for kind in set(kinds) if kinds.count(kind) >= LEAST_CLIPS_A_KIND)
        self.detector = DetectorNetwork(len(self.classes))
        self.extras = nn.Linear(EMBEDDING, len(self._kinds) + DIMENSIONS)
        self.network = nn.ModuleList([self.detector, self.extras])
        self._old_states = torch.zeros(2, 1, STATE)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example:
        masks, rows, targets, holds = [], [], [], []
        for index, page in enumerate(pages := listen_to(mixture)):
            ids, stream_masks = active_masks(page[Masks], page[Tracks], page[Spectra])
            target, held = detector_targets(mixture, page, ids, self.classes)
            masks += [NO_MASK, stream_masks]
            rows += [(index, each) for each in [0, *ids]]
            targets.append(target)
            holds.append(held)
        return {
            "amplitude": half(np.sqrt(np.concatenate([relative_power(page[Spectra]) for page in pages]))),
            "rise": np.concatenate([page[Cues].rise for page in pages]),
            "masks": half(np.concatenate(masks)),
            "rows": np.array(rows),
            "targets": np.concatenate(targets),
        } | self._extra_targets(mixture, np.concatenate(holds))

    def _extra_targets(self, mixture: Mixture, holds: Array) -> Example:
        """For rows that hold exactly one recorded clip: its finer kind, and the teacher's view of it."""
        kinds, taught = np.full(len(holds), -100), np.zeros((len(holds), DIMENSIONS), np.float32)
        for row in np.flatnonzero(holds.sum(axis=1) == 1):
            if entry := mixture.sounds[holds[row].argmax()].entry:
                taught[row] = self._taught.get(entry.path, 0)
                if (kind := (entry.label, entry.subtype)) in self._kinds:
                    kinds[row] = self._kinds.index(kind)
        return {"kinds": kinds, "taught": taught}

    def _embed(self, examples: list[Example]) -> Tensor:
        """[rows, EMBEDDING], each stream's blocks having passed through the memory in order."""
        scene = np.repeat(np.arange(len(examples)), [len(example["rows"]) for example in examples])
        block, stream = np.concatenate([example["rows"] for example in examples]).T
        power, rise = (torch.stack([joined([each], key) for each in examples]) for key in ("amplitude", "rise"))
        power, masks = power[scene, block] ** 2, joined(examples, "masks")
        _, first_rows, sequence = np.unique(scene * 1000 + stream, return_index=True, return_inverse=True)
        step = np.tril(sequence[:, None] == sequence, -1).sum(axis=1)
        state = torch.zeros(len(first_rows), STATE)
        is_stream = (stream[first_rows] > 0).astype(int)
        if self.network.training:
            power, masks = disguised(power, masks, sequence)
            # Live, a memory often holds an earlier, unrelated sound.
            old = self._old_states[is_stream, torch.randint(self._old_states.shape[1], is_stream.shape)]
            state = old * (torch.rand(len(state)) < torch.as_tensor(0.6 - 0.4 * is_stream))[:, None]
        heard = self.detector.hear(power, masks, rise[scene, block]).float()
        padded = torch.zeros(step.max() + 1, len(state), EMBEDDING)
        padded[step, sequence] = heard
        embeddings, states = self.detector.remember(padded, state)
        if self.network.training and is_stream.any():
            last = states[np.bincount(sequence) - 1, np.arange(len(state))].detach().float()
            self._old_states = torch.stack([_some(last[np.flatnonzero(is_stream == kind)]) for kind in (0, 1)])
        return embeddings[step, sequence]

    def loss(self, examples: list[Example]) -> Tensor:
        embeddings, targets = self._embed(examples), joined(examples, "targets")
        smoothed = targets.nan_to_num() * 0.97 + 0.001
        logits = self.detector.heads(embeddings).float()
        errors = functional.binary_cross_entropy_with_logits(logits, smoothed, ~targets.isnan(), reduction="none")
        kinds, taught = self.extras(embeddings).float().split([len(self._kinds), DIMENSIONS], dim=1)
        finer = functional.cross_entropy(kinds, joined(examples, "kinds").long(), reduction="none")
        wanted = joined(examples, "taught")
        unlike = wanted.norm(dim=1) - (functional.normalize(taught) * wanted).sum(dim=1)
        return (errors.sum(dim=1) + 0.3 * finer + self.recipe.teacher_weight * unlike).mean()

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        outcomes, self._typical_inputs = [], [each for example in examples[:50] for each in live_inputs(example)]
        for example in examples:
            logits, recollection = self.detector.heads(self._embed([example])).numpy(force=True), Recollection()
            blocks, ids = example["rows"].T
            for block in np.unique(blocks):
                terms = recollection.terms(block, ids[blocks == block][1:], logits[blocks == block])
                outcomes.append(Outcome(terms, example["targets"][blocks == block]))
        return calibrate(outcomes, self.classes)

    def one_block(self) -> OneBlock:
        inputs = {
            "power": torch.rand(1, FRAMES, BANDS),
            "masks": torch.rand(2, FRAMES, BANDS),
            "rise": torch.rand(1),
            "state": torch.rand(2, STATE),
        }
        free = {"masks": {0: "streams"}, "state": {0: "streams"}}
        return OneBlock(_Live(self.detector), inputs, ["logits", "next_state"], free, IN_8_BITS, self._typical_inputs)


def live_inputs(example: Example) -> Iterator[dict[str, Array]]:
    for block, power in enumerate(example["amplitude"].astype(np.float32) ** 2):
        masks = example["masks"][example["rows"][:, 0] == block].astype(np.float32)
        state = np.zeros((len(masks), STATE), np.float32)
        yield {"power": power[None], "masks": masks, "rise": example["rise"][block, None], "state": state}


def _some(rows: Tensor, count: int = 32) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]
