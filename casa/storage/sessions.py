"""Session folders: written so that a kill loses at most a block, and read back."""

import json
import os
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydantic import BaseModel, ConfigDict

from casa.audio.blocks import HOP_TIMES
from casa.config import check
from casa.conventions import BLOCK, RATE, TICKS, Array
from casa.engine.session import Arrival, Sink, Step
from casa.errors import CasaError
from casa.heads import Head, default_head
from casa.hypotheses import Block
from casa.knowledge import Neck, Setup
from casa.messages import tell
from casa.records import Record, Scene, Truth, parse_record
from casa.storage import own_voice
from casa.storage.files import content_digest, readable_name
from casa.storage.outputs import NewFiles

SESSION_VERSION = 1
DESCRIPTION = "session.json"
HYPOTHESES = "hypotheses.jsonl"
TRUTH = "truth.jsonl"
EARS = "ears.au"
YAW = "yaw.csv"
EARLY_YAW = "early_yaw.jsonl"
HEAD = "head.npy"
OWN_VOICE = "own_voice.csv"
SESSION_FILES = (DESCRIPTION, OWN_VOICE, HYPOTHESES, TRUTH, EARS, YAW, EARLY_YAW, HEAD)
_AU_HEADER = struct.pack(">4s5I8x", b".snd", 32, 0xFFFFFFFF, 6, RATE, 2)
"""Two channels of 32-bit floats, of unknown length: valid at every moment, and at any size."""
_AU_FRAME_BYTES = 8


class Description(BaseModel):
    """The content of `session.json`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: int = SESSION_VERSION
    input: str
    start: float = 0.0
    """In a series of folders: the seconds to add to this one's times to get those that the bus gave."""
    recording: Path | None = None
    """The absolute path of the file that was replayed; it is not copied."""
    recording_from_here: Path | None = None
    """The way to it from the session's folder, which holds when both are moved together."""
    recording_sha256: str | None = None
    channels: tuple[int, int] | None = None
    reference: int | None = None
    """The recording's channel whose echo was cancelled."""
    head: str
    tells_front_from_back: bool
    neck: Neck | None
    own_noise: list[float] | None
    trust_channels: bool
    preset: dict[str, dict[str, Any]]
    models: dict[str, str]
    """The SHA-256 of each stage's model file."""


def describe(setup: Setup, **more: Any) -> Description:
    """The description of a session with this set-up; `more` holds the other fields."""
    return Description(
        input=setup.input,
        head=readable_name(setup.head.name),
        tells_front_from_back=setup.head.tells_front_from_back,
        neck=setup.neck,
        own_noise=None if setup.own_noise is None else setup.own_noise.tolist(),
        trust_channels=setup.trust_channels,
        **more,
    )


def describe_recording(recording: Path, folder: Path) -> dict[str, Any]:
    """The fields by which a session in `folder` finds its recording again, and knows that it is the same."""
    return {
        "recording": recording.resolve(),
        "recording_from_here": way_to(recording, folder),
        "recording_sha256": content_digest(recording),
    }


def way_to(path: Path, folder: Path) -> Path:
    """`path` relative to `folder`, or absolute if it is on another drive."""
    path = Path(os.path.realpath(path))  # resolve() would raise on a circle of links
    folder = folder.resolve()
    return Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path


class NoAudio(CasaError):
    """A session's audio was not kept, is gone, or has changed."""


