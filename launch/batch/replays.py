"""Replays many inputs as jobs, and shows their outcomes as if they had run one after the other."""

import gzip
import io
import json
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from casa.engine.session import Sink, Step
from casa.errors import CasaError, describe_failure
from casa.knowledge import Setup
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.batch.finished import FinishedJobs, Results, code_fingerprint, fingerprint
from casa.launch.batch.jobs import Job, Outcome, Workers
from casa.launch.batch.naming import Register, in_own_folders
from casa.launch.batch.unfinished import UnfinishedFiles
from casa.launch.outputs.reporting import Troubles, tell_alerts, with_progress
from casa.messages import tell
from casa.records import Scene, parse_record
from casa.storage.files import content_digest, readable_name
from casa.storage.outputs import NewFiles, is_unused
from casa.storage.sessions import json_lines


def replay_batch(inputs: list[Path], options: Options, as_json: bool, workers: Workers) -> int:
    """Returns how many failed. With an output folder, a rerun does only what is missing there."""
    options.chosen_preset().build(options.setup(Setup()))  # a mistake in the options is told once, not for each input
    replays = [_Replay(path, readable_name(path), options) for path in inputs]
    if workers.scheduler:
        replays = [replace(each, path=each.path.absolute(), options=options.with_absolute_paths()) for each in replays]
    if not options.folders:
        return _run([Job(each.name, "", each.run) for each in replays], inputs, as_json, workers)
    with closing(FinishedJobs(options.folders[0], "replay")) as finished:
        return _run(list(_kept_jobs(replays, options, finished)), inputs, as_json, workers, finished)


@dataclass(frozen=True)
class _Replay:
    """One input's work, as it is sent to a worker."""

    path: Path
    name: str
    options: Options

    def run(self, new_files: NewFiles | None = None) -> Outcome:
        """The records as compressed lines, about 1 MB an hour."""
        packed = io.BytesIO()
        failure = None
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as lines:
            try:
                recording = Recording(self.path, self.options, self.name)
                with recording.session([_Collector(lines)], new_files) as session:
                    for arrival in recording.arrivals():
                        session.step(arrival)
            except (CasaError, OSError) as error:
                failure = describe_failure(error)
        return Outcome(packed.getvalue(), failure)

    def run_and_keep(self, results: Results, key: str, job: str) -> Outcome:
        """Fill the input's own folders, in place of what an earlier attempt of this `job` left there."""
        # A cluster's worker outlives a killed batch, and may still be at this input.
        with FileLock(results.folder / f"{job}.lock"):
            if key in results:
                return Outcome(results[key])
            files = UnfinishedFiles(self.options.folders, job)
            files.remove()
            for folder in self.options.folders:
                if not is_unused(folder):
                    raise CasaError(
                        f"{folder}: holds something other than what this casa makes of {self.name} with these "
                        "settings, and is never overwritten; move it away, or name another output folder"
                    )
            outcome = self.run(files)
            if outcome.error:
                files.seal()
            else:
                results[key] = outcome.result
                files.finish()
            return outcome


class _Collector(Sink):
    asks_for = (Scene,)

    def __init__(self, lines: gzip.GzipFile) -> None:
        self._lines = lines

    def write(self, step: Step) -> None:
        self._lines.write(json_lines(step.records))


def _kept_jobs(replays: list[_Replay], options: Options, finished: FinishedJobs) -> Iterator[Job]:
    """Jobs whose keys hold no path, so that inputs and outputs can be moved."""
    register = Register(options.folders[0], finished)
    names = register.name([each.path for each in replays])
    results = Results(finished.folder.absolute())
    settings = settings_fingerprint(options)
    for replay, name in zip(replays, names, strict=True):
        placed = replace(replay, options=in_own_folders(replay.options, name))
        key = fingerprint(settings, name, register.inputs[name].content)
        folders = placed.options.folders
        if key in finished and not all(folder.is_dir() for folder in folders):
            if not all(map(is_unused, folders)):
                message = (
                    f"{replay.name}: one of {' and '.join(map(str, folders))} is gone; bring it back or remove both"
                )
                yield Job(replay.name, "refused", partial(Outcome, error=message))
                continue
            finished.discard(key)
        yield Job(replay.name, key, partial(placed.run_and_keep, results, key, fingerprint(register.batch, name)))


def settings_fingerprint(options: Options) -> str:
    """Of the code, the preset and the options. A file that an option names stands for its content."""
    values = vars(options.with_absolute_paths())
    given = {name: bool(values[name]) for name in ("out", "streams", "utterances", "preset")}
    files = {name: content_digest(path) for name, path in values.items() if isinstance(path, Path) and path.is_file()}
    return fingerprint(code_fingerprint(), options.chosen_preset().fingerprint_parts(), values | files | given)


def _run(jobs: list[Job], inputs: list[Path], as_json: bool, workers: Workers, finished: Results | None = None) -> int:
    outcomes = with_progress(workers.run(jobs, finished), len(jobs), "replaying", beside_output=True)
    failed = 0
    for path, outcome in zip(inputs, outcomes, strict=True):
        _show(path, outcome, as_json)
        if outcome.error:
            tell(outcome.error)
            failed += 1
    return failed


def _show(path: Path, outcome: Outcome, as_json: bool) -> None:
    name = readable_name(path)
    sinks: list[Sink] = [Troubles(name)]
    if not as_json:
        from casa.launch.outputs.terminal import EventTable

        sinks.append(EventTable(name))
    # A kept result may name its recording by another path. A session's scenes keep the name that they had.
    renamed = {} if path.is_dir() else {"input": name}
    for line in gzip.GzipFile(fileobj=io.BytesIO(outcome.result)):
        is_scene = line.startswith(b'{"topic":"scene"')
        if is_scene and as_json:
            sys.stdout.buffer.write(json_lines([Scene.model_validate_json(line).model_copy(update=renamed)]))
        records = [] if is_scene else [parse_record(json.loads(line))]
        if as_json and sys.stderr.isatty():
            tell_alerts(name, records)
        for sink in sinks:
            sink.write(Step(records))
    for sink in sinks:
        sink.close()
    sys.stdout.flush()
