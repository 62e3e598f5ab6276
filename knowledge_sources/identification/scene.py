"""Puts tracks, levels and names together: what is where."""

from collections.abc import Iterator

from casa.conventions import wrap
from casa.engine.blackboard import View
from casa.hypotheses import Identity, Masks, Names, Track, Tracks
from casa.knowledge import KnowledgeSource
from casa.records import Scene, Source


class SceneComposer(KnowledgeSource):
    """Gives a scene for every block, with whatever the other stages have found."""

    wants = (Tracks, Masks, Names)
    gives = (Scene,)

    def run(self, board: View) -> Iterator[Scene]:
        block, found, masks = board.block, board.get(Tracks), board.get(Masks)
        names = board.get(Names) or Names()
        tracks = found.tracks if found else ()
        levels = dict(zip(masks.ids.tolist(), masks.level_db.tolist(), strict=True)) if masks else {}
        sources = [
            _source(track, block.head_yaw, levels.get(track.id), names.identities.get(track.id) or Identity())
            for track in tracks
        ]
        yield Scene(
            input=self.setup.input,
            block=block.index,
            start=block.start,
            end=block.end,
            stamp=block.stamp,
            head_yaw=_degrees(block.head_yaw),
            count=sum(track.active for track in tracks),
            sources=sources,
            classes=names.classes,
            detected=names.detected,
            missing=board.missing,
        )


def _source(track: Track, yaw: float, level: float | None, identity: Identity) -> Source:
    return Source(
        id=track.id,
        azimuth=_degrees(track.world_azimuth - yaw),
        world_azimuth=_degrees(track.world_azimuth),
        active=track.active,
        confidence=round(track.confidence, 3),
        mirror_probability=round(track.mirror_probability, 3),
        level_db=None if level is None else round(level, 1),
        label=identity.label,
        scores=identity.scores,
        tag=identity.tag,
        elevation=None if track.elevation is None else round(track.elevation),
    )


def _degrees(azimuth: float) -> float:
    """Rounded to a tenth, and still in (-180, 180]."""
    return round(wrap(round(azimuth, 1)), 1)
