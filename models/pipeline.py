"""Runs the live knowledge sources over a training scene, so that later stages learn from their real errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from casa.blackboard import Page
from casa.conventions import BLOCK, FRAMES, Array, fold, separation
from casa.hypotheses import Block, Masks, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.channel_check import ChannelCheck
from casa.knowledge_sources.front_end.spectral import CueSource, SpectraSource
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.localizer import Localizer
from casa.knowledge_sources.own_noise import OwnNoiseSource
from casa.knowledge_sources.segregation.learned_masks import LearnedMasks
from casa.knowledge_sources.source_count import SourceCounter
from casa.knowledge_sources.tracker import Tracker
from casa.models import SHIPPED
from casa.models.mixtures import Mixture
from casa.scheduler import Scheduler


def shipped(kind: type[LearnedSource], setup: Setup) -> LearnedSource:
    return kind(setup, kind.Options(model=SHIPPED / f"{kind.kind}.onnx"))


def listen_to(mixture: Mixture, more: Mapping[str, Any] | None = None) -> list[Page]:
    """One page a block, from the shipped models up to the masks. `more` adds makers of further stages."""
    setup = Setup(head=mixture.assumed_head, own_noise=mixture.own_noise, trust_channels=True)
    plain = (ChannelCheck, SpectraSource, OwnNoiseSource, CueSource, SourceCounter, Tracker)
    sources: dict[str, KnowledgeSource] = {kind.__name__: kind(setup) for kind in plain}
    sources |= {kind.__name__: shipped(kind, setup) for kind in (Localizer, LearnedMasks)}
    scheduler = Scheduler(sources | {name: make(setup) for name, make in (more or {}).items()}, [Masks])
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
    distance = lateral + 0.05 * separation(heard, true)
    return (distance == distance.min(axis=0, initial=np.inf)) & (lateral <= 20)
