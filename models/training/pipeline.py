"""Runs the live knowledge sources over a training scene, so that later stages learn from their real errors."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from casa.conventions import BLOCK, FRAMES, Array, angle_between, fold
from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.heads import default_head
from casa.hypotheses import Block, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.front_end import auditory
from casa.knowledge_sources.front_end.channel_check import ChannelCheck
from casa.knowledge_sources.front_end.own_noise import OwnNoiseSource
from casa.knowledge_sources.front_end.spectral import CueSource, SpectraSource
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.localization.localizer import Localizer
from casa.knowledge_sources.localization.source_count import SourceCounter
from casa.knowledge_sources.segregation.gaussian_masks import GaussianMasks
from casa.knowledge_sources.segregation.learned_masks import LearnedMasks
from casa.knowledge_sources.thesis.band_localizer import BandLocalizer
from casa.knowledge_sources.thesis.confusion import ConfusionSolver
from casa.knowledge_sources.thesis.feature_count import FeatureCount
from casa.knowledge_sources.thesis.peak_streams import PeakStreams
from casa.knowledge_sources.tracking.tracker import Tracker
from casa.models import SHIPPED
from casa.models.data.mixtures import Mixture

SOUNDING_DB, SILENT_DB = -15, -30
"""Between these levels under a source's loudest block, the mixture's answer is not judged."""
Stages = tuple[type[KnowledgeSource], ...]
STREAMS: Stages = (
    ChannelCheck,
    SpectraSource,
    OwnNoiseSource,
    CueSource,
    Localizer,
    SourceCounter,
    Tracker,
    LearnedMasks,
)
THESIS_FRONT_END: Stages = (
    SpectraSource,
    auditory.LevelSource,
    auditory.HairCellSource,
    auditory.RatemapSource,
    auditory.OnsetSource,
    auditory.SpectralFeatureSource,
    auditory.ModulationSource,
    auditory.BinauralSource,
)
THESIS_DIRECTIONS: Stages = *THESIS_FRONT_END, ChannelCheck, BandLocalizer, ConfusionSolver
THESIS_STREAMS: Stages = *THESIS_DIRECTIONS, FeatureCount, PeakStreams, GaussianMasks


def _stage(kind: type[KnowledgeSource], setup: Setup, models: Mapping[str, Path]) -> KnowledgeSource:
    if issubclass(kind, LearnedSource):
        return kind(setup, kind.Options(model=models.get(kind.kind, SHIPPED / f"{kind.kind}.onnx")))
    return kind(setup)


def listen_to(
    mixture: Mixture, stages: Stages = STREAMS, asked_for: Iterable[type] = (), models: Mapping[str, Path] | None = None
) -> list[Page]:
    """One page a block. `models` holds, by kind, the files to use in place of the shipped ones."""
    # The thesis's system knows one head, and fitting its masks to each scene's would take longer than the scene.
    head = default_head() if BandLocalizer in stages else mixture.assumed_head
    setup = Setup(head=head, own_noise=mixture.own_noise, trust_channels=True)
    scheduler = Scheduler({kind.__name__: _stage(kind, setup, models or {}) for kind in stages}, asked_for)
    return [
        scheduler.process(Block(index, samples, mixture.yaw[index * FRAMES :][: FRAMES + 1]))
        for index, samples in enumerate(mixture.ears.reshape(2, -1, BLOCK).swapaxes(0, 1))
    ]


def nearest_streams(mixture: Mixture, page: Page, ids: list[int]) -> Array:
    """[streams, sources]: True where a stream is the nearest to a source, within 20° of lateral angle."""
    world = {track.id: track.world_azimuth for track in page[Tracks].tracks}
    heard = np.array([world[each] for each in ids])[:, None] - page.block.head_yaw
    true = mixture.block_azimuths[:, page.block.index]
    lateral = np.abs(fold(heard) - fold(true))
    distance = lateral + 0.05 * angle_between(heard, true)
    return (distance == distance.min(axis=0, initial=np.inf)) & (lateral <= 20)


def detector_targets(mixture: Mixture, page: Page, ids: list[int], classes: list[str]) -> tuple[Array, Array]:
    """For the mixture and then each stream: its targets [rows, classes], and which sources it holds."""
    index, is_class = page.block.index, mixture.is_class(classes)
    recent = mixture.activity_db[:, max(0, index - 1) : index + 1].max(axis=1) > SILENT_DB
    held = np.vstack([mixture.activity_db[:, index] > SOUNDING_DB, nearest_streams(mixture, page, ids) & recent])
    targets = (held @ is_class).clip(max=1)
    targets[0, (targets[0] == 0) & (recent @ is_class > 0)] = np.nan
    return targets, held
