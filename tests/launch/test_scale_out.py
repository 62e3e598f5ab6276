"""Many inputs, on local processes and on a real Dask scheduler whose two workers are processes on loopback."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from functools import partial

import distributed
import pytest
import soundfile
from conftest import CASA, casa, refusal, wait_for

from casa.launch.batch.jobs import Job, Outcome, Workers


@pytest.fixture
def folder(tmp_path, two_sounds):
    (tmp_path / "in").mkdir()
    for index in range(4):
        soundfile.write(tmp_path / "in" / f"{index}.wav", two_sounds[index * 9_000 :], 16_000)
    return tmp_path


def logs(out):
    return {path.parent.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in out.glob("*/hypotheses.jsonl")}


def test_workers_change_nothing(folder):
    alone = "".join(casa("replay", f"in/{index}.wav", "--json", cwd=folder).stdout for index in range(4))
    assert [casa("replay", "in", "--json", "--workers", count, cwd=folder).stdout for count in (1, 3)] == [alone] * 2


def test_a_rerun_does_only_what_is_missing(folder):
    (folder / "in" / "1.wav").rename(folder / "kept.wav")
    (folder / "in" / "1.wav").write_text("not audio")
    command = ("replay", "in", "--out", "out", "--streams", "streams")
    failure = casa(*command, ok=False, cwd=folder)
    assert "1.wav: not a recording" in failure.stderr and "1 of 4 inputs failed" in failure.stderr
    first = logs(folder / "out")
    (folder / "kept.wav").replace(folder / "in" / "1.wav")
    again = casa(*command, cwd=folder).stdout
    assert sorted(first) == ["0", "2", "3"] and first.items() < logs(folder / "out").items()
    assert again == casa("replay", "in", cwd=folder).stdout
    for each in ("out", "streams"):
        shutil.rmtree(folder / each / "2")
    assert casa(*command, cwd=folder).stdout == again and logs(folder / "out")["2"][0] == first["2"][0]


def test_finished_work_is_neither_replaced_nor_passed_off_as_new(folder):
    casa("replay", "in", "--out", "out", cwd=folder)
    first = logs(folder / "out")
    other = casa("replay", "in", "--out", "out", "--preset", "where", "--json", ok=False, cwd=folder)
    assert other.stderr.count("never overwritten") == 4 and not other.stdout and logs(folder / "out") == first
    assert "never overwritten" in refusal("replay", "in", "--out", "in", cwd=folder)
    assert "no preset 'nope'" in refusal("replay", "in", "--preset", "nope", cwd=folder)


def test_a_killed_run_is_finished_by_the_next(folder, two_sounds, spawn):
    soundfile.write(folder / "in" / "3.wav", [*two_sounds] * 40, 16_000)
    first = spawn(CASA, "replay", "in", "--out", "out", cwd=folder, stdout=subprocess.PIPE)
    wait_for((folder / "out" / "3" / "hypotheses.jsonl").exists)
    first.kill()
    first.communicate(timeout=30)  # it returns only once the workers, which share the pipe, are gone too
    assert logs(folder / "out")["3"][0].count(b'"scene"') < 480
    casa("replay", "in", "--out", "out", cwd=folder)
    assert logs(folder / "out")["3"][0].count(b'"scene"') == 480


def test_a_job_that_kills_its_process_fails_alone():
    works = [partial(Outcome, b"a"), partial(os._exit, 1), partial(int, "x"), *[partial(Outcome, b"b")] * 6]
    outcomes = list(Workers(2).run([Job(f"job {index}", "", work) for index, work in enumerate(works)]))
    assert [each.result for each in outcomes] == [b"a", b"", b"", *[b"b"] * 6]
    assert "job 1: the process" in outcomes[1].error and "job 2: ValueError" in outcomes[2].error


def test_stopping_early_spares_the_callers_other_processes():
    bystander = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,), daemon=True)
    bystander.start()
    outcomes = Workers(2).run([Job("quick", "", partial(Outcome, b"a")), Job("slow", "", partial(time.sleep, 600))])
    assert next(outcomes).result == b"a"
    outcomes.close()
    assert multiprocessing.active_children() == [bystander]
    bystander.kill()


@pytest.fixture
def cluster(spawn, port, tmp_path_factory):
    address, elsewhere = f"tcp://127.0.0.1:{port}", tmp_path_factory.mktemp("cluster")
    dask = partial(spawn, sys.executable, "-m", "dask", cwd=elsewhere, stderr=subprocess.DEVNULL)
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    dask("scheduler", "--port", port, *local)
    workers = [dask("worker", address, "--nthreads", 1, "--no-nanny", *local) for _ in range(2)]
    with distributed.Client(address, timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
    return address, workers


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(folder, two_sounds, cluster, spawn, sounds):
    address, workers = cluster
    for index in range(4):
        soundfile.write(folder / "in" / f"{index}.wav", [*two_sounds[index:]] * 20, 16_000)
    (folder / "in" / "bad.wav").write_text("not audio")
    with (folder / "scenes").open("w") as scenes:
        run = spawn(CASA, "replay", "in", "--json", "--out", "far", "--scheduler", address, cwd=folder, stdout=scenes)
    wait_for(lambda: sum(0 < log.count(b'"scene"') < 200 for log, _ in logs(folder / "far").values()) == 2)
    workers[0].kill()
    assert run.wait(timeout=120) == 1
    local = casa("replay", "in", "--json", "--out", "near", ok=False, cwd=folder)
    assert (folder / "scenes").read_text() == local.stdout and local.stdout.count("\n") == 4 * 240
    far, near = ({name: log for name, (log, _) in logs(folder / each).items()} for each in ("far", "near"))
    assert far == near

    study = ("evaluate", "own_noise", "--sounds", sounds, "--repeats", 1, "--json", "--out")
    far, near = casa(*study, "a", "--scheduler", address, cwd=folder), casa(*study, "b", cwd=folder)
    assert far.stdout == near.stdout and len(json.loads(far.stdout)) == 3


def test_a_scheduler_that_is_not_there(folder, port):
    for address in ("nonsense://", f"127.0.0.1:{port}"):
        assert "no Dask scheduler answers" in refusal("replay", "in", "--scheduler", address, cwd=folder)
