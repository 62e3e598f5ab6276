"""`casa sim`."""

from dataclasses import replace
from pathlib import Path

from casa.config import find_toml
from casa.conventions import BLOCK_SECONDS
from casa.engine.session import Session, Sink, Step
from casa.errors import CasaError
from casa.knowledge import Neck, Setup
from casa.launch.assembly.controls import Controls
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.options import Options
from casa.launch.assembly.running import Outputs, Runner
from casa.launch.cli.parameters import ENDLESS_SECONDS
from casa.sim.scene import load_scene
from casa.sim.simulation import Simulation
from casa.storage.arrays import ArrayWriter

BUILT_IN = Path(__file__).parent.parent / "scenes"
IMAGES = "images"


class _ImageWriter(ArrayWriter):
    """Each true source alone at the ears, in the order of the truth's sources."""

    def __init__(self, folder: Path, simulation: Simulation) -> None:
        super().__init__(folder)
        self._simulation = simulation

    def write(self, step: Step) -> None:
        if step.block:
            self.append(IMAGES, step.block.index, {"samples": self._simulation.images})


def simulate(
    scene: str, options: Options, outputs: Outputs, duration: float | None, seed: int | None, fast: bool, play: bool
) -> None:
    """Play a scene to the simulated robot, which obeys the session's neck commands."""
    if play and fast:
        raise CasaError("--play needs real time; leave out --fast")
    runner = Runner(outputs)
    path = find_toml(scene, BUILT_IN, "scene")
    spec = load_scene(path)
    if seed is not None:
        spec = spec.model_copy(update={"seed": seed})
    if options.neck_speed:
        spec = spec.model_copy(update={"robot": spec.robot.model_copy(update={"speed": options.neck_speed})})
    neck = Neck(limit=spec.robot.limit, speed=spec.robot.speed)
    setup = options.setup(Setup(input=path.stem, neck=neck, trust_channels=True))
    simulation = Simulation(spec, setup.head, path.parent)
    own_sinks: list[Sink] = [simulation]
    if IMAGES in options.save and options.out:
        own_sinks.append(_ImageWriter(Path(options.out) / "arrays", simulation))
        options = replace(options, save=tuple(name for name in options.save if name != IMAGES))
    if play:
        from casa.audio.playback import Player

        own_sinks.append(Player(extracted=bool(options.extract)))
    controls = Controls(simulation)
    preset = options.chosen_preset()
    if not fast:
        preset.warm_up(setup)

    def session(sinks: list[Sink]) -> Session:
        opened = open_session(options, setup, preset, own_sinks + sinks, live=not fast, keep_audio=True)
        controls.attach(opened.scheduler)
        return opened

    # With the dashboard open, the scene goes round until the user ends it.
    seconds = duration or (ENDLESS_SECONDS if outputs.web and not fast else spec.duration)
    blocks = round(seconds / BLOCK_SECONDS) if fast else None
    runner.run(path.stem, simulation.arrivals(seconds, paced=not fast, ticking=True), session, blocks, controls)
