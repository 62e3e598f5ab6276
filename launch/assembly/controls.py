"""What a user may change in a running simulation."""

from typing import Annotated, Any, Literal

from pydantic import Field, RootModel

from casa.config import Settings, check
from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.knowledge_sources.control.head_control import HeadControl, Strategy
from casa.sim.emitter import BUILT_IN_SOUNDS
from casa.sim.scene import SourceSpec
from casa.sim.simulation import Simulation


class _Change(Settings):
    do: Literal["change"]
    source: int = Field(ge=0)
    azimuth: float | None = None
    muted: bool | None = None


class _Add(Settings):
    do: Literal["add"]
    sound: str
    azimuth: float


class _Steer(Settings):
    do: Literal["steer"]
    strategy: Strategy


_Request = RootModel[Annotated[_Change | _Add | _Steer, Field(discriminator="do")]]


class Controls:
    """Carries out the dashboard's requests: move, mute or add a source, or switch the head's strategy."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._head_control: HeadControl | None = None

    def attach(self, scheduler: Scheduler) -> None:
        """Find the stage that turns the head, once the session is open. A preset need not have one."""
        controls = [source for source in scheduler.sources.values() if isinstance(source, HeadControl)]
        self._head_control = controls[0] if controls else None

    def state(self) -> dict[str, Any]:
        """The sounds that a page can add, and the present strategy."""
        strategy = self._head_control.options.strategy if self._head_control else None
        return {"sounds": BUILT_IN_SOUNDS, "strategy": strategy}

    def apply(self, message: Any) -> None:
        """Check one request from a page, and carry it out."""
        request = check(_Request, message, "request").root
        emitters = self._simulation.emitters
        if isinstance(request, _Add):
            # A page may not make the simulator open files.
            if request.sound not in BUILT_IN_SOUNDS:
                raise CasaError(f"request: sound: must be one of {', '.join(BUILT_IN_SOUNDS)}")
            self._simulation.add(SourceSpec(sound=request.sound, azimuth=request.azimuth))
        elif isinstance(request, _Steer):
            if self._head_control:
                self._head_control.steer(request.strategy)
        elif request.source >= len(emitters):
            raise CasaError(f"request: there is no source {request.source}")
        else:
            if request.azimuth is not None:
                emitters[request.source].drag(request.azimuth)
            if request.muted is not None:
                emitters[request.source].muted = request.muted
