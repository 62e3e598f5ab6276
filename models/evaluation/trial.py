"""Plays one trial to one listener, with the head in the loop, and scores it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from casa.conventions import BLOCK, BLOCK_SECONDS, HOP, RATE, Array, fold
from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.engine.session import Session
from casa.hypotheses import Extracted, MixtureScores, StreamAudio, StreamScores
from casa.knowledge import FastSource, KnowledgeSource, Neck, Setup
from casa.knowledge_sources.control.head_control import HeadControl
from casa.knowledge_sources.identification.detectors import Detector
from casa.knowledge_sources.reflex.hypotheses import Glance
from casa.knowledge_sources.reflex.orienting import Orienting
from casa.knowledge_sources.segregation.hindsight import Passage
from casa.models.evaluation import scoring
from casa.models.evaluation.alerts import Clip, score_alerts
from casa.models.evaluation.oracles import OracleCount, OracleMasks, OracleTracks, Revealed
from casa.models.evaluation.orienting import score_orienting
from casa.models.evaluation.rare_events import score_rare_event
from casa.models.evaluation.scenes import NO_TAG, Trial
from casa.models.evaluation.separation import score_extraction, sdr
from casa.models.evaluation.study import Condition, Study
from casa.records import Alert, Event, NeckCommand, Record, Scene, Source, TrueSource, Truth
from casa.sim.library import read_events
from casa.sim.simulation import Simulation

Sources = dict[str, KnowledgeSource]
DETECTED_SECONDS = 1.0
"""A class that is detected for so long counts as heard in a trial."""


def detector_metadata(sources: Mapping[str, KnowledgeSource], preferred: type = MixtureScores) -> dict[str, Any]:
    """Of the detector that gives `preferred`, or else of the other one."""
    detectors = [source for source in sources.values() if isinstance(source, Detector)]
    return max(detectors, key=lambda each: preferred in each.gives).model.metadata if detectors else {}


@dataclass
class _Played:
    """What a trial gave, block by block."""

    heard: list[tuple[list[TrueSource], Scene]] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    yaws: list[Array] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    images: list[Array] = field(default_factory=list)
    """These two are kept only where sound is scored."""


def run_trial(trial: Trial, study: Study, condition: Condition, build: Callable[[Setup], Sources]) -> scoring.Tally:
    """The listener is not told which head hears the scene: it assumes the default one."""
    setup = Setup(neck=Neck(limit=trial.spec.robot.limit, speed=trial.spec.robot.speed), trust_channels=True)
    if study.scenes == "rare_events":
        sources = build(setup)
        return score_rare_event(trial, sources) + _score_weights(detector_metadata(sources))
    revealed = Revealed()
    sources = _with_oracles(build(setup), setup, condition, revealed, trial.spec.seed)
    separates = "stream_sdri" in study.measures
    scheduler = Scheduler(sources, [StreamAudio] if separates else [])
    simulation = Simulation(trial.spec, setup.head, read=read_events)
    # Any stage of a user's may command the neck, and `still` holds against them all.
    session = Session(scheduler, [] if condition.strategy == "still" else [simulation])
    played = _play(simulation, session, revealed, keep_sound=separates or study.extracts)
    first_truth, _ = played.heard[0]

    classes = study.classes or detector_metadata(sources).get("classes", [])
    tally = _score_scenes(played.heard, study, classes, sources)
    if study.scenes == "alone":
        said = [record for record in played.records if isinstance(record, Event | Alert)]
        tally.update(score_alerts(_lone_clip(trial, study), said, classes))
    if study.scenes == "orienting":
        (talker,) = trial.spec.sources
        assert talker.schedule and talker.azimuth is not None
        tally.update(score_orienting(np.concatenate(played.yaws), talker.azimuth, talker.schedule[0][0]))
    if separates:
        tally.update(_score_stream(played.pages, _joined(played.images), first_truth[0]))
    if study.extracts:
        tally.update(_score_extraction(played, _joined(played.images), first_truth))
    return tally


def _turns_within_blocks(source: KnowledgeSource) -> bool:
    """Only then is a block worth rendering tick by tick. `Orienting` acts under the strategy `face` alone."""
    if isinstance(source, HeadControl):
        return source.options.strategy == "face"
    return isinstance(source, FastSource) and NeckCommand in source.gives and type(source) is not Orienting


def _play(simulation: Simulation, session: Session, revealed: Revealed, keep_sound: bool) -> _Played:
    played = _Played()
    ticking = any(map(_turns_within_blocks, session.scheduler.sources.values()))
    for arrival in simulation.arrivals(ticking=ticking):
        if not arrival.block:
            played.records += session.step(arrival).records
            continue
        (truth,) = arrival.records
        assert isinstance(truth, Truth)
        revealed.sources = truth.sources
        revealed.images = simulation.images
        step = session.step(arrival)
        assert step.page
        played.heard.append((truth.sources, step.page[Scene]))
        played.records += step.records
        played.yaws.append(arrival.block.yaw[:-1])
        if keep_sound:
            played.pages.append(step.page)
            played.images.append(simulation.images)
    played.records += session.finish().records
    return played


def _score_scenes(heard: scoring.Heard, study: Study, classes: list[str], sources: Sources) -> scoring.Tally:
    """Everything that the scenes alone show: directions, ids and classes."""
    metadata = detector_metadata(sources)
    thresholds = _by_class(detector_metadata(sources, StreamScores), "balanced_thresholds")
    class_thresholds = _by_class(metadata, "balanced_class_thresholds")

    def detects(scene: Scene, name: str) -> bool:
        balanced = study.balanced and name in class_thresholds
        return scene.classes.get(name, 0) >= class_thresholds[name] if balanced else name in scene.detected

    def says(source: Source, name: str) -> bool:
        return source.scores.get(name, 0) >= thresholds.get(name, 1) if study.balanced else source.label == name

    tally: scoring.Tally = Counter()
    tally.update(scoring.score_directions(heard))
    tally.update(scoring.score_doubt(heard))
    tally.update(scoring.score_identities(heard))
    tally.update(scoring.score_localized(heard, classes))
    tally.update(scoring.score_streams(heard, classes, says, all_sound=study.scenes == "grid"))
    tally.update(scoring.score_classes(heard, classes, detects))
    tally.update(_score_weights(metadata))
    return tally


def _score_weights(metadata: dict[str, Any]) -> scoring.Tally:
    scores = metadata.get("scores", {})
    return Counter(models=1, inactivity=scores["inactivity"]) if "inactivity" in scores else Counter()


def _lone_clip(trial: Trial, study: Study) -> Clip:
    (source,) = trial.spec.sources
    assert source.azimuth is not None
    tag = None if trial.tags["tag"] == NO_TAG else trial.tags["tag"]
    seconds = min(len(read_events(Path(source.sound))) / RATE, study.seconds)
    return Clip(trial.tags["class"], tag, source.azimuth, seconds)


def _by_class(metadata: dict[str, Any], key: str) -> dict[str, float]:
    return dict(zip(metadata["classes"], metadata[key], strict=True)) if key in metadata else {}


def _with_oracles(sources: Sources, setup: Setup, condition: Condition, revealed: Revealed, seed: int) -> Sources:
    """With the condition's oracles in place of the stages that give the same."""
    oracles: Sources = {}
    if condition.oracle == "count":
        oracles["oracle_count"] = OracleCount(setup, revealed)
    elif condition.oracle != "none":
        oracles["oracle_tracks"] = OracleTracks(setup, revealed, condition.azimuth_error, condition.count_error, seed)
        if condition.oracle == "masks":
            oracles["oracle_masks"] = OracleMasks(setup, revealed)
    replaced = {kind for oracle in oracles.values() for kind in oracle.gives}
    if not condition.reflex:
        replaced.add(Glance)
    return {name: source for name, source in sources.items() if replaced.isdisjoint(source.gives)} | oracles


