"""`casa replay`."""

from dataclasses import replace
from pathlib import Path

from casa.errors import CasaError
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording, find_inputs
from casa.launch.assembly.running import Outputs, Runner
from casa.messages import tell
from casa.storage.outputs import require_unused


def replay(paths: list[Path], options: Options, outputs: Outputs, workers: int | None, scheduler: str | None) -> None:
    """With several inputs, each gets a folder of its own, and one that fails does not stop the rest."""
    inputs, serving = list(find_inputs(paths)), outputs.web or outputs.publish or outputs.publish_audio
    if scheduler and serving:
        raise CasaError("--web and --publish serve from this machine, so they cannot go with --scheduler")
    if len(inputs) == 1 and not scheduler:
        _replay_here(Runner(outputs), inputs[0], options)
        return
    each_options = [_in_own_folders(options, name) for name in _distinct_names(inputs)]
    if serving:
        failed = _one_by_one(inputs, each_options, options, outputs)
    else:
        from casa.launch.batch.jobs import Workers
        from casa.launch.batch.replays import replay_batch

        failed = replay_batch(inputs, each_options, options, outputs.json, Workers(workers, scheduler))
    if failed:
        raise CasaError(f"{failed} of {len(inputs)} inputs failed")


def _one_by_one(inputs: list[Path], each_options: list[Options], options: Options, outputs: Outputs) -> int:
    runner, failed = Runner(outputs), 0
    for folder in options.folders:
        require_unused(folder)
    for path, own in zip(inputs, each_options, strict=True):
        try:
            _replay_here(runner, path, own)
        except CasaError as error:
            tell(error)
            failed += 1
    return failed


def _replay_here(runner: Runner, path: Path, options: Options) -> None:
    recording = Recording(path, options)
    runner.run(str(path), recording.arrivals(), recording.session, recording.blocks)
    if runner.stop.is_set():
        raise KeyboardInterrupt


def _in_own_folders(options: Options, name: str) -> Options:
    out, streams = (Path(folder, name) if folder else None for folder in (options.out, options.streams))
    return replace(options, out=out, streams=streams)


def _distinct_names(paths: list[Path]) -> list[str]:
    """A name never starts with a dot, so it is neither hidden nor the folder above."""
    names: dict[str, str] = {}
    for path in paths:
        name = stem = path.stem.lstrip(".") or "input"
        copy = 1
        while name.casefold() in names:
            name = f"{stem}-{(copy := copy + 1)}"
        names[name.casefold()] = name
    return list(names.values())
