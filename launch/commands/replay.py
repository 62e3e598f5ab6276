"""`casa replay`."""

from dataclasses import replace
from pathlib import Path

from casa.errors import CasaError, require_unused, tell
from casa.launch.options import Options
from casa.launch.recordings import Recording, find_inputs
from casa.launch.running import Outputs, Runner


def replay(paths: list[Path], options: Options, outputs: Outputs) -> None:
    """With several inputs, each gets a folder of its own, and one that fails does not stop the rest."""
    runner, inputs = Runner(outputs), list(find_inputs(paths))
    if len(inputs) == 1:
        _replay_one(runner, inputs[0], options)
        return
    for folder in filter(None, (options.out, options.streams)):
        require_unused(Path(folder))
    failed = 0
    for path, name in zip(inputs, _distinct_names(inputs), strict=True):
        out, streams = (Path(folder, name) if folder else None for folder in (options.out, options.streams))
        try:
            _replay_one(runner, path, replace(options, out=out, streams=streams))
        except CasaError as error:
            tell(error)
            failed += 1
    if failed:
        raise CasaError(f"{failed} of {len(inputs)} inputs failed")


def _replay_one(runner: Runner, path: Path, options: Options) -> None:
    recording = Recording(path, options)
    runner.run(str(path), recording.arrivals(), recording.session, recording.blocks)
    if runner.stop.is_set():
        raise KeyboardInterrupt


def _distinct_names(paths: list[Path]) -> list[str]:
    names: dict[str, str] = {}
    for path in paths:
        name, copy = path.stem, 1
        while name.casefold() in names:
            name = f"{path.stem}-{(copy := copy + 1)}"
        names[name.casefold()] = name
    return list(names.values())
