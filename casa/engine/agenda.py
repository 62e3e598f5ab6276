"""The order in which knowledge sources run, derived from what they declare."""

import heapq
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from casa.errors import CasaError
from casa.hypotheses import Block, Ticks
from casa.knowledge import FastSource, KnowledgeSource
from casa.records import Notice, Record


def derive_agenda(
    sources: Mapping[str, KnowledgeSource], asked_for: Iterable[type] = (), nothing_else: bool = False
) -> list[str]:
    """Producers before consumers, then by priority, then as listed.

    `asked_for` is read from outside. With `nothing_else`, only the stages that lead up to it are listed.
    """
    fast_producers = _producers({name: each for name, each in sources.items() if isinstance(each, FastSource)})
    producers = _producers({name: each for name, each in sources.items() if not isinstance(each, FastSource)})
    for kind, name in fast_producers.items():
        # Each lane may send its own record of a type, as both do with the neck's commands.
        if producers.setdefault(kind, name) != name and not issubclass(kind, Record):
            raise CasaError(f"both '{producers[kind]}' and '{name}' give {kind.__name__}; keep one")
    for kind in asked_for:
        if kind not in producers:
            raise CasaError(f"no knowledge source in the preset gives {kind.__name__}")
    pending = [name for name, source in sources.items() if not (nothing_else or source.on_demand)]
    pending += [producers[kind] for kind in asked_for]
    before: dict[str, set[str]] = {}
    while pending:
        name = pending.pop()
        if name in before:
            continue
        source = sources[name]
        if isinstance(source, FastSource):
            _check_fast(name, source, fast_producers)
        for kind in source.needs:
            if kind not in producers and kind not in (Block, Ticks):
                raise CasaError(f"'{name}' needs {kind.__name__}, which no knowledge source in the preset gives")
        present = fast_producers if isinstance(source, FastSource) else producers
        before[name] = {present[kind] for kind in source.needs + source.wants if kind in present}
        pending += [*before[name], *(producers[kind] for kind in source.feedback if kind in producers)]
    return _ordered(before, sources)


def _check_fast(name: str, source: FastSource, fast_producers: Mapping[type, str]) -> None:
    if source.interval:
        raise CasaError(f"'{name}' runs on every tick, so it takes no interval")
    for kind in source.needs:
        if kind not in fast_producers and kind is not Ticks:
            raise CasaError(f"'{name}' needs {kind.__name__}, which no fast knowledge source in the preset gives")


def _producers(sources: Mapping[str, KnowledgeSource]) -> dict[type, str]:
    """The one stage that gives each type. Any number of them may give notices."""
    producers: dict[type, str] = {}
    for name, source in sources.items():
        for kind in source.gives:
            if producers.setdefault(kind, name) != name and kind is not Notice:
                raise CasaError(f"both '{producers[kind]}' and '{name}' give {kind.__name__}; keep one")
    return producers


def _ordered(before: dict[str, set[str]], sources: Mapping[str, KnowledgeSource]) -> list[str]:
    """`before` holds, for each stage that runs, those that it must wait for."""
    sorter = TopologicalSorter(before)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise CasaError(f"knowledge sources wait for each other: {cycle}; make one link feedback") from error
    agenda: list[str] = []
    runnable: list[tuple[int, int, str]] = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(runnable, (-sources[name].priority, list(sources).index(name), name))
        _, _, chosen = heapq.heappop(runnable)
        agenda.append(chosen)
        sorter.done(chosen)
    return agenda
