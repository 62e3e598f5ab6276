"""Plays one trial to one listener, with the head in the loop, and scores it."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from casa.blackboard import Page
from casa.conventions import BLOCK, HOP, Array, fold
from casa.hypotheses import Extracted, StreamAudio
from casa.knowledge import KnowledgeSource, Neck, Setup
from casa.knowledge_sources.extractor import Extractor
from casa.knowledge_sources.head_control import HeadControl
from casa.models.evaluation import scoring
from casa.models.evaluation.measures import SEPARATION
from casa.models.evaluation.oracles import OracleCount, OracleMasks, OracleTracks, Revealed
from casa.models.evaluation.scenes import Trial
from casa.models.evaluation.separation import score_separation
from casa.models.evaluation.study import Condition, Study
from casa.records import Scene, Source, TrueSource, Truth
from casa.scheduler import Scheduler
from casa.session import Session
from casa.sim.simulation import Simulation

Sources = dict[str, KnowledgeSource]


def detector_metadata(sources: Mapping[str, KnowledgeSource]) -> dict:
    models = (getattr(source, "model", None) for source in sources.values())
    return next((model.metadata for model in models if model and "balanced_thresholds" in model.metadata), {})


def run_trial(
    trial: Trial, study: Study, condition: Condition, build: Callable[[Setup], Sources]
) -> scoring.Tally:
    """The listener is not told which head hears the scene: it assumes the default one."""
    setup, revealed = Setup(neck=Neck(), trust_channels=True), Revealed()
    sources = _prepared(build(setup), setup, condition, revealed)
    metadata = detector_metadata(sources)
    classes = metadata.get("classes", [])
    separating = not SEPARATION.isdisjoint(study.measures)
    simulation = Simulation(trial.spec, setup.head)
    session = Session(Scheduler(sources, [Extracted, StreamAudio] if separating else []), [simulation])
    heard, pages, images = [], [], []
    for arrival in simulation.arrivals():
        assert isinstance(truth := arrival.records[0], Truth)
        revealed.sources, revealed.images = truth.sources, simulation.images
        assert (page := session.step(arrival).page)
        heard.append((truth.sources, page[Scene]))
        if separating:
            pages.append(page)
            images.append(simulation.images)
    thresholds = dict(zip(classes, metadata.get("balanced_thresholds", []), strict=True))

    def says(source: Source, name: str) -> bool:
        return (
            source.scores.get(name, 0) >= thresholds.get(name, 1) if study.balanced else source.label == name
        )

    tally: scoring.Tally = Counter()
    tally.update(scoring.score_directions(heard))
    tally.update(scoring.score_identities(heard))
    tally.update(scoring.score_localized(heard, classes))
    tally.update(scoring.score_streams(heard, classes, says, all_sound=study.scenes == "grid"))
    if separating:
        tally.update(_separation(pages, np.concatenate(images, axis=-1), heard[0][0]))
    return tally


def _prepared(sources: Sources, setup: Setup, condition: Condition, revealed: Revealed) -> Sources:
    """With the condition's head strategy, and its oracles in place of the stages that give the same."""
    oracles: Sources = {}
    if condition.oracle == "count":
        oracles["oracle_count"] = OracleCount(setup, revealed)
    elif condition.oracle != "none":
        oracles["oracle_tracks"] = OracleTracks(setup, revealed, condition.azimuth_error)
        if condition.oracle == "masks":
            oracles["oracle_masks"] = OracleMasks(setup, revealed)
    replaced = {kind for oracle in oracles.values() for kind in oracle.gives}
    for source in sources.values():
        if isinstance(source, HeadControl):
            source.steer(condition.strategy)
        elif isinstance(source, Extractor):
            source.ask_for_all_classes()
    return {name: source for name, source in sources.items() if replaced.isdisjoint(source.gives)} | oracles


def _separation(pages: list[Page], images: Array, truth: list[TrueSource]) -> scoring.Tally:
    def aligned(blocks: list[Array]) -> Array:
        return np.concatenate(blocks, axis=-1)[..., HOP:]

    extracted = dict(
        zip(pages[0][Extracted].targets, aligned([page[Extracted].samples for page in pages]), strict=True)
    )
    known = {
        each.label: image[:, :-HOP]
        for each, image in zip(truth, images, strict=True)
        if each.label in extracted
    }
    detections = Counter(name for page in pages for name in page[Scene].detected)
    return score_separation(
        np.concatenate([page.block.samples for page in pages], axis=-1)[:, :-HOP],
        {str(label): image for label, image in known.items()},
        extracted,
        {name for name, blocks in detections.items() if blocks > 1},
        aligned([_nearest_stream(page, truth[0]) for page in pages]),
    )


def _nearest_stream(page: Page, target: TrueSource) -> Array:
    audio = page[StreamAudio]
    distances = {each.id: abs(fold(each.azimuth) - fold(target.azimuth)) for each in page[Scene].sources}
    near = [
        (distances[each], row)
        for row, each in enumerate(audio.ids.tolist())
        if distances[each] <= scoring.NEAR
    ]
    return audio.samples[min(near)[1]] if near else np.zeros((2, BLOCK), np.float32)