def _joined(blocks: list[Array], lagging: bool = False) -> Array:
    """Separated sound lags by a hop, so it loses its first hop and the rest their last."""
    joined = np.concatenate(blocks, axis=-1)
    return joined[..., HOP:] if lagging else joined[..., :-HOP]


def _score_stream(pages: list[Page], images: Array, target: TrueSource) -> scoring.Tally:
    stream = _joined([_nearest_stream(page, target) for page in pages], lagging=True)
    gain = sdr(stream, images[0]) - sdr(_joined([page.block.samples for page in pages]), images[0])
    return Counter({"streams_scored": 1, "stream_sdri": gain})


def _extracted(played: _Played) -> dict[str, Array]:
    """Each class's sound, from whichever extractor has run."""
    pages = played.pages
    given = [*(each for page in pages for each in page.posted), *played.records]
    if passages := [each for each in given if isinstance(each, Passage)]:
        return dict(zip(passages[0].targets, _joined([each.sounds for each in passages]), strict=True))
    sounds = _joined([page[Extracted].samples for page in pages], lagging=True)
    return dict(zip(pages[0][Extracted].targets, sounds, strict=True))


def _score_extraction(played: _Played, images: Array, truth: list[TrueSource]) -> scoring.Tally:
    pages = played.pages
    extracted = _extracted(played)
    known = {str(each.label): image for each, image in zip(truth, images, strict=True) if each.label in extracted}
    detections = Counter(name for page in pages for name in page[Scene].detected)
    tagged = {name for name, blocks in detections.items() if blocks * BLOCK_SECONDS >= DETECTED_SECONDS}
    return score_extraction(_joined([page.block.samples for page in pages]), known, extracted, tagged)


def _nearest_stream(page: Page, target: TrueSource) -> Array:
    audio = page[StreamAudio]
    distances = {each.id: abs(fold(each.azimuth) - fold(target.azimuth)) for each in page[Scene].sources}
    near = [(distances[each], row) for row, each in enumerate(audio.ids.tolist()) if distances[each] <= scoring.NEAR]
    return audio.samples[min(near)[1]] if near else np.zeros((2, BLOCK), np.float32)
