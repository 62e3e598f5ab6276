"""What a session's log does not hold (evidence, ratemap, masks and sound), computed again from its audio."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from casa.conventions import angle_between, fold
from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.hypotheses import Block, DirectionEvidence, Masks, StreamAudio, Track, Tracks
from casa.launch.assembly.recordings import Recording
from casa.launch.dashboard.frames import NOBODY
from casa.records import Scene

SAME_SOURCE_DEGREES = 20.0
"""The largest difference in lateral angle at which a track is taken for a logged source."""
PAUSE_DEGREES = 5.0
"""What it costs a pair that only one of the two is active."""
SIDE_WEIGHT = 0.01
"""Front and back only break ties, because a tracker that starts in mid-session has not seen the earlier turns."""


class Recomputation:
    """Runs the session's stages from the block `first` on, as far as the page draws what they give."""

    def __init__(self, recording: Recording, first: int) -> None:
        sources = recording.preset.build(recording.setup)
        given = {kind for source in sources.values() for kind in source.gives}
        drawn = [kind for kind in (DirectionEvidence, StreamAudio) if kind in given]
        self._scheduler = Scheduler(sources, drawn, keep_going=True, nothing_else=True)
        self._blocks: Iterator[Block | None] = (arrival.block for arrival in recording.blocks_from(first))

    def next_page(self, scene: Scene | None) -> Page | None:
        """The next block's page, whose streams have the ids of the logged `scene`. Without one, it lay in a gap."""
        block = next(self._blocks, None)
        if not block or not scene:
            return None
        page = self._scheduler.process(block)
        tracks = page.get(Tracks)
        ids = _logged_ids(tracks.tracks if tracks else (), scene)
        streams: list[Masks | StreamAudio | None] = [page.get(Masks), page.get(StreamAudio)]
        for each in filter(None, streams):
            page.post(replace(each, ids=np.array([ids.get(own, NOBODY) for own in each.ids.tolist()], int)))
        return page


def _logged_ids(tracks: Sequence[Track], scene: Scene) -> dict[int, int]:
    """For each track that lies where a logged source does, that source's id."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and a page shows the log before it needs this

    costs = np.zeros((len(tracks), len(scene.sources)))
    for row, track in enumerate(tracks):
        azimuth = track.world_azimuth - scene.head_yaw
        for column, source in enumerate(scene.sources):
            lateral = abs(fold(azimuth) - fold(source.azimuth))
            side = SIDE_WEIGHT * angle_between(azimuth, source.azimuth)
            pause = 0 if track.active == source.active else PAUSE_DEGREES
            costs[row, column] = min(lateral + side + pause, SAME_SOURCE_DEGREES)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {
        tracks[row].id: scene.sources[column].id for row, column in pairs if costs[row, column] < SAME_SOURCE_DEGREES
    }
