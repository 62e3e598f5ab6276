"""Replays many inputs as jobs, and shows their outcomes as if they had run one after the other."""

import gzip
import io
import json
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from casa.engine.session import Sink, Step
from casa.errors import CasaError, describe_failure
from casa.knowledge import Setup
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.batch.finished import FinishedJobs, code_fingerprint, fingerprint
from casa.launch.batch.jobs import Job, Outcome, Workers
from casa.launch.outputs.reporting import Troubles, with_progress
from casa.messages import tell
from casa.records import Scene, parse_record
from casa.storage.outputs import require_unused


def replay_batch(
    inputs: list[Path], each_options: list[Options], options: Options, as_json: bool, workers: Workers
) -> int:
    """Returns how many failed. With an output folder, a rerun does only what is missing there."""
    preset = options.chosen_preset()
    preset.build(options.setup(Setup()))  # a mistake in the options is told once, not once for each input
    finished = FinishedJobs(options.folders[0], "replay") if options.folders else None
    shared = fingerprint(code_fingerprint(), preset.fingerprint_parts())
    jobs = []
    for path, own in zip(inputs, each_options, strict=True):
        placed = own.with_absolute_paths()
        key = fingerprint(shared, str(path), path, replace(placed, out=str(placed.out), streams=str(placed.streams)))
        work = (
            partial(_replay, path.absolute(), str(path), placed)
            if workers.scheduler
            else partial(_replay, path, str(path), own)
        )
        try:
            if finished is not None:
                _claim(own.folders, finished, key)
        except CasaError as error:
            work, key = partial(Outcome, error=str(error)), "refused"
        jobs.append(Job(str(path), key, work))
    failed, outcomes = 0, workers.run(jobs, finished)
    for job, outcome in zip(jobs, with_progress(outcomes, len(jobs), "replaying", beside_output=True), strict=True):
        _show(job.name, outcome, as_json)
        failed += bool(outcome.error)
    return failed


def _claim(folders: list[Path], finished: FinishedJobs, key: str) -> None:
    """Note which job fills each folder. Only what a job left unfinished may be replaced."""
    if key in finished and all(folder.is_dir() for folder in folders):
        return
    claims = {f"{fingerprint(str(folder.absolute()))}.claim": folder for folder in folders}
    for claim, folder in claims.items():
        if claim not in finished or finished[claim].decode() in finished:
            require_unused(folder)
    for claim in claims:
        finished[claim] = key.encode()
    finished.discard(key)


class _Collector(Sink):
    asks_for = (Scene,)

    def __init__(self, lines: gzip.GzipFile) -> None:
        self._lines = lines

    def write(self, step: Step) -> None:
        self._lines.write("".join(f"{record.model_dump_json()}\n" for record in step.records).encode())


def _replay(path: Path, name: str, options: Options) -> Outcome:
    """The records as compressed lines, about 1 MB an hour."""
    packed, failure = io.BytesIO(), None
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as lines:
        try:
            recording = Recording(path, options, name)
            for folder in filter(Path.exists, options.folders):
                shutil.rmtree(folder)  # claimed: it is what a killed run or a dead worker left
            with recording.session([_Collector(lines)]) as session:
                for arrival in recording.arrivals():
                    session.step(arrival)
        except (CasaError, OSError) as error:
            failure = describe_failure(error)
    return Outcome(packed.getvalue(), failure)


def _show(name: str, outcome: Outcome, as_json: bool) -> None:
    sinks: list[Sink] = [Troubles(name)]
    if not as_json:
        from casa.launch.outputs.terminal import EventTable

        sinks.append(EventTable(name))
    for line in gzip.GzipFile(fileobj=io.BytesIO(outcome.result)):
        is_scene = line.startswith(b'{"topic":"scene"')
        if is_scene and as_json:
            sys.stdout.buffer.write(line)
        for sink in sinks:
            sink.write(Step([] if is_scene else [parse_record(json.loads(line))]))
    for sink in sinks:
        sink.close()
    sys.stdout.flush()
    if outcome.error:
        tell(outcome.error)
