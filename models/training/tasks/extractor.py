"""Training the extractor on what the real pipeline makes of a scene, its wrong labels included."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from casa.audio.stft import BINS, Stft
from casa.conventions import FRAMES
from casa.errors import CasaError
from casa.hypotheses import Masks, Spectra
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN, BANDS
from casa.knowledge_sources.identification.detectors import Detector
from casa.knowledge_sources.segregation.extractor import HINT_MAPS, HINT_SCORES, class_hints, spectra_input
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.networks.extractor import ExtractorNetwork
from casa.models.training.aids import Aids
from casa.models.training.recipe import ExtractorRecipe
from casa.models.training.tasks.task import Example, OneBlock, Task, half, in_batches, stacked
from casa.records import Scene

ABSENT = 0.12
"""The share of questions for a class that is not in the scene."""


class _Live(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, spectra: Tensor, hints: Tensor, scores: Tensor, label: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.network(spectra, hints, scores[:, None], label, state)


class ExtractorTask(Task):
    """An example holds a question for each class in its scene and for one that is not; a step asks one."""

    reads = (Spectra, Masks, Scene)

    def __init__(self, recipe: ExtractorRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        detectors = [stage for stage in self.pipeline.stages.values() if isinstance(stage, Detector)]
        if not detectors:
            raise CasaError(f"{recipe.preset}: the extractor learns from a detector, and this preset has none")
        self.classes = list(detectors[0].outputs.classes)
        self.network = self.extractor = ExtractorNetwork(len(self.classes), recipe.extractor)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example | None:
        labels = np.array([sound.label for sound in mixture.sounds])
        if not (present := [name for name in self.classes if name in labels]):
            return None
        pages = self.pipeline.listen(mixture)
        # The absent class is often the one that the detector is most tempted by.
        absent = [name for name in self.classes if name not in present]
        temptation = np.array([max(page[Scene].classes[name] for page in pages) for name in absent]) + 0.05
        asked = [*present, str(rng.choice(absent, p=temptation / temptation.sum()))]
        hints, scores = zip(*(class_hints(asked, page[Scene], page[Masks]) for page in pages), strict=True)
        spectra = np.concatenate([page[Spectra].bins for page in pages], axis=1)
        power = spectra.real**2 + spectra.imag**2 + 1e-12
        targets = Stft().process(np.stack([mixture.images[labels == name].sum(axis=0) for name in present]))
        best = np.pad((targets * spectra.conj()).real / power, ((0, 1), (0, 0), (0, 0), (0, 0))).clip(-1, 2)
        energy = np.r_[(targets.real**2 + targets.imag**2).mean(axis=(1, 2, 3)), 0]
        shared = {
            "spectra": half(np.concatenate([spectra_input(page[Spectra])[0] for page in pages], axis=1)),
            "amplitude": half(np.sqrt(power / power.mean())),
        }
        rows = zip(
            asked,
            half(np.concatenate(hints, axis=2)),
            np.stack(scores, 1),
            half(best),
            energy / power.mean(),
            strict=True,
        )
        names = ("hints", "scores", "best", "energy")
        return {
            "questions": [
                shared | dict(zip(names, row, strict=True), label=self.classes.index(name)) for name, *row in rows
            ]
        }

    def _errors(self, questions: list[Example], plain: bool = False) -> tuple[Tensor, Tensor]:
        """The energies of the estimate's error and of the mixture's, relative to the mixture's own."""
        gains = (hints := stacked(questions, "hints"))[:, :2]
        if plain:
            gains = gains[..., BAND_OF_BIN]
        else:
            inputs = (
                stacked(questions, "spectra"),
                hints,
                stacked(questions, "scores"),
                stacked(questions, "label").long(),
            )
            gains = self.network(*inputs, self.extractor.initial_state(len(questions)))[0]
        power, best, units = stacked(questions, "amplitude") ** 2, stacked(questions, "best"), (1, 2, 3)
        unreachable = (stacked(questions, "energy") - (power * best**2).mean(dim=units)).clamp(min=0)
        return tuple(unreachable + (power * (each - best) ** 2).mean(dim=units) for each in (gains, 1))  # type: ignore[return-value]

    def loss(self, examples: list[Example]) -> Tensor:
        with torch.device("cpu"):
            questions = [
                own[-1 if torch.rand(()) < ABSENT else int(torch.randint(len(own) - 1, ()))]
                for own in (example["questions"] for example in examples)
            ]
        energy = stacked(questions, "energy")
        return torch.log10(self._errors(questions)[0] + 0.01 * energy + torch.where(energy > 0, 1e-3, 2e-2)).mean()

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        questions = [question for example in examples for question in example["questions"]]
        present, scores = stacked(questions, "energy") > 0, {}
        for name, plain in (("", False), ("plain_", True)):
            errors = [self._errors(some, plain) for some in in_batches(questions)]
            error, unmasked = map(torch.cat, zip(*errors, strict=True))
            scores[f"{name}sdri_db"] = 10 * torch.log10(unmasked / error)[present & (unmasked > 0.05)].mean()
            scores[f"{name}absent_db"] = 10 * torch.log10(error[~present] + 1e-4).mean()
        return {"classes": self.classes, "scores": {name: round(float(each), 2) for name, each in scores.items()}}

    def one_block(self) -> OneBlock:
        inputs = {
            "spectra": torch.randn(1, 4, FRAMES, BINS),
            "hints": torch.rand(2, HINT_MAPS, FRAMES, BANDS),
            "scores": torch.rand(2, HINT_SCORES),
            "label": torch.tensor([0, len(self.classes) - 1]),
            "state": torch.rand_like(self.extractor.initial_state(2)),
        }
        free = {name: {0: "labels"} for name in inputs if name != "spectra"}
        return OneBlock(_Live(self.network), inputs, ["gains", "next_state"], free)
