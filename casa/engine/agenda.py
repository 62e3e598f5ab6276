"""The order in which knowledge sources run, derived from what they declare."""

import heapq
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from casa.errors import CasaError
from casa.hypotheses import Block
from casa.knowledge import KnowledgeSource


def derive_agenda(sources: Mapping[str, KnowledgeSource], asked_for: Iterable[type] = ()) -> list[str]:
    """Producers before consumers, then by priority, then as listed. `asked_for` is read from outside."""
    producers = _producers(sources)
    for kind in asked_for:
        if kind not in producers:
            raise CasaError(f"no knowledge source in the preset gives {kind.__name__}")
    pending = [name for name, source in sources.items() if not source.on_demand]
    pending += [producers[kind] for kind in asked_for]
    before: dict[str, set[str]] = {}
    while pending:
        name = pending.pop()
        if name in before:
            continue
        source = sources[name]
        for kind in source.needs:
            if kind not in producers and kind is not Block:
                raise CasaError(f"'{name}' needs {kind.__name__}, which no knowledge source in the preset gives")
        before[name] = {producers[kind] for kind in source.needs + source.wants if kind in producers}
        pending += [*before[name], *(producers[kind] for kind in source.feedback if kind in producers)]
    return _ordered(before, sources)


def _producers(sources: Mapping[str, KnowledgeSource]) -> dict[type, str]:
    """The one stage that gives each type."""
    producers: dict[type, str] = {}
    for name, source in sources.items():
        for kind in source.gives:
            if producers.setdefault(kind, name) != name:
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
