import asyncio
import time
from dataclasses import dataclass

import numpy as np
import pytest

from casa.engine.blackboard import HISTORY_BLOCKS
from casa.engine.scheduler import Scheduler
from casa.engine.session import Arrival, Session, Sink
from casa.errors import CasaError
from casa.hypotheses import Block, Hypothesis
from casa.knowledge import FastSource, KnowledgeSource, Setup
from casa.records import Gap, Notice, Scene


@dataclass(frozen=True)
class A(Hypothesis):
    value: object


class B(A): ...


class C(A): ...


def stage(gives, compute=lambda board: board.block.index, **declared):
    def restart(self):
        self.restarts += 1

    members = {"gives": (gives,), "run": lambda self, board: [gives(compute(board))], "restart": restart, "restarts": 0}
    return type("Stage", (KnowledgeSource,), members | declared)(Setup())


def block(index):
    return Block(index, np.zeros((2, 8_000), np.float32))


def values(scheduler, kind, indices):
    return [getattr(scheduler.process(block(index)).get(kind), "value", None) for index in indices]


def fast_stage(gives, compute, **declared):
    def run(self, board):
        return [gives(compute(board, tick)) for tick in range(board.ticks.first, board.ticks.first + board.ticks.count)]

    return type("Stage", (FastSource,), {"gives": (gives,), "run": run} | declared)(Setup())


@pytest.mark.parametrize("early", [[], [(0, 1), (1, 5)], [(0, 16)], [(0, 2), (3, 4)]])
def test_fast_stages_hear_every_tick_once_and_the_blocks_before(early):
    fast = fast_stage(A, lambda board, tick: (tick, board.earlier(B) is not None), feedback=(B,))
    scheduler = Scheduler({"b": stage(B, lambda board: board.all(A), wants=(A,)), "a": fast})
    for index, follows in [(0, False), (1, True), (5, False)]:
        for first, end in early:
            scheduler.tick(block(index).ticks(first, end))
        heard = scheduler.process(block(index))[B].value
        assert [each.value for each in heard] == [(tick, follows) for tick in range(16)]


def test_a_fast_stage_that_fails_is_told_at_once_and_rests_until_the_next_block():
    failing = fast_stage(A, lambda board, tick: 1 / (board.ticks.index or tick - 1))
    session = Session(Scheduler({"a": failing, "b": stage(B, needs=(A,)), "c": stage(C)}, keep_going=True))
    steps = [session.step(Arrival(ticks=block(0).ticks(tick, tick + 1))) for tick in range(3)]
    steps += [session.step(Arrival(block(index))) for index in range(2)]
    assert [[record.origin for record in step.records] for step in steps] == [[], ["a"], [], [], []]
    assert [step.page.missing for step in steps[3:]] == [["a", "b"], []]


def test_a_fast_stage_cannot_need_a_block_stage():
    with pytest.raises(CasaError, match="no fast knowledge source"):
        Scheduler({"a": fast_stage(A, None, needs=(B,)), "b": stage(B)})


def test_producers_come_first_then_priority():
    sources = {"c": stage(C, wants=(B,), priority=9), "a": stage(A), "b": stage(B, priority=1)}
    assert list(Scheduler(sources).sources) == ["b", "c", "a"]


def test_on_demand_stages_run_only_if_read():
    sources = {"a": stage(A, on_demand=True), "b": stage(B, needs=(A,), on_demand=True), "c": stage(C)}
    assert list(Scheduler(sources).sources) == ["c"]
    assert list(Scheduler(sources, [B]).sources) == ["a", "b", "c"]


def test_several_stages_may_give_notices():
    notice = Notice(time=0, kind="input", origin="stage", message="a warning")
    sources = {name: stage(Notice, run=lambda self, board: [notice]) for name in "ab"}
    assert Scheduler(sources).process(block(0)).posted == [notice, notice]


def test_a_scheduler_for_nothing_else_runs_only_what_leads_up_to_the_request():
    sources = {"a": stage(A), "b": stage(B, needs=(A,)), "c": stage(C, needs=(B,))}
    assert list(Scheduler(sources, [B], nothing_else=True).sources) == ["a", "b"]
    assert list(Scheduler(sources, [B]).sources) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"b": stage(B, needs=(A,))}, "'b' needs A"),
        ({"a": stage(A, needs=(B,)), "b": stage(B, wants=(A,))}, "wait for each other"),
        ({"a": stage(A), "again": stage(A)}, "both 'a' and 'again' give A"),
    ],
)
def test_a_broken_graph_is_refused_at_the_start(sources, message):
    with pytest.raises(CasaError, match=message):
        Scheduler(sources)


