"""Puts tracks, levels and class scores together: what is where."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from casa.conventions import wrap
from casa.engine.blackboard import View
from casa.hypotheses import Calibration, Masks, MixtureScores, StreamScores, Track, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.identification.fusion import Recollection, class_rule, fused_scores
from casa.records import Scene, Source

KEEP_LABEL = 0.7
"""A source keeps its label down to this share of the threshold, so that the label does not flicker."""
_Identity = tuple[str | None, dict[str, float]]


class SceneComposer(KnowledgeSource):
    wants = (Tracks, Masks, MixtureScores, StreamScores)
    gives = (Scene,)

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._identities: dict[int, _Identity] = {}
        self._recollection = Recollection()

    def run(self, board: View) -> Iterator[Scene]:
        block, found, masks = board.block, board.get(Tracks), board.get(Masks)
        tracks = found.tracks if found else ()
        self._identities = {track.id: self._identities.get(track.id, (None, {})) for track in tracks}
        classes, detected = self._classify(block.index, board.get(MixtureScores), board.get(StreamScores))
        levels = dict(zip(masks.ids.tolist(), masks.level_db.tolist(), strict=True)) if masks else {}
        yield Scene(
            input=self.setup.input,
            block=block.index,
            start=block.start,
            end=block.end,
            stamp=block.stamp,
            head_yaw=_degrees(block.head_yaw),
            count=sum(track.active for track in tracks),
            sources=[self._source(track, block.head_yaw, levels.get(track.id)) for track in tracks],
            classes=classes,
            detected=detected,
            missing=board.missing,
        )

    def _classify(
        self, block: int, mixture: MixtureScores | None, streams: StreamScores | None
    ) -> tuple[dict[str, float], list[str]]:
        """The block's scores and decisions. Also brings each active source's identity up to date."""
        if not (either := mixture or streams):
            return {}, []
        calibration, of_streams = either.calibration, (streams or either).calibration
        if mixture and streams and mixture.calibration.classes != streams.calibration.classes:
            raise ValueError("the mixture and stream detectors must have the same classes")
        stream_logits = streams.logits if streams else np.zeros((0, len(calibration.classes)))
        mixture_logits = mixture.logits if mixture else stream_logits.max(axis=0, initial=-30)
        ids = streams.ids.tolist() if streams else []
        terms = self._recollection.terms(block, ids, np.concatenate([mixture_logits[None], stream_logits]))
        scores = fused_scores(terms, of_streams.fusion["streams"], calibration.fusion[class_rule(terms)])
        classes, *by_stream = (dict(zip(calibration.classes, row, strict=True)) for row in scores.round(4).tolist())
        for each, own in zip(ids, by_stream, strict=True):
            self._identities[each] = _label(own, self._identities[each][0], of_streams), own
        passed = zip(classes.items(), calibration.class_thresholds, strict=True)
        return classes, [name for (name, score), threshold in passed if score >= threshold]

    def _source(self, track: Track, yaw: float, level: float | None) -> Source:
        label, scores = self._identities[track.id]
        return Source(
            id=track.id,
            azimuth=_degrees(track.world_azimuth - yaw),
            world_azimuth=_degrees(track.world_azimuth),
            active=track.active,
            confidence=round(track.confidence, 3),
            mirror_probability=round(track.mirror_probability, 3),
            level_db=None if level is None else round(level, 1),
            label=label,
            scores=scores,
        )


def _label(scores: dict[str, float], present: str | None, calibration: Calibration) -> str | None:
    limits = zip(scores.items(), calibration.label_thresholds, strict=True)
    passed = [name for (name, score), limit in limits if score >= limit * (KEEP_LABEL if name == present else 1)]
    return max(passed, key=scores.__getitem__, default=None)


def _degrees(azimuth: float) -> float:
    """Rounded to a tenth, and still in (-180, 180]."""
    return round(wrap(round(azimuth, 1)), 1)
