"""Where to turn the head."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np

from casa.config import Settings
from casa.conventions import BLOCK_SECONDS, Array, angle_between, mirror, wrap
from casa.engine.blackboard import View
from casa.hypotheses import Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.records import NeckCommand, Scene

Strategy = Literal["mld", "random", "still", "face"]
FASTEST = 40.0
"""Degrees a second; faster turns blur the cues within a block."""
PROBE = 35.0
"""How far the head must turn while a source sounds before its side of the ears is trusted."""
WORTH_A_TURN = 1.15
"""The head stays unless another direction scores this much better."""
RECENT_BLOCKS = 10
SETTLED = 0.1
"""A smaller probability of the mirror direction is no reason to turn."""


def lateral_distance(sines: Array, masses: Array) -> Array:
    """For each row of [noses, sources] sines: the distances between all pairs, weighted by the lesser mass."""
    return (np.abs(sines[:, :, None] - sines[:, None]) * np.minimum.outer(masses, masses)).sum(axis=(1, 2)) / 2


def lateral_spread(azimuths: Array, masses: Array, noses: Array) -> Array:
    """The maximum-lateral-distance score (Trowitzsch 2019) of each nose direction, for these sources."""
    sines = np.sin(np.radians(azimuths - noses[:, None]))
    on_median_plane = np.maximum(0, 1 - np.abs(sines) / np.sin(np.radians(10))) @ masses
    return lateral_distance(sines, masses) * (1 - on_median_plane / 2)


class HeadControl(KnowledgeSource):
    needs: ClassVar[tuple[type, ...]] = (Tracks,)
    wants = (Scene,)
    gives = (NeckCommand,)
    priority = -1

    class Options(Settings):
        strategy: Strategy = "mld"
        attend: str | None = None
        """For `face`: the class to turn to. Without one, the loudest source."""
        seed: int = 0

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._rng = np.random.default_rng(self.options.seed)
        self._goal: float | None = None
        """The neck angle that is being made for."""
        self._facing: int | None = None

    def steer(self, strategy: Strategy) -> None:
        """Change the strategy from the next block on."""
        self.options, self._goal = self.options.model_copy(update={"strategy": strategy}), None

    def ready(self, board: View) -> bool:
        return self.setup.neck is not None and self.options.strategy != "still"

    def run(self, board: View) -> Iterator[NeckCommand]:
        assert self.setup.neck
        block, limit, speed = board.block, self.setup.neck.limit, min(self.setup.neck.speed, FASTEST)
        neck = wrap(float(block.yaw[-1]) - block.base_yaw)
        if self.options.strategy == "random":
            self._goal = 0.8 * (self._goal or 0.0) + 0.2 * self._rng.uniform(-180, 180)
        elif self.options.strategy == "face":
            self._goal = self._face(board.get(Scene), neck, block.base_yaw)
        else:
            self._goal = self.spreading_goal(board, neck, limit)
        if self._goal is not None:
            self._goal = float(np.clip(self._goal, -limit, limit))
            turn = float(np.clip(self._goal - neck, -speed * BLOCK_SECONDS, speed * BLOCK_SECONDS))
            if abs(turn) >= 1:
                yield NeckCommand(time=block.end, neck=round(neck + turn, 1), turn=round(turn, 1), speed=speed)

    def _face(self, scene: Scene | None, neck: float, base: float) -> float | None:
        sources = [each for each in (scene.sources if scene else ()) if each.active]
        if self.options.attend:
            if scene and scene.classes and self.options.attend not in scene.classes:
                raise ValueError(f"cannot attend to '{self.options.attend}'; classes: {', '.join(scene.classes)}")
            sources = [each for each in sources if each.label == self.options.attend]
        if not sources:
            return self._goal
        # The source being faced has a head start, or two talkers would have the head swing for ever.
        chosen = max(sources, key=lambda each: (each.level_db or -200) + 6 * (each.id == self._facing))
        self._facing, goal = chosen.id, wrap(chosen.world_azimuth - base)
        if abs(goal) > 150 and abs(neck) > 45:
            goal = np.copysign(goal, neck)  # straight behind, either shoulder is as good
        return goal if abs(goal - neck) > 6 else None

    def spreading_goal(self, board: View, neck: float, limit: float) -> float | None:
        """The neck angle that the strategy `mld` makes for, if any."""
        if self._goal is not None and abs(self._goal - neck) >= 3:
            return self._goal
        tracks, base = board[Tracks].tracks, board.block.base_yaw
        heard = [track for track in tracks if track.silent_blocks <= RECENT_BLOCKS and track.confidence > 0.3]
        if not any(track.active for track in heard):
            return None
        likelier = np.array([track.world_azimuth - base for track in heard])
        doubt = np.array([track.mirror_probability for track in heard])
        # The mirror moves with the nose, so the least doubt would make every other direction look better.
        doubt[doubt < SETTLED] = 0
        # A source is a little wide, which is what brings a lone one round to the front.
        azimuths = (np.r_[likelier, mirror(likelier - neck) + neck][:, None] + [-4, 4]).ravel()
        masses = np.r_[1 - doubt, doubt].repeat(2) / (2 * len(heard))
        noses = np.r_[neck, np.linspace(-limit, limit, 2 * int(limit / 5) + 1)]
        frontness = np.cos(np.radians(azimuths - noses[:, None])) @ masses
        frontness *= 0.4 if len(heard) == 1 else 0.05  # the robot does not turn its back on a lone source
        scores = lateral_spread(azimuths, masses, noses) * (1 + frontness - 0.0003 * np.abs(noses - neck))
        if any(track.active and track.turned < PROBE * 0.7 for track in heard):
            far_enough = angle_between(noses, neck) >= min(PROBE, limit)
            return float(noses[np.where(far_enough, scores, -1).argmax()])
        return float(noses[scores.argmax()]) if scores.max() > WORTH_A_TURN * scores[0] else None