def test_feedback_is_one_block_old_and_stops_at_a_gap():
    listener = stage(A, lambda board: getattr(board.earlier(B), "value", "none"), feedback=(B,))
    assert values(Scheduler({"a": listener, "b": stage(B, needs=(A,))}), A, [0, 1, 2, 7, 8]) == [
        "none",
        0,
        1,
        "none",
        7,
    ]
    assert listener.restarts == 2


def test_rate_limits_and_preconditions_are_no_failures():
    assert values(Scheduler({"a": stage(A, interval=1.5)}), A, range(7)) == [0, None, None, 3, None, None, 6]
    scheduler = Scheduler({"a": stage(A, ready=lambda self, board: board.block.index % 2), "b": stage(B, needs=(A,))})
    assert values(scheduler, B, range(3)) == [None, 1, None]
    assert not scheduler.blackboard.pages[-1].missing


def test_a_scene_names_the_stages_that_rested_or_failed_after_it():
    composer = {"gives": (Scene,), "run": lambda self, board: [Scene.model_construct(missing=board.missing)]}
    sources = {
        "slow": stage(A, interval=1.0),
        "reader": stage(B, needs=(A,)),
        "scene": type("Composer", (KnowledgeSource,), composer)(Setup()),
        "late": stage(C, lambda board: 1 / (board.block.index != 2), needs=(Scene,)),
    }
    session = Session(Scheduler(sources, keep_going=True))
    records = [record for index in range(4) for record in session.step(Arrival(block(index))).records]
    missing = [record.missing for record in records if isinstance(record, Scene)]
    assert missing == [[], ["slow", "reader"], ["late"], ["slow", "reader"]]
    assert sources["slow"].restarts == sources["reader"].restarts == 1


def test_history_is_bounded_and_arrays_are_immutable():
    scheduler = Scheduler({"a": stage(A, lambda board: np.zeros(3))})
    arrays = values(scheduler, A, range(100))
    assert len(scheduler.blackboard.pages) == HISTORY_BLOCKS
    with pytest.raises(ValueError, match="read-only"):
        arrays[0][0] = 1


def test_undeclared_reading_fails():
    with pytest.raises(CasaError, match="reads A without declaring it"):
        Scheduler({"a": stage(A), "b": stage(B, lambda board: board[A])}).process(block(0))


def test_a_failure_ends_a_batch_run_but_not_a_live_one():
    def sources():
        failing = stage(A, lambda board: 1 / (board.block.index not in (1, 2)))
        return {"a": failing, "b": stage(B, needs=(A,)), "c": stage(C, lambda board: board.missing, wants=(B,))}

    with pytest.raises(CasaError, match=r"'a' failed at 0\.5 s: ZeroDivisionError"):
        values(Scheduler(sources()), C, range(4))
    live = Scheduler(sources(), keep_going=True)
    assert values(live, C, range(4)) == [[], ["a", "b"], ["a", "b"], []]
    assert [page.get(Notice) is not None for page in live.blackboard.pages] == [False, True, False, False]


def test_a_late_session_sheds_then_skips_then_recovers():
    session = Session(Scheduler({"a": stage(A), "b": stage(B, optional=True)}))
    steps = [
        session.step(Arrival(block(index), (), time.monotonic() - late)) for index, late in enumerate([0.7, 9, -9])
    ]
    assert steps[0].page.missing == ["b"] and steps[0].records[0].kind == "shed"
    assert steps[1].page is None and steps[1].records == [
        Gap(start=0.5, end=1, reason="skipped: the analysis fell behind")
    ]
    assert not steps[2].page.missing and steps[2].records[0].message == "caught up"


async def test_the_event_loop_runs_while_a_stage_computes():
    loop, seen = asyncio.get_running_loop(), []

    class Collector(Sink):
        def write(self, step):
            seen.append(step.page and step.page[A].value)

        def close(self):
            seen.append("closed")

    waiting = stage(A, lambda board: asyncio.run_coroutine_threadsafe(asyncio.sleep(0, "answered"), loop).result(20))
    await Session(Scheduler({"a": waiting}), [Collector()]).run([Arrival(block(0))])
    assert seen == ["answered", None, "closed"]
