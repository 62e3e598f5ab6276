"""Turns the head to a new sound without waiting for a scene."""

from collections.abc import Iterator

from casa.conventions import TICK_SECONDS, wrap
from casa.engine.blackboard import View
from casa.hypotheses import Block
from casa.knowledge import FastSource
from casa.knowledge_sources.control.neck import command_towards, facing_angle
from casa.knowledge_sources.reflex.hypotheses import Attention, Bearing, Glance
from casa.records import NeckCommand


class Orienting(FastSource):
    """It acts only while `head_control` gives `Attention`, as the strategy `face` does."""

    wants = (Bearing,)
    feedback = (Attention,)
    gives = (NeckCommand, Glance)

    def restart(self) -> None:
        self._followed: float | None = None
        """The onset of the sound that the head was last sent to."""

    def ready(self, board: View) -> bool:
        return board.get(Bearing) is not None

    def run(self, board: View) -> Iterator[NeckCommand | Glance]:
        attention = board.earlier(Attention)
        last_block = board.earlier(Block)
        if not (attention and last_block and self.setup.neck):
            return
        ticks = board.ticks
        for bearing in board.all(Bearing):
            is_attended = attention.sources is None or bearing.source in attention.sources
            draws_the_head = is_attended and bearing.level_db > attention.louder_than_db
            if not draws_the_head and bearing.onset != self._followed:
                continue
            self._followed = bearing.onset
            tick = round((bearing.time - ticks.start) / TICK_SECONDS) - 1
            neck = wrap(float(ticks.yaw[tick]) - last_block.base_yaw)
            goal = facing_angle(bearing.world_azimuth, neck, last_block.base_yaw)
            yield Glance(bearing.time, bearing.world_azimuth, bearing.rival)
            yield from command_towards(goal, neck, self.setup.neck, bearing.time)
