"""A trial of DCASE 2017 task 2: one mono recording, in which the onset of one class is to be found."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES, Array
from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.hypotheses import Block
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.thesis.perceptron import FrameScores, PerceptronDetector
from casa.models.data.ambiences import as_background, one_event, with_event
from casa.models.evaluation.events import OnsetRule, likeliest_onset, score_events
from casa.models.evaluation.scenes import Trial
from casa.models.evaluation.scoring import Tally
from casa.records import Scene
from casa.sim.library import read_events
from casa.sim.noise import unit_rms

AMBIENCE_RMS = 0.03
BRIDGED = 1.0
"""Seconds without a detection in the scenes that do not end an event, as in the `events` stage."""


def score_rare_event(trial: Trial, sources: Mapping[str, KnowledgeSource]) -> Tally:
    """A perceptron's onset comes from its frames, and any other detector's from the scenes."""
    name = trial.tags["class"]
    perceptron = next((each for each in sources.values() if isinstance(each, PerceptronDetector)), None)
    pages = _listen(recording_of(trial), Scheduler(sources, [FrameScores if perceptron else Scene], nothing_else=True))
    if name not in (perceptron.outputs.classes if perceptron else pages[0][Scene].classes):
        raise CasaError(f"a condition has no detector of the class '{name}'")
    onset = _from_frames(pages, perceptron, name) if perceptron else _from_scenes(pages, name)
    return score_events(trial.events, [] if onset is None else [(name, onset)])


def recording_of(trial: Trial) -> Array:
    """[samples]. The first source of the trial's scene is the ambience, and the second, if any, holds the event."""
    rng = np.random.default_rng(trial.spec.seed)
    ambience, *others = trial.spec.sources
    length = round(trial.spec.duration / BLOCK_SECONDS) * BLOCK
    samples = as_background(AMBIENCE_RMS * unit_rms(read_events(Path(ambience.sound))), length, rng)
    for source, (label, onset) in zip(others, trial.events, strict=True):
        event = one_event(read_events(Path(source.sound)), rng)
        samples = with_event(samples, event, label, onset, source.snr_db or 0).samples
    return samples


def _listen(samples: Array, scheduler: Scheduler) -> list[Page]:
    still = np.zeros(FRAMES + 1)
    blocks = samples.reshape(-1, BLOCK)
    return [scheduler.process(Block(index, np.stack([block, block]), still)) for index, block in enumerate(blocks)]


def _from_frames(pages: list[Page], perceptron: PerceptronDetector, name: str) -> float | None:
    column = perceptron.outputs.classes.index(name)
    logits = np.concatenate([page[FrameScores].logits[:, column] for page in pages])
    return OnsetRule(*perceptron.model.metadata["onset_rules"][column]).onset(logits)


def _from_scenes(pages: list[Page], name: str) -> float | None:
    scores = np.array([page[Scene].classes[name] for page in pages])
    detected = np.array([name in page[Scene].detected for page in pages])
    return likeliest_onset(scores, detected, BLOCK_SECONDS, BRIDGED)
