"""Finished work, kept in an output folder under a fingerprint of all that it depends on."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

import casa
from casa import knowledge_sources, launch, models, sim
from casa.errors import CasaError
from casa.sim.library import onset_file
from casa.storage.outputs import require_unused, whole_file

if TYPE_CHECKING:
    from casa.models.data.corpus import Corpus

FOLDER = ".finished"


class Results:
    """Jobs' results by key, one file each."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).is_file()

    def __getitem__(self, key: str) -> bytes:
        return (self.folder / key).read_bytes()

    def __setitem__(self, key: str, result: bytes) -> None:
        with whole_file(self.folder / key, replace=True) as partial:
            partial.write_bytes(result)

    def discard(self, key: str) -> None:
        """Forget a result, so that its job is done again."""
        (self.folder / key).unlink(missing_ok=True)


class FinishedJobs(Results):
    """Claims `out`, which must be new, empty, or the folder of an earlier run of this `command`.

    No other run can use the folder until this object is closed or gone. The system lifts the lock of a killed run.
    """

    def __init__(self, out: Path, command: str) -> None:
        import filelock  # slow to import, and a single input does not need it

        super().__init__(out / FOLDER / command)
        if not self.folder.is_dir():
            require_unused(out)
            self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(self.folder / "lock")
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise CasaError(
                f"{out}: another `casa {command}` is writing there; wait, or name another folder"
            ) from error

    def close(self) -> None:
        """Let other runs use the folder."""
        self._lock.release()


def fingerprint(*parts: Any) -> str:
    """Of plain values, settings and dataclasses. A path stands for its size and time too, or for its files'."""
    return hashlib.sha256(json.dumps(parts, default=_described, sort_keys=True).encode()).hexdigest()[:32]


def corpus_fingerprint(corpus: Corpus) -> str:
    """It changes with any sound, its annotation, or any head or room."""
    return fingerprint(corpus.entries, corpus.spatial, [onset_file(entry.path) for entry in corpus.entries])


def _described(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump()
    if not isinstance(value, Path):
        return vars(value)
    files = sorted(value.iterdir()) if value.is_dir() else [value]
    return [(str(each.absolute()), each.stat().st_size, each.stat().st_mtime_ns) for each in files if each.is_file()]


@cache
def code_fingerprint() -> str:
    """Of casa's source files. A version number would not change while somebody works on a stage."""
    folders = [Path(package.__path__[0]) for package in (casa, knowledge_sources, launch, models, sim)]
    files = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
