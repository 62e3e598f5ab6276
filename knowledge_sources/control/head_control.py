"""Where to turn the head. Numbers that give no other origin were set by hand on simulated scenes."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import field_validator

from casa.config import Settings
from casa.conventions import BLOCK_SECONDS, angle_between, class_name, wrap
from casa.engine.blackboard import View
from casa.hypotheses import Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.control.facing import Facing
from casa.knowledge_sources.control.neck import command_towards, facing_angle
from casa.knowledge_sources.control.spreading import score_noses
from casa.knowledge_sources.reflex.hypotheses import Attention, Glance
from casa.records import NeckCommand, Scene

Strategy = Literal["mld", "random", "still", "face"]
STILL = 1.0
"""Degrees in a block."""

# The strategy `random`
GOAL_KEPT = 0.8
"""The share of the goal that lasts from one block to the next; the rest is a random direction."""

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
    wants: ClassVar[tuple[type, ...]] = (Scene, Glance)
    gives = (NeckCommand, Attention)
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
        self._facing = Facing([class_name(name) for name in self.options.attend or ()])
        self._goal: float | None = None
        """The neck angle that is being made for."""
        self._neck: float | None = None
        self._heard_at_rest: set[int] = set()
        """The sources that may draw the head. One that has sounded only while the neck turned may be its motor."""

    def steer(self, strategy: Strategy) -> None:
        """Change the strategy from the next block on."""
        self.options = self.options.model_copy(update={"strategy": strategy})
        self._goal = None

    def ready(self, board: View) -> bool:
        return self.setup.neck is not None and self.options.strategy != "still"

    def run(self, board: View) -> Iterator[NeckCommand | Attention]:
        assert self.setup.neck
        block = board.block
        neck = wrap(float(block.yaw[-1]) - block.base_yaw)
        self._note_who_is_heard(board, neck)
        scene = board.get(Scene)
        if self.options.strategy != "face":
            goal = self._roaming_goal(board, neck, self.setup.neck.limit)
        elif scene:
            direction = self._facing.goal(scene, board.get(Glance), self._heard_at_rest, float(block.yaw[-1]))
            goal = None if direction is None else facing_angle(direction, neck, block.base_yaw)
            yield self._facing.attention(scene)
        else:
            return
        if goal is not None:
            yield from command_towards(goal, neck, self.setup.neck, block.end)

    def _note_who_is_heard(self, board: View, neck: float) -> None:
        found = board.get(Tracks)
        tracks = found.tracks if found else ()
        was_still = self._neck is None or min(abs(neck - self._neck), np.ptp(board.block.yaw)) < STILL
        self._neck = neck
        self._heard_at_rest = {
            each.id for each in tracks if (each.active and was_still) or each.id in self._heard_at_rest
        }

    def _roaming_goal(self, board: View, neck: float, limit: float) -> float | None:
        """The neck angle of `random` or `mld`. Neither asks anything of the base."""
        if self.options.strategy == "random":
            goal: float | None = GOAL_KEPT * (self._goal or 0.0) + (1 - GOAL_KEPT) * self._rng.uniform(-180, 180)
        else:
            goal = self.spreading_goal(board, neck, limit)
        self._goal = None if goal is None else float(np.clip(goal, -limit, limit))
        return self._goal

    def spreading_goal(self, board: View, neck: float, limit: float) -> float | None:
        """The neck angle that the strategy `mld` makes for, if any."""
        if self._goal is not None and abs(self._goal - neck) >= ARRIVED:
            return self._goal
        heard = [
            track
            for track in board[Tracks].tracks
            if track.id in self._heard_at_rest
            and track.silent_blocks * BLOCK_SECONDS <= RECENT_SECONDS
            and track.confidence > LEAST_CONFIDENCE
        ]
        if not any(track.active for track in heard):
            return None
        noses = np.r_[neck, np.linspace(-limit, limit, 2 * int(limit / NOSE_STEP) + 1)]
        scores = score_noses(noses, heard, board.block.base_yaw, neck)
        if any(track.active and track.turned < PROBED for track in heard):
            far_enough = angle_between(noses, neck) >= min(PROBE, limit)
            return float(noses[np.where(far_enough, scores, -1).argmax()])
        return float(noses[scores.argmax()]) if scores.max() > WORTH_A_TURN * scores[0] else None
