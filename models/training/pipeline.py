"""Runs a preset's live stages over a training scene, so that later stages learn from their real errors."""

from collections.abc import Iterable
from typing import Any, Protocol, Self

import numpy as np

from casa.conventions import BLOCK, FRAMES
from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.heads import default_head
from casa.hypotheses import AzimuthDistribution, Block
from casa.knowledge import KnowledgeSource, Setup
from casa.models.data.mixtures import Mixture


class Preset(Protocol):
    """What training needs of a preset. Presets are read one layer up, in `casa.launch`."""

    def changed(self, name: str, **options: Any) -> Self:
        """With these options set on one line."""
        ...

    def build(self, setup: Setup) -> dict[str, KnowledgeSource]:
        """Its stages, by the names of their lines."""
        ...

    def model_hashes(self) -> dict[str, str]:
        """The SHA-256 of each line's model file."""
        ...


class Pipeline:
    """The stages of a preset that lead up to some hypotheses, and no others."""

    def __init__(self, preset: Preset, asked_for: Iterable[type]) -> None:
        self._asked_for = tuple(asked_for)
        every_stage = preset.build(Setup())
        self.stages = self._scheduler(every_stage).sources
        for name in every_stage.keys() - self.stages.keys():
            preset = preset.changed(name, enabled=False)
        self.preset = preset
        # The thesis's system knows one head, and fitting its masks to each scene's would take longer than the scene.
        self._knows_one_head = any(AzimuthDistribution in stage.gives for stage in self.stages.values())

    def listen(self, mixture: Mixture) -> list[Page]:
        """One page a block, from stages that have heard nothing before."""
        head = default_head() if self._knows_one_head else mixture.assumed_head
        setup = Setup(head=head, own_noise=mixture.own_noise, trust_channels=True)
        scheduler = self._scheduler(self.preset.build(setup))
        blocks = np.split(mixture.ears, mixture.ears.shape[1] // BLOCK, axis=1)
        return [
            scheduler.process(Block(index, samples, mixture.yaw[index * FRAMES :][: FRAMES + 1]))
            for index, samples in enumerate(blocks)
        ]

    def _scheduler(self, stages: dict[str, KnowledgeSource]) -> Scheduler:
        return Scheduler(stages, self._asked_for, nothing_else=True)
