"""The base class of knowledge sources, and what they are told about the robot."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import Field

from casa.config import Settings
from casa.conventions import Array
from casa.engine.blackboard import View
from casa.heads import Head, default_head


class Neck(Settings):
    """What the robot's neck can do."""

    limit: float = Field(90.0, ge=0, le=180)
    """Degrees to either side of the base's front."""
    speed: float = Field(40.0, gt=0, le=720)
    """Degrees a second."""


@dataclass(frozen=True)
class Setup:
    """Facts about the listener that hold for a whole session."""

    input: str = ""
    """The name that scenes carry."""
    head: Head = field(default_factory=default_head)
    neck: Neck | None = None
    """None where nothing could obey a command."""
    own_noise: Array | None = None
    """[64 bands]: the robot's own power from a profile, in the units of `Spectra.power`."""
    trust_channels: bool = False
    """Give directions even if the channels look miswired."""


class Unavailable(Exception):
    """Raised by a stage that cannot work on this block through no fault of its own; says why."""


class KnowledgeSource(ABC):
    """One stage. It declares the hypothesis types that it uses, and the scheduler does the rest."""

    needs: ClassVar[tuple[type, ...]] = ()
    """The stage runs only in blocks that have all of these."""
    wants: ClassVar[tuple[type, ...]] = ()
    """Read if they are there; the stage runs without them."""
    feedback: ClassVar[tuple[type, ...]] = ()
    """Read from earlier blocks only, so that they may come from later stages."""
    gives: ClassVar[tuple[type, ...]] = ()
    """What `run` may yield. No two stages of a preset give the same type, except for `Notice`."""
    on_demand: ClassVar[bool] = False
    """Left out of the agenda unless something reads what it gives."""
    priority: int = 0
    """Of the stages that can run, the highest goes first."""
    interval: float = 0.0
    """The least time between two runs, in seconds of audio. In between, scenes name the stage in `missing`."""
    optional: bool = False
    """Shed first when a live session falls behind."""
    Options: ClassVar[type[Settings]] = Settings
    """The keys of the stage's line in a preset; their values are in `self.options`."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        self.setup = setup
        self.options: Any = self.Options() if options is None else options

    def ready(self, board: View) -> bool:
        """The precondition. It must have no side effects."""
        return True

    @abstractmethod
    def run(self, board: View) -> Iterable[Any]:
        """This block's hypotheses, of the types in `gives`."""

    def restart(self) -> None:  # noqa: B027
        """Set up filters and recurrent state: before the first block, after a gap and after a fault."""

    def finish(self) -> Iterable[Any]:
        """Records that are still due when the input ends."""
        return ()


class FastSource(KnowledgeSource):
    """A stage of the fast lane, which runs on ticks of 31.25 ms while their block is still coming in.

    `board.ticks` brings one tick or several, and the stage must give the same for any such cut. A record's `time` is
    the end of the tick that gave it. The stage `needs` and `wants` only what other fast stages give, and reads the
    others' hypotheses as `feedback`. What it gives is also put on the block's page.
    """
