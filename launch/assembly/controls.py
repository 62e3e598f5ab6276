"""What a user may change in a running simulation."""

import threading
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, RootModel

from casa.config import Settings, check
from casa.conventions import AZIMUTHS, angle_between, fold, wrap
from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.knowledge_sources.control.head_control import HeadControl, Strategy
from casa.records import Record, Truth
from casa.sim.emitter import BUILT_IN_SOUNDS, Emitter
from casa.sim.scene import SourceSpec
from casa.sim.simulation import Simulation


class _Change(Settings):
    do: Literal["change"]
    source: str
    azimuth: float | None = None
    muted: bool | None = None


class _Add(Settings):
    do: Literal["add"]
    sound: str


class _Remove(Settings):
    do: Literal["remove"]
    source: str


class _Steer(Settings):
    do: Literal["steer"]
    strategy: Strategy


_Request = RootModel[Annotated[_Change | _Add | _Remove | _Steer, Field(discriminator="do")]]


class Controls:
    """Carries out the dashboard's requests: move, mute, add or remove a source, or switch the head's strategy."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._head_control: HeadControl | None = None
        self._on_their_paths: dict[str | None, float] = {}
        self._put: dict[Emitter, float] = {}
        """Where the user put a source. It may still be gliding there."""
        self._one_at_a_time = threading.Lock()

    def attach(self, scheduler: Scheduler) -> None:
        """Find the stage that turns the head, once the session is open. A preset need not have one."""
        controls = [source for source in scheduler.sources.values() if isinstance(source, HeadControl)]
        self._head_control = controls[0] if controls else None

    def follow(self, records: Iterable[Record]) -> None:
        """Note where a block's truth has the sources."""
        for record in records:
            if isinstance(record, Truth):
                self._on_their_paths = {source.name: source.world_azimuth for source in record.sources}

    def state(self) -> dict[str, Any]:
        """All that the controls of a page show: the sources, the sounds that can be added, and the strategy."""
        sources = [
            {"name": emitter.spec.name, "azimuth": self._azimuth(emitter), "muted": emitter.muted}
            for emitter in self._simulation.emitters
        ]
        strategy = self._head_control.options.strategy if self._head_control else None
        return {"sources": sources, "sounds": BUILT_IN_SOUNDS, "strategy": strategy}

    def apply(self, message: Any) -> None:
        """Check one request from a page, and carry it out. Each page may call this from a thread of its own."""
        request = check(_Request, message, "request").root
        with self._one_at_a_time:
            if isinstance(request, _Add):
                self._add(request.sound)
            elif isinstance(request, _Remove):
                self._remove(self._find(request.source))
            elif isinstance(request, _Change):
                self._change(self._find(request.source), request)
            elif self._head_control:
                self._head_control.steer(request.strategy)

    def _add(self, sound: str) -> None:
        if sound not in BUILT_IN_SOUNDS:  # a page may not make the simulator open files
            raise CasaError(f"request: sound: must be one of {', '.join(BUILT_IN_SOUNDS)}")
        taken = [self._azimuth(emitter) for emitter in self._simulation.emitters]
        azimuth = _roomiest_azimuth(taken)
        self._simulation.add(SourceSpec(sound=sound, azimuth=azimuth))
        self._put[self._simulation.emitters[-1]] = azimuth

    def _remove(self, emitter: Emitter) -> None:
        self._simulation.remove(emitter)
        self._put.pop(emitter, None)

    def _change(self, emitter: Emitter, request: _Change) -> None:
        if request.azimuth is not None:
            emitter.drag(request.azimuth)
            self._put[emitter] = wrap(request.azimuth)
        if request.muted is not None:
            emitter.muted = request.muted

    def _find(self, name: str) -> Emitter:
        for emitter in self._simulation.emitters:
            if emitter.spec.name == name:
                return emitter
        raise CasaError(f"there is no source '{name}' any more")

    def _azimuth(self, emitter: Emitter) -> float:
        spec = emitter.spec
        at_first = spec.path[0][1] if spec.path else spec.azimuth or 0.0
        return self._put.get(emitter, self._on_their_paths.get(spec.name, wrap(at_first)))


def _roomiest_azimuth(taken: list[float]) -> float:
    """The direction that is furthest from the others and from their front-back mirrors, which sound alike."""
    if not taken:
        return 0.0
    candidates = np.asarray(AZIMUTHS, float)[:, None]
    others = np.array(taken)
    room = angle_between(candidates, others).min(axis=1)
    lateral_room = np.abs(fold(candidates) - fold(others)).min(axis=1)
    # Multiplying leaves no score where there is no room, and the added degree still ranks what is left in a crowd.
    return wrap(float(candidates[np.argmax(room * (lateral_room + 1)), 0]))
