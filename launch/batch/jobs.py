"""Runs independent jobs on this machine's cores or on a Dask cluster. One that fails or crashes fails alone."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import NamedTuple

import loky

from casa.errors import CasaError, describe_failure, needing_extra
from casa.launch.batch.finished import Results
from casa.messages import tell

CONNECT_SECONDS = 10


class Outcome(NamedTuple):
    """What became of a job."""

    result: bytes = b""
    error: str | None = None
    """With one, the result is what there was before the failure."""


@dataclass(frozen=True)
class Job:
    """Work that can be sent to another process. Calling it gives an outcome, whatever the work raises."""

    name: str
    key: str
    """A fingerprint of everything that the result depends on."""
    work: Callable[[], Outcome]

    def __call__(self) -> Outcome:
        try:
            return self.work()
        except (CasaError, OSError) as error:
            return Outcome(error=describe_failure(error))
        except Exception as error:
            return Outcome(error=f"{self.name}: {type(error).__name__}: {error}")

    def crashed(self) -> Outcome:
        """The outcome of a job that never returned."""
        return Outcome(error=f"{self.name}: the process that worked on it died")


@dataclass(frozen=True)
class Workers:
    """Where jobs run."""

    count: int | None = None
    """Local processes; one for each core without."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers are used in their place."""

    def run(self, jobs: Sequence[Job], finished: Results | None = None) -> Iterator[Outcome]:
        """The outcomes in order. What is `finished` is not done again, and what succeeds is kept at once."""
        missing = {index: job for index, job in enumerate(jobs) if finished is None or job.key not in finished}
        ready: dict[int, Outcome] = {}
        with closing(self._as_completed(missing)) as completed:
            for index, job in enumerate(jobs):
                if finished is not None and index not in missing:
                    yield Outcome(finished[job.key])
                    continue
                while index not in ready:
                    done, outcome = next(completed)
                    ready[done] = outcome
                    if finished is not None and not outcome.error:
                        finished[jobs[done].key] = outcome.result
                yield ready.pop(index)

    def _as_completed(self, jobs: Mapping[int, Job]) -> Generator[tuple[int, Outcome]]:
        count = min(self.count or loky.cpu_count(), len(jobs))
        if self.scheduler:
            yield from _on_cluster(jobs, self.scheduler)
        elif count > 1:
            yield from _in_processes(jobs, count)
        else:
            yield from ((index, job()) for index, job in jobs.items())


def _follow_the_parent(lifeline: Connection) -> None:
    """A worker leaves Ctrl-C to its parent, and ends when the parent's end of the pipe closes."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _in_processes(jobs: Mapping[int, Job], count: int) -> Iterator[tuple[int, Outcome]]:
    """Each process is an executor of its own with one job at a time, so that a crash touches no other job."""
    lifeline, parents_end = multiprocessing.Pipe(duplex=False)
    waiting = iter(jobs)
    running: dict[Future[Outcome], tuple[int, loky.ProcessPoolExecutor]] = {}

    def new_worker() -> loky.ProcessPoolExecutor:
        return loky.ProcessPoolExecutor(1, initializer=_follow_the_parent, initargs=(lifeline,))

    def give_work(worker: loky.ProcessPoolExecutor) -> None:
        index = next(waiting, None)
        if index is None:
            worker.shutdown()
        else:
            running[worker.submit(jobs[index])] = index, worker

    with lifeline, parents_end:
        try:
            for _ in range(count):
                give_work(new_worker())
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index, worker = running.pop(future)
                    try:
                        outcome = future.result()
                    except loky.BrokenProcessPool:
                        outcome = jobs[index].crashed()
                        worker = new_worker()
                    give_work(worker)
                    yield index, outcome
        finally:
            for _, worker in running.values():
                worker.shutdown(kill_workers=True)


def _on_cluster(jobs: Mapping[int, Job], address: str) -> Iterator[tuple[int, Outcome]]:
    """Dask itself gives a dead worker's jobs to another."""
    with needing_extra("--scheduler", "cluster"):
        import distributed

    async def count_workers() -> int:
        """Asked without a client, because one that fails to connect hangs when it is collected."""
        async with distributed.rpc(address, timeout=CONNECT_SECONDS) as scheduler:
            return len((await asyncio.wait_for(scheduler.identity(), CONNECT_SECONDS))["workers"])

    try:
        if not asyncio.run(count_workers()):
            tell(f"waiting for workers to join {address}")
    except (OSError, ValueError, KeyError) as error:
        raise CasaError(f"--scheduler: no Dask scheduler answers at {address}") from error
    with distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        futures = client.map(Job.__call__, list(jobs.values()), pure=False)
        indices = {future.key: index for future, index in zip(futures, jobs, strict=True)}
        for future in distributed.as_completed(futures, loop=client.loop):
            index = indices[future.key]
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = jobs[index].crashed()
            except Exception as error:  # a lost scheduler, or workers without this version of casa
                raise CasaError(f"the cluster at {address} failed: {type(error).__name__}: {error}") from error
            future.release()
            yield index, outcome
