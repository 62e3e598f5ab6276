"""Opens a session: the stages of a preset, and the files that the options ask for."""

from pathlib import Path
from typing import Any

from casa.conventions import class_name
from casa.engine.scheduler import Scheduler
from casa.engine.session import Session, Sink
from casa.errors import CasaError
from casa.hypotheses import Hypothesis
from casa.knowledge import Setup
from casa.knowledge_sources.identification.detectors import Detector
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import Preset
from casa.storage.arrays import ArrayWriter
from casa.storage.outputs import require_unused
from casa.storage.sessions import SessionWriter, describe
from casa.storage.streams import StreamWriter


def open_session(
    options: Options,
    setup: Setup,
    preset: Preset,
    sinks: list[Sink],
    live: bool = False,
    keep_audio: bool = False,
    **description: Any,
) -> Session:
    """Checks everything first, so that a mistake leaves no folder behind. `sinks` come after the files."""
    sources = preset.build(setup)
    classes = [name for each in sources.values() if isinstance(each, Detector) for name in each.calibration.classes]
    if options.attend and class_name(options.attend) not in classes:
        raise CasaError(f"--attend: unknown class '{options.attend}'; valid: {', '.join(dict.fromkeys(classes))}")
    kinds = [kind for source in sources.values() for kind in source.gives if issubclass(kind, Hypothesis)]
    savable = {kind.name: kind for kind in kinds if kind.name}
    if unknown := [name for name in options.save if name not in savable]:
        raise CasaError(f"--save: no stage gives '{unknown[0]}'; valid: {', '.join(savable)}")
    if options.save and not options.out:
        raise CasaError("--save needs --out DIR")
    saved = [savable[name] for name in dict.fromkeys(options.save)]
    asked_for = [*saved, *(kind for sink in sinks for kind in sink.asks_for)]
    asked_for += [kind for sink in sinks for kind in sink.would_like if kind in kinds]
    scheduler = Scheduler(sources, [*asked_for, *(StreamWriter.asks_for if options.streams else ())], live)
    for folder in options.folders:
        require_unused(folder)
    files: list[Sink] = []
    if options.out:
        stored = describe(setup, preset=preset.lines, models=preset.model_hashes(), **description)
        files.append(SessionWriter(Path(options.out), stored, setup.head, keep_audio))
        files.append(ArrayWriter(Path(options.out) / "arrays", saved))
    if options.streams:
        files.append(StreamWriter(Path(options.streams)))
    return Session(scheduler, files + sinks)
