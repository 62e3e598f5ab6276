"""Presets: which knowledge sources run, and with what options."""

import hashlib
import pkgutil
import runpy
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from casa.config import Settings, check, find_extended, find_toml, read_toml
from casa.conventions import BLOCK
from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.hypotheses import Block
from casa.knowledge import KnowledgeSource, Setup
from casa.models import SHIPPED

BUILT_IN = Path(__file__).parent.parent / "presets"
ENTRY_POINT_GROUP = "casa.knowledge_sources"


class _Line(Settings):
    """One knowledge source. Keys other than these are its own options."""

    model_config = ConfigDict(extra="allow")

    use: str | None = None
    enabled: bool = True
    priority: int | None = None
    interval: float | None = Field(None, ge=0)
    optional: bool | None = None


class _File(Settings):
    version: Literal[1] = 1
    extends: str | None = None
    sources: dict[str, dict[str, Any]] = Field({})


@dataclass(frozen=True)
class Preset:
    origin: object
    lines: dict[str, dict[str, Any]]

    def changed(self, name: str, **options: Any) -> "Preset":
        """With these options set on one line. A line that names another `use` starts afresh."""
        line = self.lines.get(name, {})
        kept = line if options.get("use", line.get("use")) == line.get("use") else {}
        return Preset(self.origin, self.lines | {name: kept | options})

    def build(self, setup: Setup) -> dict[str, KnowledgeSource]:
        sources = {}
        for name, values in self.lines.items():
            place = f"{self.origin}: sources.{name}"
            if not (line := check(_Line, values, place)).enabled:
                continue
            kind, options = _find(line.use or name, place), dict(line.model_extra or {})
            if isinstance(options.get("model"), str):
                options["model"] = SHIPPED / options["model"]
            sources[name] = source = kind(setup, check(kind.Options, options, place))
            for key in ("priority", "interval", "optional"):
                if getattr(line, key) is not None:
                    setattr(source, key, getattr(line, key))
        return sources

    def warm_up(self, setup: Setup) -> None:
        """Load the models and compile the front end now, so that a live session's first block is not late."""
        # A third party's stage may act on the world, so it is not given a block that never was.
        ours = {name: each for name, each in self.build(setup).items() if each.__module__.startswith("casa.")}
        with suppress(CasaError):
            Scheduler(ours).process(Block(0, np.zeros((2, BLOCK), np.float32)))

    def model_hashes(self) -> dict[str, str]:
        used = {name: line for name, line in self.lines.items() if line.get("enabled", True) and "model" in line}
        return {name: hashlib.sha256((SHIPPED / line["model"]).read_bytes()).hexdigest() for name, line in used.items()}

    def fingerprint_parts(self) -> list[Any]:
        """The lines, the models, and the files of stages that are not ours."""
        uses = [line.get("use") or name for name, line in self.lines.items() if line.get("enabled", True)]
        kinds = [_find(use, str(self.origin)) for use in uses]
        files = [kind.run.__code__.co_filename for kind in kinds if not kind.__module__.startswith("casa.")]
        return [self.lines, self.model_hashes(), list(map(Path, files))]


def load_preset(name: str | Path, depth: int = 0) -> Preset:
    """A built-in preset or a TOML file. Files that it names are looked for beside it."""
    path = find_toml(name, BUILT_IN, "preset")
    file, preset = check(_File, read_toml(path), path), Preset(path, {})
    if file.extends:
        parent = find_extended(file.extends, path, BUILT_IN, "preset", depth)
        preset = Preset(path, load_preset(parent, depth + 1).lines)
    for key, line in file.sources.items():
        if isinstance(model := line.get("model"), str):
            beside = path.parent / model
            line["model"] = str(beside.resolve()) if beside.exists() or not (SHIPPED / model).exists() else model
        if ".py:" in str(line.get("use")):
            line["use"] = str(path.parent.resolve() / line["use"])
        preset = preset.changed(key, **line)
    return preset


@cache
def _registered() -> EntryPoints:
    return entry_points(group=ENTRY_POINT_GROUP)


def _find(use: str, place: str) -> type[KnowledgeSource]:
    """By entry point, `module:Class` or `file.py:Class`."""
    file, _, attribute = use.rpartition(":")
    if not file and use not in _registered().names:
        raise CasaError(f"{place}: no knowledge source '{use}'; valid: {', '.join(sorted(_registered().names))}")
    try:
        if file.endswith(".py"):
            found = runpy.run_path(file)[attribute]
        else:
            found = pkgutil.resolve_name(use) if file else _registered()[use].load()
    except Exception as error:  # a third party's module may raise anything
        raise CasaError(f"{place}: cannot load '{use}': {type(error).__name__}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, KnowledgeSource)):
        raise CasaError(f"{place}: '{use}' is not a subclass of casa.knowledge.KnowledgeSource")
    return found
