"""Gives each input of a batch a folder name, which stays its own however the batch changes."""

import itertools
import json
import os
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from pathlib import Path

from casa.errors import CasaError
from casa.launch.assembly.options import Options
from casa.launch.batch.finished import Results, fingerprint
from casa.launch.batch.inputs import recording_places
from casa.storage.files import content_digest
from casa.storage.sessions import SESSION_FILES, way_to

REGISTER = "inputs.json"
_CLUES = (("stem", "content", "way"), ("stem", "content", "place"), ("stem", "content"), ("way",), ("place",))
"""The fields that tell that an input has been here before, the surest first."""


@dataclass(frozen=True)
class Identity:
    """What an input is known by."""

    stem: str
    place: str
    """Its absolute path."""
    way: str
    """Its path from the output folder."""
    content: str = ""
    stamp: str = ""
    """Of its place, size and time. While these hold, the content is not read again."""


class Register:
    """The names that a batch has given, kept in its output folder."""

    def __init__(self, out: Path, results: Results) -> None:
        self._out = out
        self._results = results
        self.batch = uuid.uuid4().hex
        """Tells this batch from any other, wherever its folder is moved."""
        self.inputs: dict[str, Identity] = {}
        if REGISTER in results:
            self._read()
        else:
            self._adopt_sessions()

    def name(self, paths: Sequence[Path]) -> list[str]:
        """The name that each input had before, or else a new one."""
        contents = {known.stamp: known.content for known in self.inputs.values()}
        identities = [self._identify(path, contents) for path in paths]
        earlier = self._recognise(identities)
        taken = {name.casefold() for name in self.inputs}
        names = [earlier.get(index) or _take_name(path, taken) for index, path in enumerate(paths)]
        self.inputs |= zip(names, identities, strict=True)
        stored = {"batch": self.batch, "inputs": {name: asdict(each) for name, each in self.inputs.items()}}
        self._results[REGISTER] = json.dumps(stored, indent=1).encode()
        return names

    def _read(self) -> None:
        try:
            stored = json.loads(self._results[REGISTER])
            self.batch = stored["batch"]
            self.inputs = {name: Identity(**fields) for name, fields in stored["inputs"].items()}
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise CasaError(f"{self._results.folder / REGISTER}: damaged; name another output folder") from error

    def _adopt_sessions(self) -> None:
        """A batch of version 0.1 has no register, but its sessions say where their recordings are."""
        for folder in sorted(self._out.iterdir()):
            for recording in recording_places(folder)[:1]:
                self.inputs[folder.name] = self._locate(recording)

    def _locate(self, path: Path) -> Identity:
        return Identity(_stem(path), os.path.realpath(path), str(way_to(path, self._out)))

    def _identify(self, path: Path, contents: dict[str, str]) -> Identity:
        try:
            stamp = fingerprint(Path(os.path.realpath(path)))
            return replace(self._locate(path), content=contents.get(stamp) or _content(path), stamp=stamp)
        except OSError:  # its own job reports that, so that it fails alone
            return self._locate(path)

    def _recognise(self, identities: list[Identity]) -> dict[int, str]:
        """The earlier names of inputs, by their index. No name is given twice."""
        names: dict[int, str] = {}
        for clue in itertools.starmap(attrgetter, _CLUES):
            given = set(names.values())
            free: dict[object, list[str]] = defaultdict(list)
            for name, known in self.inputs.items():
                if name not in given:
                    free[clue(known)].append(name)
            for index, identity in enumerate(identities):
                if index not in names and free[clue(identity)]:
                    names[index] = free[clue(identity)].pop(0)
        return names


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Names for a batch that keeps no register."""
    taken: set[str] = set()
    return [_take_name(path, taken) for path in paths]


def in_own_folders(options: Options, name: str) -> Options:
    """The options of the one input that has this name."""
    out = Path(options.out, name) if options.out else None
    streams = Path(options.streams, name) if options.streams else None
    utterances = Path(options.utterances, name) if options.utterances else None
    return replace(options, out=out, streams=streams, utterances=utterances)


def _take_name(path: Path, taken: set[str]) -> str:
    """The first of `stem`, `stem-2`, ... that is free, even on a file system that ignores case."""
    stem = _stem(path)
    candidates = itertools.chain([stem], (f"{stem}-{copy}" for copy in itertools.count(2)))
    name = next(name for name in candidates if name.casefold() not in taken)
    taken.add(name.casefold())
    return name


def _stem(path: Path) -> str:
    """It never starts with a dot, so that it is neither hidden nor the folder above."""
    return path.stem.lstrip(".") or "input"


def _content(path: Path) -> str:
    files = [path / name for name in SESSION_FILES] if path.is_dir() else [path]
    return fingerprint([content_digest(file) for file in files if file.is_file()])
