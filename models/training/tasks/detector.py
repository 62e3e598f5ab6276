"""Training the detector on the mixture and on the streams that the real pipeline makes of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from casa.conventions import FRAMES, Array
from casa.hypotheses import Cues, Masks, Spectra, Tracks
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.identification.detectors import active_masks, mixture_mask, relative_power
from casa.knowledge_sources.identification.fusion import Recollection
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.data.spectral_augmentation import disguised
from casa.models.networks.detector import EMBEDDING, STATE, DetectorNetwork
from casa.models.publishing.thresholds import Outcome, choose_thresholds
from casa.models.training.aids import Aids
from casa.models.training.recipe import DetectorRecipe
from casa.models.training.tasks.identification import IdentificationTask, maybe_cut_off
from casa.models.training.tasks.task import Example, OneBlock, half, joined
from casa.models.training.teacher import Imitation

KIND_WEIGHT = 0.6
"""Of the kinds' loss, against that of the classes."""
IN_8_BITS = (*(f"/convolutions/convolutions.{index}" for index in range(2, 6)), "/moment")
"""The first convolution stays as it is: it would gain no time, and treble the error."""
_TYPICAL_SCENES = 50
_OLD_MEMORY = np.array([0.6, 0.2])
"""The share of mixtures, and of streams, that start with the memory of another sound."""


class _Live(nn.Module):
    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, power: Tensor, masks: Tensor, rise: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        embeddings, states = self.network.remember(self.network.hear(power, masks, rise)[None], state)
        return self.network.heads(embeddings[0]), states[0], self.network.kinds(embeddings[0])


class DetectorTask(IdentificationTask):
    """Each stream's blocks pass through the network's memory in order, as they do live."""

    def __init__(self, recipe: DetectorRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.detector = DetectorNetwork(len(self.classes), len(self.kinds))
        self.imitation = Imitation(EMBEDDING)
        self.network = nn.ModuleList([self.detector, self.imitation])
        self._old_states = torch.zeros(2, 1, STATE)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example:
        maybe_cut_off(mixture, rng)
        pages = self.pipeline.listen(mixture)
        ids, masks = [], []
        for page in pages:
            streams, own_masks = active_masks(page[Masks], page[Tracks], page[Spectra])
            ids.append(streams)
            masks += [mixture_mask(page[Cues]), own_masks]
        return self.targets(mixture, pages, ids) | {
            "amplitude": half(np.sqrt(np.concatenate([relative_power(page[Spectra]) for page in pages]))),
            "rise": np.concatenate([page[Cues].rise for page in pages]),
            "masks": half(np.concatenate(masks)),
        }

    def prepare(self, examples: list[Example]) -> None:
        self.imitation.fit(joined(examples, "taught"))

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
            state = old * (torch.rand(len(state)) < torch.as_tensor(_OLD_MEMORY[is_stream]))[:, None]
        heard = self.detector.hear(power, masks, rise[scene, block]).float()
        padded = torch.zeros(step.max() + 1, len(state), EMBEDDING)
        padded[step, sequence] = heard
        embeddings, states = self.detector.remember(padded, state)
        if self.network.training and is_stream.any():
            last = states[np.bincount(sequence) - 1, np.arange(len(state))].detach().float()
            self._old_states = torch.stack([_some(last[np.flatnonzero(is_stream == kind)]) for kind in (0, 1)])
        return embeddings[step, sequence]

    def loss(self, examples: list[Example]) -> Tensor:
        embeddings = self._embed(examples)
        classes = self.class_loss(self.detector.heads(embeddings), joined(examples, "classes"))
        kinds = self.kind_loss(self.detector.kinds(embeddings), joined(examples, "kinds"))
        imitation = self.imitation(embeddings, joined(examples, "taught"))
        return (classes + KIND_WEIGHT * kinds + self.recipe.teacher_weight * imitation).mean()

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        self._typical_inputs = [each for example in examples[:_TYPICAL_SCENES] for each in live_inputs(example)]
        outcomes, kind_logits = [], []
        for example in examples:
            embeddings = self._embed([example])
            logits = self.detector.heads(embeddings).numpy(force=True)
            kind_logits.append(self.detector.kinds(embeddings).numpy(force=True))
            recollection = Recollection()
            blocks, ids = example["rows"].T
            for block in np.unique(blocks):
                terms = recollection.terms(block, ids[blocks == block][1:], logits[blocks == block])
                outcomes.append(Outcome(terms, example["classes"][blocks == block]))
        metadata = choose_thresholds(outcomes, self.classes)
        metadata["kinds"] = self.kinds
        kinds = np.concatenate([example["kinds"] for example in examples])
        metadata["scores"]["kinds_right"] = self.kind_accuracy(np.concatenate(kind_logits), kinds)
        return metadata

    def one_block(self) -> OneBlock:
        inputs = {
            "power": torch.rand(1, FRAMES, BANDS),
            "masks": torch.rand(2, FRAMES, BANDS),
            "rise": torch.rand(1),
            "state": torch.rand(2, STATE),
        }
        free = {"masks": {0: "streams"}, "state": {0: "streams"}}
        return OneBlock(
            _Live(self.detector), inputs, ["logits", "next_state", "kind_logits"], free, IN_8_BITS, self._typical_inputs
        )


def live_inputs(example: Example) -> Iterator[dict[str, Array]]:
    for block, power in enumerate(example["amplitude"].astype(np.float32) ** 2):
        masks = example["masks"][example["rows"][:, 0] == block].astype(np.float32)
        state = np.zeros((len(masks), STATE), np.float32)
        yield {"power": power[None], "masks": masks, "rise": example["rise"][block, None], "state": state}


def _some(rows: Tensor, count: int = 32) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]
