"""Runs independent jobs on this machine's cores or on a Dask cluster. One that fails or crashes fails alone."""

import asyncio
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from casa.errors import CasaError, describe_failure, needing_extra
from casa.launch.batch.finished import FinishedJobs
from casa.messages import tell

CONNECT_SECONDS = 10


class Outcome(NamedTuple):
    result: bytes = b""
    error: str | None = None
    """With one, the result is what there was before the failure."""


@dataclass(frozen=True)
class Job:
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
        return Outcome(error=f"{self.name}: the process that worked on it died")


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    """Local processes; one for each core without."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers are used in their place."""

    def run(self, jobs: Sequence[Job], finished: FinishedJobs | None = None) -> Iterator[Outcome]:
        """The outcomes in order. What is `finished` is not done again, and what succeeds is kept at once."""
        missing = {index: job for index, job in enumerate(jobs) if finished is None or job.key not in finished}
        ready: dict[int, Outcome] = {}
        with closing(self._as_completed(missing)) as completed:
            for index, job in enumerate(jobs):
                while index in missing and index not in ready:
                    done, ready[done] = next(completed)
                    if finished is not None and not ready[done].error:
                        finished[jobs[done].key] = ready[done].result
                yield Outcome(finished[job.key]) if finished is not None and index not in missing else ready.pop(index)

    def _as_completed(self, jobs: Mapping[int, Job]) -> Generator[tuple[int, Outcome], None, None]:
        count = min(self.count or _cores(), len(jobs))
        if self.scheduler:
            yield from _on_cluster(jobs, self.scheduler)
        elif count > 1:
            yield from _in_processes(jobs, count)
        else:
            yield from ((index, job()) for index, job in jobs.items())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else min(os.cpu_count() or 1, 61)


def _follow_the_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _in_processes(jobs: Mapping[int, Job], count: int) -> Iterator[tuple[int, Outcome]]:
    """A crash takes the whole pool down, so each job that was under way is tried again in a pool of its own."""
    waiting = dict(reversed(list(jobs.items())))
    while waiting:
        running: dict[Future[Outcome], int] = {}
        pool = ProcessPoolExecutor(count, initializer=_follow_the_parent)
        try:
            while waiting or running:
                for index in list(itertools.islice(reversed(waiting), 2 * count - len(running))):
                    running[pool.submit(waiting[index])] = index
                    del waiting[index]
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running[future], future.result()
                    del running[future]
        except BrokenProcessPool:
            pass
        finally:
            for process in multiprocessing.active_children() if running else ():
                process.kill()
            pool.shutdown(cancel_futures=True)
        for index in running.values():
            yield from [(index, jobs[index].crashed())] if len(jobs) == 1 else _in_processes({index: jobs[index]}, 1)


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
