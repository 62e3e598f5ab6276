"""`casa replay`."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from casa.errors import CasaError
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.assembly.running import Outputs, Runner
from casa.launch.batch.finished import FOLDER
from casa.launch.batch.inputs import find_inputs
from casa.launch.batch.naming import distinct_names, in_own_folders
from casa.messages import tell
from casa.storage.files import readable_name
from casa.storage.outputs import require_unused
from casa.storage.sessions import StoredSession

if TYPE_CHECKING:
    from casa.launch.dashboard.stored import StoredFeed


def replay(paths: list[Path], options: Options, outputs: Outputs, workers: int | None, scheduler: str | None) -> None:
    """With several inputs, each gets a folder of its own, and one that fails does not stop the rest."""
    inputs = list(find_inputs(paths, options.folders))
    serving = outputs.web or outputs.publish or outputs.publish_audio
    if scheduler and serving:
        raise CasaError("--web and --publish serve from this machine, so they cannot go with --scheduler")
    is_rerun = any((folder / FOLDER).is_dir() for folder in options.folders)
    if len(inputs) == 1 and not scheduler and not is_rerun:
        _replay_here(Runner(outputs), inputs[0], options, review=outputs.web)
        return
    if serving:
        failed = _one_by_one(inputs, options, outputs)
    else:
        from casa.launch.batch.jobs import Workers
        from casa.launch.batch.replays import replay_batch

        failed = replay_batch(inputs, options, outputs.json, Workers(workers, scheduler))
    if failed:
        raise CasaError(f"{failed} of {len(inputs)} inputs failed")


def _one_by_one(inputs: list[Path], options: Options, outputs: Outputs) -> int:
    """Returns how many failed. The dashboard stays with the last input."""
    for folder in options.folders:
        require_unused(folder)
    runner = Runner(outputs)
    failed = 0
    for path, name in zip(inputs, distinct_names(inputs), strict=True):
        try:
            _replay_here(runner, path, in_own_folders(options, name), review=outputs.web and path is inputs[-1])
        except CasaError as error:
            tell(error)
            failed += 1
    return failed


def _replay_here(runner: Runner, path: Path, options: Options, review: bool) -> None:
    """With `review`, the dashboard then shows the whole session. Without --out, that is kept only for so long."""
    with ExitStack() as scratch:
        if review and not options.out and not options.save:
            folder = scratch.enter_context(TemporaryDirectory(prefix="casa-"))
            options = replace(options, out=Path(folder, "session"))
        recording = Recording(path, options)
        viewer = partial(_stored_feed, options) if review else None
        name = readable_name(path)
        if not runner.run(name, recording.arrivals(), recording.session, recording.blocks, afterwards=viewer):
            raise KeyboardInterrupt


def _stored_feed(options: Options) -> StoredFeed:
    from casa.launch.dashboard.stored import StoredFeed

    assert options.out
    return StoredFeed(StoredSession(Path(options.out)), Options(preset=options.preset))
