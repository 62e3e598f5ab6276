"""YAMNet as a teacher: its answer to each augmented, dry excerpt is an extra target for a detector."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.conventions import BLOCK, Array
from casa.errors import CasaError
from casa.knowledge_sources.identification.yamnet import TAGS, WINDOW, Yamnet
from casa.models.data.mixtures import Mixture

BLOCKS_A_WINDOW = 2
_SILENT_DB = -30
"""Under a sound's loudest block. The teacher is not asked about a window below this."""


class Teacher:
    """Without a `weight` it gives no answers, and needs no file."""

    def __init__(self, file: Path | None, weight: float) -> None:
        if weight and not file:
            raise CasaError("this recipe learns from a teacher: give --teacher yamnet.tflite")
        self._network = Yamnet(file) if file and weight else None

    def answer(self, samples: Array) -> Array:
        """[TAGS] float16: the logits of the loudest window of some dry samples."""
        if not self._network:
            return np.zeros(TAGS, np.float16)
        windows = [samples[start : start + WINDOW] for start in range(0, len(samples) - WINDOW, WINDOW // 4)]
        return self._network.hear(max(windows, key=lambda window: float(window @ window)))[0].astype(np.float16)

    def answers(self, mixture: Mixture) -> Array:
        """[sources, blocks, TAGS]: the logits of the window that each block lies in; 0 where there is none."""
        answers = np.zeros((*mixture.activity_db.shape, TAGS), np.float32)
        if not self._network:
            return answers
        for source, sound in enumerate(mixture.sounds):
            for first in range(0, answers.shape[1] - 1, BLOCKS_A_WINDOW):
                blocks = slice(first, first + BLOCKS_A_WINDOW)
                if mixture.activity_db[source, blocks].max() > _SILENT_DB:
                    answers[source, blocks] = self._network.hear(sound.samples[first * BLOCK :][:WINDOW])[0]
        return answers


class Imitation(nn.Module):
    """A linear layer that predicts the teacher's answer from an embedding. It serves training only."""

    usual: Tensor

    def __init__(self, embedding: int) -> None:
        super().__init__()
        self.predict = nn.Linear(embedding, TAGS)
        self.register_buffer("usual", torch.zeros(TAGS))

    def fit(self, answers: Tensor) -> None:
        """Take the mean of [n, TAGS], so that the loss is about what sets a sound apart."""
        given = answers.any(dim=1)
        self.usual = answers.sum(dim=0) / given.sum().clamp(min=1)

    def forward(self, embeddings: Tensor, answers: Tensor) -> Tensor:
        """[n] losses, 1 - cos(prediction, answer - usual); 0 for a row without an answer."""
        likeness = functional.cosine_similarity(self.predict(embeddings).float(), answers - self.usual)
        return torch.where(answers.any(dim=1), 1 - likeness, 0)
