"""Opens a session: the stages of a preset, and the files that the options ask for."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from casa.engine.scheduler import Scheduler
from casa.engine.session import Session, Sink
from casa.errors import CasaError
from casa.hypotheses import Hypothesis
from casa.knowledge import Setup
from casa.knowledge_sources.identification.vocabulary import require_known_names, require_speech
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import Preset
from casa.launch.outputs.axes import LabelledArrayWriter
from casa.storage.files import readable_name
from casa.storage.live import OneFolder, OpenWriters, RotatingFolders, Rotation
from casa.storage.outputs import NewFiles, require_unused
from casa.storage.sessions import DESCRIPTION, SessionWriter, describe
from casa.storage.streams import StreamWriter
from casa.storage.utterances import UtteranceWriter


def open_session(
    options: Options,
    setup: Setup,
    preset: Preset,
    sinks: list[Sink],
    live: bool = False,
    keep_audio: bool = False,
    new_files: NewFiles | None = None,
    rotation: Rotation | None = None,
    **description: Any,
) -> Session:
    """Checks everything first, so that a mistake leaves no folder behind.

    `sinks` get each step after the files have. `description` holds more fields for `session.json`. With a
    `rotation`, each of the options' folders gets a series of folders.
    """
    setup = replace(setup, input=readable_name(setup.input))
    sources = preset.build(setup)
    require_known_names(sources)
    given = [kind for source in sources.values() for kind in source.gives]
    saved = _saved_kinds(options, [kind for kind in given if issubclass(kind, Hypothesis)])
    asked_for: list[type] = [*saved, *(kind for sink in sinks for kind in sink.asks_for)]
    asked_for += [kind for sink in sinks for kind in sink.would_like if kind in given]
    if options.streams:
        asked_for += StreamWriter.asks_for
    if options.utterances:
        require_speech(sources)
        asked_for += UtteranceWriter.asks_for
    scheduler = Scheduler(sources, asked_for, live)

    outputs: list[tuple[Path, OpenWriters]] = []
    if options.out:
        stored = describe(setup, preset=preset.lines, models=preset.model_hashes(), **description)

        def open_log(folder: Path, files: NewFiles, start: float) -> list[Sink]:
            log = SessionWriter(folder, stored.model_copy(update={"start": start}), setup.head, keep_audio, files)
            return [log, LabelledArrayWriter(folder / "arrays", saved, files)]

        outputs.append((Path(options.out), open_log))
    if options.streams:
        outputs.append((Path(options.streams), lambda folder, files, _: [StreamWriter(folder, files)]))
    if options.utterances:
        outputs.append((Path(options.utterances), lambda folder, files, _: [UtteranceWriter(folder, files)]))
    writers = _rotating(outputs, rotation) if rotation else _in_new_folders(outputs, new_files or NewFiles(), live)
    return Session(scheduler, writers + sinks, live)


def _in_new_folders(outputs: list[tuple[Path, OpenWriters]], new_files: NewFiles, live: bool) -> list[Sink]:
    for folder, _ in outputs:
        require_unused(folder)
    sinks: list[Sink] = []
    for folder, open_writers in outputs:
        writers = open_writers(folder, new_files, 0.0)
        sinks += [OneFolder(writers)] if live else writers
    return sinks


def _rotating(outputs: list[tuple[Path, OpenWriters]], rotation: Rotation) -> list[Sink]:
    folders = [folder for folder, _ in outputs]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise CasaError("with --rotate, each kind of result needs a folder of its own")
    for folder in folders:
        if (folder / DESCRIPTION).exists():
            raise CasaError(f"{folder}: is a single session; give --rotate another folder")
    return [RotatingFolders(folder, rotation, open_writers) for folder, open_writers in outputs]


def _saved_kinds(options: Options, given: list[type[Hypothesis]]) -> list[type[Hypothesis]]:
    """The hypotheses that `--save` names, among those that the stages give."""
    savable = {kind.name: kind for kind in given if kind.name}
    for name in options.save:
        if name not in savable:
            raise CasaError(f"--save: no stage gives '{name}'; valid: {', '.join(savable)}")
    if options.save and not options.out:
        raise CasaError("--save needs --out DIR")
    return [savable[name] for name in dict.fromkeys(options.save)]
