"""Finished work, kept in an output folder under a fingerprint of all that it depends on."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import casa
from casa import knowledge_sources, launch, models, sim
from casa.storage.outputs import require_unused

FOLDER = ".finished"


class FinishedJobs:
    """Claims `out`, which must be new, empty, or the folder of an earlier run of this `command`."""

    def __init__(self, out: Path, command: str) -> None:
        self.folder = out / FOLDER / command
        if not self.folder.is_dir():
            require_unused(out)
            self.folder.mkdir(parents=True)

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).is_file()

    def __getitem__(self, key: str) -> bytes:
        return (self.folder / key).read_bytes()

    def __setitem__(self, key: str, result: bytes) -> None:
        partial = self.folder / f"{key}.partial"
        partial.write_bytes(result)
        partial.replace(self.folder / key)

    def discard(self, key: str) -> None:
        (self.folder / key).unlink(missing_ok=True)


def fingerprint(*parts: Any) -> str:
    """Of plain values, settings and dataclasses. A path stands for its size and time too, or for its files'."""
    return hashlib.sha256(json.dumps(parts, default=_described, sort_keys=True).encode()).hexdigest()[:32]


def _described(value: Any) -> Any:
    if not isinstance(value, Path):
        return value.model_dump() if isinstance(value, BaseModel) else vars(value)
    files = sorted(value.iterdir()) if value.is_dir() else [value]
    return [(str(each.absolute()), each.stat().st_size, each.stat().st_mtime_ns) for each in files if each.is_file()]


@cache
def code_fingerprint() -> str:
    """A version number would not change while somebody works on a stage."""
    folders = [Path(package.__path__[0]) for package in (casa, knowledge_sources, launch, models, sim)]
    return hashlib.sha256(
        b"".join(path.read_bytes() for each in folders for path in sorted(each.rglob("*.py")))
    ).hexdigest()
