"""Opens a session: the stages of a preset, and the files that the options ask for."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from casa.engine.scheduler import Scheduler
from casa.engine.session import Session, Sink
from casa.errors import CasaError
from casa.hypotheses import Hypothesis
from casa.knowledge import Setup
from casa.knowledge_sources.identification.vocabulary import require_known_names
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import Preset
from casa.storage.arrays import ArrayWriter
from casa.storage.files import readable_name
from casa.storage.outputs import NewFiles, require_unused
from casa.storage.sessions import SessionWriter, describe
from casa.storage.streams import StreamWriter


def open_session(
    options: Options,
    setup: Setup,
    preset: Preset,
    sinks: list[Sink],
    live: bool = False,
    keep_audio: bool = False,
    new_files: NewFiles | None = None,
    **description: Any,
) -> Session:
    """Checks everything first, so that a mistake leaves no folder behind.

    `sinks` get each step after the files have. `description` holds more fields for `session.json`.
    """
    setup = replace(setup, input=readable_name(setup.input))
    sources = preset.build(setup)
    require_known_names(sources)
    given = [kind for source in sources.values() for kind in source.gives if issubclass(kind, Hypothesis)]
    saved = _saved_kinds(options, given)
    asked_for: list[type] = [*saved, *(kind for sink in sinks for kind in sink.asks_for)]
    asked_for += [kind for sink in sinks for kind in sink.would_like if kind in given]
    if options.streams:
        asked_for += StreamWriter.asks_for
    scheduler = Scheduler(sources, asked_for, live)
    for folder in options.folders:
        require_unused(folder)

    writers: list[Sink] = []
    if options.out:
        stored = describe(setup, preset=preset.lines, models=preset.model_hashes(), **description)
        writers.append(SessionWriter(Path(options.out), stored, setup.head, keep_audio, new_files))
        writers.append(ArrayWriter(Path(options.out, "arrays"), saved, new_files))
    if options.streams:
        writers.append(StreamWriter(Path(options.streams), new_files))
    return Session(scheduler, writers + sinks)


def _saved_kinds(options: Options, given: list[type[Hypothesis]]) -> list[type[Hypothesis]]:
    """The hypotheses that `--save` names, among those that the stages give."""
    savable = {kind.name: kind for kind in given if kind.name}
    for name in options.save:
        if name not in savable:
            raise CasaError(f"--save: no stage gives '{name}'; valid: {', '.join(savable)}")
    if options.save and not options.out:
        raise CasaError("--save needs --out DIR")
    return [savable[name] for name in dict.fromkeys(options.save)]