class StoredSession:
    """A session folder, opened for reading."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / DESCRIPTION
        if not path.is_file():
            raise CasaError(f"{folder}: not a session folder (it has no {DESCRIPTION})")
        try:
            fields = dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError, RecursionError) as error:
            raise CasaError(f"{path}: not a JSON object") from error
        if fields.get("version") != SESSION_VERSION:
            raise CasaError(f"{path}: has format version {fields.get('version')}; this casa reads {SESSION_VERSION}")
        self.description = check(Description, fields, path)

    def recording_places(self) -> list[Path]:
        """Where the recording may be: where it was from the folder, where it was, or beside the folder."""
        stored = self.description
        if not stored.recording:
            return []
        if not stored.recording_from_here:
            return [stored.recording]
        folder = self.folder.resolve()
        places = folder / stored.recording_from_here, stored.recording, folder.parent / stored.recording.name
        return list(dict.fromkeys(place.resolve() for place in places))

    def find_audio(self) -> Path:
        """The session's own copy of the ear signals, or the very recording that it was made from."""
        if (self.folder / EARS).is_file():
            return self.folder / EARS
        if not self.description.recording:
            raise NoAudio(f"{self.folder}: has no audio to replay (`casa listen` keeps it only with --record)")
        found = [place for place in self.recording_places() if place.is_file()]
        if not found:
            raise NoAudio(
                f"{self.folder}: its recording {self.description.recording} is gone; put it back, or beside the folder"
            )
        for place in found:
            if self._is_its_recording(place):
                return place
        raise NoAudio(f"{self.folder}: its recording {found[0]} has changed since the session was made")

    def _is_its_recording(self, path: Path) -> bool:
        if self.description.recording_sha256:
            return content_digest(path) == self.description.recording_sha256
        # Version 0.1 stored no digest. A later time is no proof of a change, because copying sets it too.
        if path.stat().st_mtime > (self.folder / DESCRIPTION).stat().st_mtime:
            tell(f"{self.folder}: its recording {path} was written after the session, and may not be the same")
        return True

    def setup(self) -> Setup:
        """The set-up that the session ran with."""
        stored = self.description
        own_noise = None if stored.own_noise is None else np.array(stored.own_noise, np.float32)
        return Setup(stored.input, self._head(), stored.neck, own_noise, stored.trust_channels)

    def _head(self) -> Head:
        path = self.folder / HEAD
        if not path.exists():
            return default_head()
        try:
            impulses = np.load(path).reshape(default_head().impulses.shape)
        except (ValueError, EOFError) as error:
            raise CasaError(f"{path}: damaged") from error
        return Head(self.description.head, impulses, self.description.tells_front_from_back)

    def with_early_yaw(self, arrivals: Iterable[Arrival]) -> Iterator[Arrival]:
        """The blocks, each with the yaw that the fast lane had when the session ran."""
        rows = self._early_yaws()
        index, yaw = -1, None
        for arrival in arrivals:
            while arrival.block and index < arrival.block.index:
                index, yaw = next(rows, (sys.maxsize, None))
            if arrival.block and arrival.block.index == index:
                arrival = replace(arrival, block=replace(arrival.block, early_yaw=yaw))
            yield arrival

    def _early_yaws(self) -> Iterator[tuple[int, Array]]:
        path = self.folder / EARLY_YAW
        if not path.exists():
            return
        with path.open("rb") as file:
            for line in file:
                try:
                    if line.endswith(b"\n"):
                        index, yaw = json.loads(line)
                        yield int(index), np.asarray_chkfinite(yaw, float).reshape(TICKS)
                except (ValueError, TypeError, OverflowError, RecursionError) as error:
                    raise CasaError(f"{path}: damaged") from error

    def records(self, name: str = HYPOTHESES) -> Iterator[Record]:
        """The records of one of the logs, in order."""
        for _, record in self.located_records(name):
            yield record

    def scenes(self) -> Iterator[Scene]:
        """The logged scenes, in order."""
        return (record for record in self.records() if isinstance(record, Scene))

    def located_records(self, name: str = HYPOTHESES, offset: int = 0) -> Iterator[tuple[int, Record]]:
        """Each record from a byte offset on, with its own offset. A last line cut off by a kill is left out."""
        if name != HYPOTHESES and not (self.folder / name).exists():
            return
        with (self.folder / name).open("rb") as file:
            file.seek(offset)
            for line in file:
                if line.endswith(b"\n") and line.strip():
                    try:
                        record = parse_record(dict(json.loads(line)))
                    except (ValueError, TypeError, RecursionError) as error:
                        raise CasaError(f"{self.folder / name}: the line at byte {offset} is damaged") from error
                    yield offset, record
                offset += len(line)


