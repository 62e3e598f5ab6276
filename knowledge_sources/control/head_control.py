"""Where to turn the head. Numbers that give no other origin were set by hand on simulated scenes."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import field_validator

from casa.config import Settings
from casa.conventions import BLOCK_SECONDS, SILENT_DB, angle_between, class_name, wrap
from casa.engine.blackboard import View
from casa.hypotheses import Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.control.spreading import score_noses
from casa.knowledge_sources.identification.names import answers_to
from casa.records import NeckCommand, Scene, Source

Strategy = Literal["mld", "random", "still", "face"]
LEAST_TURN = 1.0
"""Degrees."""

# The strategy `random`
GOAL_KEPT = 0.8
"""The share of the goal that lasts from one block to the next; the rest is a random direction."""

# The strategy `face`
HEAD_START_DB = 6.0
"""Of the source being faced. Without it, two talkers would have the head swing for ever."""
FACING = 6.0
"""Degrees within which a source is faced: about the localizer's error."""
BEHIND = 150.0
"""Degrees from which either shoulder is as good, once the neck is `OVER_A_SHOULDER`."""
OVER_A_SHOULDER = 45.0

# The strategy `mld`
PROBE = 35.0
"""How far the head turns for a source whose side of the ears has not been seen in a turn."""
PROBED = 0.7 * PROBE
"""The part of that turn during which the source must have sounded."""
WORTH_A_TURN = 1.15
"""The head stays unless another direction scores this much better."""
RECENT_SECONDS = 5.0
"""How long a silent source still has a say: a turn in a conversation."""
LEAST_CONFIDENCE = 0.3
ARRIVED = 3.0
"""Degrees from its goal within which the head chooses anew."""
NOSE_STEP = 5.0
"""Degrees between the directions that are tried."""


class HeadControl(KnowledgeSource):
    """Gives the neck its next half second of motion, by one of four strategies."""

    needs: ClassVar[tuple[type, ...]] = (Tracks,)
    wants = (Scene,)
    gives = (NeckCommand,)
    priority = -1

    class Options(Settings):
        strategy: Strategy = "mld"
        attend: list[str] | None = None
        """For `face`: the classes and tags to turn to, or one of them. Without any, the loudest source."""
        seed: int = 0
        """For `random`."""

        @field_validator("attend", mode="before")
        @classmethod
        def _one_or_several(cls, names: Any) -> Any:
            return [name for name in names.split(",") if name.strip()] if isinstance(names, str) else names

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._rng = np.random.default_rng(self.options.seed)
        self._attended = [class_name(name) for name in self.options.attend or ()]
        self._goal: float | None = None
        """The neck angle that is being made for."""
        self._facing: int | None = None

    def steer(self, strategy: Strategy) -> None:
        """Change the strategy from the next block on."""
        self.options = self.options.model_copy(update={"strategy": strategy})
        self._goal = None

    def ready(self, board: View) -> bool:
        return self.setup.neck is not None and self.options.strategy != "still"

    def run(self, board: View) -> Iterator[NeckCommand]:
        assert self.setup.neck
        block = board.block
        limit = self.setup.neck.limit
        neck = wrap(float(block.yaw[-1]) - block.base_yaw)
        if self.options.strategy == "random":
            self._goal = GOAL_KEPT * (self._goal or 0.0) + (1 - GOAL_KEPT) * self._rng.uniform(-180, 180)
        elif self.options.strategy == "face":
            self._goal = self._facing_goal(board.get(Scene), neck, block.base_yaw)
        else:
            self._goal = self.spreading_goal(board, neck, limit)
        if self._goal is None:
            return
        self._goal = float(np.clip(self._goal, -limit, limit))
        speed = self.setup.neck.speed
        reach = speed * BLOCK_SECONDS
        turn = float(np.clip(self._goal - neck, -reach, reach))
        if abs(turn) >= LEAST_TURN:
            yield NeckCommand(time=block.end, neck=round(neck + turn, 1), turn=round(turn, 1), speed=speed)

    def _facing_goal(self, scene: Scene | None, neck: float, base_yaw: float) -> float | None:
        sources = [each for each in (scene.sources if scene else ()) if each.active]
        if self._attended:
            sources = [each for each in sources if answers_to(self._attended, each.label, each.tag)]
        if not sources:
            return self._goal
        chosen = max(sources, key=self._appeal_db)
        self._facing = chosen.id
        goal = wrap(chosen.world_azimuth - base_yaw)
        if abs(goal) > BEHIND and abs(neck) > OVER_A_SHOULDER:
            goal = math.copysign(goal, neck)
        return goal if abs(goal - neck) > FACING else None

    def _appeal_db(self, source: Source) -> float:
        level_db = SILENT_DB if source.level_db is None else source.level_db
        return level_db + HEAD_START_DB if source.id == self._facing else level_db

    def spreading_goal(self, board: View, neck: float, limit: float) -> float | None:
        """The neck angle that the strategy `mld` makes for, if any."""
        if self._goal is not None and abs(self._goal - neck) >= ARRIVED:
            return self._goal
        heard = [
            track
            for track in board[Tracks].tracks
            if track.silent_blocks * BLOCK_SECONDS <= RECENT_SECONDS and track.confidence > LEAST_CONFIDENCE
        ]
        if not any(track.active for track in heard):
            return None
        noses = np.r_[neck, np.linspace(-limit, limit, 2 * int(limit / NOSE_STEP) + 1)]
        scores = score_noses(noses, heard, board.block.base_yaw, neck)
        if any(track.active and track.turned < PROBED for track in heard):
            far_enough = angle_between(noses, neck) >= min(PROBE, limit)
            return float(noses[np.where(far_enough, scores, -1).argmax()])
        return float(noses[scores.argmax()]) if scores.max() > WORTH_A_TURN * scores[0] else None
