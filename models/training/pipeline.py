"""Runs a preset's live stages over a training scene, so that later stages learn from their real errors."""

from collections.abc import Iterable
from typing import Any, Protocol, Self

import numpy as np

from casa.conventions import BLOCK, FRAMES
from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.heads import default_head
from casa.hypotheses import BinauralCues, Block, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.models.data.mixtures import Mixture
from casa.models.evaluation.oracles import OracleTracks, Revealed
from casa.records import TrueSource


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
    """The stages of a preset that lead up to some hypotheses, and no others.

    With `true_directions`, the scene's truth stands in for the stages that find and follow the sources.
    """

    def __init__(self, preset: Preset, asked_for: Iterable[type], true_directions: bool = False) -> None:
        self._asked_for = tuple(asked_for)
        self._truth = Revealed() if true_directions else None
        every_stage = preset.build(Setup())
        self.stages = self._scheduler(every_stage).sources
        for name in every_stage.keys() - self.stages.keys():
            preset = preset.changed(name, enabled=False)
        self.preset = preset
        # The thesis's system knows one head, and fitting its masks to each scene's would take longer than the scene.
        self._knows_one_head = any(BinauralCues in stage.gives for stage in self.stages.values())

    def listen(self, mixture: Mixture) -> list[Page]:
        """One page a block, from stages that have heard nothing before."""
        head = default_head() if self._knows_one_head else mixture.assumed_head
        setup = Setup(head=head, own_noise=mixture.own_noise, trust_channels=True)
        scheduler = self._scheduler(self.preset.build(setup))
        pages = []
        for index, samples in enumerate(np.split(mixture.ears, mixture.ears.shape[1] // BLOCK, axis=1)):
            block = Block(index, samples, mixture.yaw[index * FRAMES :][: FRAMES + 1])
            if self._truth:
                self._truth.sources = _true_sources(mixture, block)
            pages.append(scheduler.process(block))
        return pages

    def _scheduler(self, stages: dict[str, KnowledgeSource]) -> Scheduler:
        if self._truth:
            stages = {name: stage for name, stage in stages.items() if Tracks not in stage.gives}
            stages["oracle_tracks"] = OracleTracks(Setup(), self._truth, azimuth_error=0, count_error=0, seed=0)
        return Scheduler(stages, self._asked_for, nothing_else=True)


def _true_sources(mixture: Mixture, block: Block) -> list[TrueSource]:
    azimuths = mixture.block_azimuths[:, block.index]
    levels = mixture.activity_db[:, block.index]
    return [
        TrueSource(name="", label=None, azimuth=azimuth, world_azimuth=azimuth + block.head_yaw, activity_db=level)
        for azimuth, level in zip(azimuths, levels, strict=True)
    ]