class SessionWriter(Sink):
    """Fills a session folder. Everything is flushed after each block, so that a kill loses one block at most."""

    def __init__(
        self, folder: Path, description: Description, head: Head, keep_audio: bool, new_files: NewFiles | None = None
    ) -> None:
        self._folder = folder
        self._keep_audio = keep_audio
        self._new_files = new_files or NewFiles()
        self._closing = ExitStack()
        self._files: dict[str, BinaryIO] = {}
        self._last_yaw = self._last_base_yaw = 0.0
        if head is not default_head():
            with self._new_files.create(folder / HEAD) as file:
                np.save(file, head.impulses)
        self._append(HYPOTHESES, b"")
        # The description makes the folder a session, so it comes last. Unlike pydantic, json keeps any file name.
        try:
            self._append(DESCRIPTION, json.dumps(description.model_dump(), indent=2, default=str).encode())
        except CasaError:
            self.close()
            raise

    def write(self, step: Step) -> None:
        if step.block:
            self._write_yaw(step.block)
            if step.block.early_yaw is not None:
                self._append(EARLY_YAW, f"{json.dumps([step.block.index, step.block.early_yaw.tolist()])}\n".encode())
            self._write_own_voice(step.block)
            if self._keep_audio:
                self._write_ears(step.block)
        self._write_records(TRUTH, [record for record in step.records if isinstance(record, Truth)])
        self._write_records(HYPOTHESES, [record for record in step.records if not isinstance(record, Truth)])

    def close(self) -> None:
        self._closing.close()

    def _append(self, name: str, data: bytes, at: int | None = None) -> None:
        if name in self._files and self._files[name].closed:  # its failure has been raised already
            return
        try:
            if name not in self._files:
                self._files[name] = self._closing.enter_context(self._new_files.create(self._folder / name))
            _write_whole(self._files[name], self._folder / name, data, at)
        except OSError as error:
            raise CasaError(f"{self._folder / name}: {error.strerror}") from error

    def _write_records(self, name: str, records: Sequence[Record]) -> None:
        if records:
            self._append(name, json_lines(records))

    def _write_ears(self, block: Block) -> None:
        if EARS not in self._files:
            self._append(EARS, _AU_HEADER)
        # Seeking leaves silence where blocks were lost, so that the file keeps the session's clock.
        data = block.samples[:, : block.length].T.astype(">f4").tobytes()
        self._append(EARS, data, at=len(_AU_HEADER) + block.index * BLOCK * _AU_FRAME_BYTES)

    def _write_own_voice(self, block: Block) -> None:
        rows = own_voice.span_rows(block)
        if rows:
            self._append(OWN_VOICE, rows if OWN_VOICE in self._files else own_voice.HEADER + rows)

    def _write_yaw(self, block: Block) -> None:
        """Nothing until the head first turns; then a row for each hop, or one for a block without motion."""
        still = (block.yaw == self._last_yaw).all() and block.base_yaw == self._last_base_yaw
        self._last_yaw = float(block.yaw[-1])
        self._last_base_yaw = block.base_yaw
        if YAW not in self._files:
            if still:
                return
            at_rest_until_now = b"0,0,0\n" if block.index else b""
            self._append(YAW, b"time,yaw,base\n" + at_rest_until_now)
        times = block.start + HOP_TIMES
        rows = [
            f"{time},{yaw},{block.base_yaw}\n" for time, yaw in zip(times.tolist(), block.yaw.tolist(), strict=True)
        ]
        self._append(YAW, "".join(rows[-1:] if still else rows).encode())


def _write_whole(file: BinaryIO, path: Path, data: bytes, at: int | None) -> None:
    """All of the data or none, so that a full disk leaves no half row behind. After a failure, the file is closed."""
    size = file.tell()
    try:
        if at is not None:
            file.seek(at)
        file.write(data)
        file.flush()
    except OSError:
        with suppress(OSError):  # it tries to write its buffer once more
            file.close()
        os.truncate(path, size)
        raise


def json_lines(records: Sequence[Record]) -> bytes:
    """Records as they stand in a log: one JSON object a line."""
    return "".join(f"{record.model_dump_json()}\n" for record in records).encode()
