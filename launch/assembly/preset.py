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

from casa.config import Settings, check, find_toml, lineage, read_toml
from casa.conventions import BLOCK
from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.hypotheses import Block
from casa.knowledge import FastSource, KnowledgeSource, Setup
from casa.models import SHIPPED

BUILT_IN = Path(__file__).parent.parent / "presets"
ENTRY_POINT_GROUP = "casa.knowledge_sources"
TAGGER = "tagger"
"""The line whose `file` is a user's own audio tagger."""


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
    """Followed by `lineage`; it stands here so that a message lists it among the valid keys."""
    sources: dict[str, dict[str, Any]] = Field({})


@dataclass(frozen=True)
class Preset:
    """A table of keys for each stage, by the stage's name. `origin` says in messages where they came from."""

    origin: object
    lines: dict[str, dict[str, Any]]

    def changed(self, name: str, **options: Any) -> Preset:
        """With these options set on one line. A line that names another `use` starts afresh."""
        line = self.lines.get(name, {})
        same_stage = "use" not in options or options["use"] == line.get("use")
        return Preset(self.origin, self.lines | {name: line | options if same_stage else options})

    def upgraded(self) -> Preset:
        """Version 0.1 named sounds within `scene`, so its presets and sessions lack the lines that do so now."""
        if "scene" not in self.lines or "naming" in self.lines:
            return self
        return self.changed("naming").changed("alerts")

    def build(self, setup: Setup) -> dict[str, KnowledgeSource]:
        """A new knowledge source for each enabled line."""
        sources = {}
        for name, values in self.lines.items():
            place = f"{self.origin}: sources.{name}"
            line = check(_Line, values, place)
            if line.enabled:
                sources[name] = _build(line.use or name, line, setup, place)
        return sources

    def warm_up(self, setup: Setup) -> None:
        """Load the models and compile the front end now, so that a live session's first block is not late."""
        # A third party's stage may act on the world, so it is not given a block that never was.
        ours = {name: source for name, source in self.build(setup).items() if _is_ours(type(source))}
        with suppress(CasaError):
            Scheduler(ours).process(Block(0, np.zeros((2, BLOCK), np.float32)))

    def model_hashes(self) -> dict[str, str]:
        """The SHA-256 of each enabled line's model file, a tagger's included."""
        files = {name: SHIPPED / line["model"] for name, line in self._enabled().items() if "model" in line}
        if "file" in self._enabled().get(TAGGER, {}):
            files[TAGGER] = Path(self.lines[TAGGER]["file"])
        return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}

    def fingerprint_parts(self) -> list[Any]:
        """All that decides what the preset computes: the lines, the models, and the files of a third party's stages."""
        files = [Path(kind.run.__code__.co_filename) for kind in self._kinds() if not _is_ours(kind)]
        return [self.lines, self.model_hashes(), files]

    def has_fast_lane(self) -> bool:
        """Whether any stage runs on ticks."""
        return any(issubclass(kind, FastSource) for kind in self._kinds())

    def _kinds(self) -> list[type[KnowledgeSource]]:
        return [_find(line.get("use") or name, str(self.origin)) for name, line in self._enabled().items()]

    def _enabled(self) -> dict[str, dict[str, Any]]:
        return {name: line for name, line in self.lines.items() if line.get("enabled", True)}


def load_preset(name: str | Path) -> Preset:
    """A built-in preset or a TOML file, laid line by line over the presets that it extends."""
    path = find_toml(name, BUILT_IN, "preset")
    preset = Preset(path, {})
    for origin, values in lineage(read_toml(path), path, BUILT_IN, "preset"):
        for key, line in check(_File, values, origin).sources.items():
            preset = preset.changed(key, **_with_files_found(key, line, origin.parent))
    return preset.upgraded()


def _with_files_found(name: str, line: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The line with full paths for the files that it names, which lie beside the preset unless they are shipped."""
    line = dict(line)
    model = line.get("model")
    if isinstance(model, str) and ((folder / model).exists() or not (SHIPPED / model).exists()):
        line["model"] = str((folder / model).resolve())
    if name == TAGGER and isinstance(line.get("file"), str):
        line["file"] = str((folder / line["file"]).resolve())
    if ".py:" in str(line.get("use")):
        line["use"] = str(folder.resolve() / line["use"])
    return line


def _build(use: str, line: _Line, setup: Setup, place: str) -> KnowledgeSource:
    kind = _find(use, place)
    options = dict(line.model_extra or {})
    if isinstance(options.get("model"), str):
        options["model"] = SHIPPED / options["model"]  # a full path stays as it is
    source = kind(setup, check(kind.Options, options, place))
    for key in ("priority", "interval", "optional"):
        if getattr(line, key) is not None:
            setattr(source, key, getattr(line, key))
    return source


def _is_ours(kind: type[KnowledgeSource]) -> bool:
    return kind.__module__.startswith("casa.")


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
