"""Session folders: written so that a kill loses at most a block, and read back."""

import json
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from casa.audio.blocks import HOP_TIMES
from casa.config import check
from casa.conventions import BLOCK, RATE
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.heads import Head, default_head
from casa.hypotheses import Block
from casa.knowledge import Neck, Setup
from casa.records import Record, Truth, parse_record

SESSION_VERSION = 1
DESCRIPTION, HYPOTHESES, TRUTH = "session.json", "hypotheses.jsonl", "truth.jsonl"
EARS, YAW, HEAD = "ears.au", "yaw.csv", "head.npy"
_AU_HEADER = struct.pack(">4s5I8x", b".snd", 32, 0xFFFFFFFF, 6, RATE, 2)
"""Two channels of 32-bit floats, of unknown length: valid at every moment, and at any size."""


class Description(BaseModel):
    """The content of `session.json`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: int = SESSION_VERSION
    input: str
    recording: Path | None = None
    """The file that was replayed; it is not copied."""
    channels: tuple[int, int] | None = None
    head: str
    tells_front_from_back: bool
    neck: Neck | None
    own_noise: list[float] | None
    trust_channels: bool
    preset: dict[str, dict[str, Any]]
    models: dict[str, str]
    """The SHA-256 of each stage's model file."""


def describe(setup: Setup, **more: Any) -> Description:
    return Description(
        input=setup.input,
        head=setup.head.name,
        tells_front_from_back=setup.head.tells_front_from_back,
        neck=setup.neck,
        own_noise=None if setup.own_noise is None else setup.own_noise.tolist(),
        trust_channels=setup.trust_channels,
        **more,
    )


class SessionWriter(Sink):
    def __init__(self, folder: Path, description: Description, head: Head, keep_audio: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._files, self._open = folder, ExitStack(), dict[str, IO[bytes]]()
        self._keep_audio, self._last_pose = keep_audio, (0.0, 0.0)
        if head is not default_head():
            np.save(folder / HEAD, head.impulses)
        self._append(DESCRIPTION, description.model_dump_json(indent=2).encode())
        self._append(HYPOTHESES, b"")

    def write(self, step: Step) -> None:
        if step.block:
            self._write_yaw(step.block)
            if self._keep_audio:
                self._write_ears(step.block)
        for name in (TRUTH, HYPOTHESES):
            lines = [each.model_dump_json() for each in step.records if isinstance(each, Truth) == (name == TRUTH)]
            if lines:
                self._append(name, "\n".join([*lines, ""]).encode())

    def close(self) -> None:
        self._files.close()

    def _append(self, name: str, data: bytes, at: int | None = None) -> None:
        try:
            if name not in self._open:
                self._open[name] = self._files.enter_context((self._folder / name).open("xb"))
            if at is not None:
                self._open[name].seek(at)
            self._open[name].write(data)
            self._open[name].flush()
        except OSError as error:
            raise CasaError(f"{self._folder / name}: {error.strerror}") from error

    def _write_ears(self, block: Block) -> None:
        if EARS not in self._open:
            self._append(EARS, _AU_HEADER)
        # Seeking leaves silence where blocks were lost, so that the file keeps the session's clock.
        data = block.samples[:, : block.length].T.astype(">f4").tobytes()
        self._append(EARS, data, at=len(_AU_HEADER) + block.index * BLOCK * 8)

    def _write_yaw(self, block: Block) -> None:
        still = (block.yaw == self._last_pose[0]).all() and block.base_yaw == self._last_pose[1]
        self._last_pose = float(block.yaw[-1]), block.base_yaw
        if YAW not in self._open:
            if still:
                return
            self._append(YAW, b"time,yaw,base\n" + (b"0,0,0\n" if block.index else b""))
        rows = list(zip((block.start + HOP_TIMES).tolist(), block.yaw.tolist(), strict=True))
        self._append(
            YAW, "".join(f"{time},{yaw},{block.base_yaw}\n" for time, yaw in rows[-1 if still else 0 :]).encode()
        )


class StoredSession:
    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / DESCRIPTION
        if not path.is_file():
            raise CasaError(f"{folder}: not a session folder (it has no {DESCRIPTION})")
        try:
            fields = dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise CasaError(f"{path}: not a JSON object") from error
        if fields.get("version") != SESSION_VERSION:
            raise CasaError(f"{path}: has format version {fields.get('version')}; this casa reads {SESSION_VERSION}")
        self.description = check(Description, fields, path)

    @property
    def audio(self) -> Path | None:
        """The session's own copy of the ear signals, or the recording that it was made from."""
        candidates = self.folder / EARS, self.description.recording
        return next((path for path in candidates if path and path.is_file()), None)

    def setup(self) -> Setup:
        stored, head = self.description, default_head()
        if (self.folder / HEAD).exists():
            try:
                impulses = np.load(self.folder / HEAD).reshape(head.impulses.shape)
            except (ValueError, EOFError) as error:
                raise CasaError(f"{self.folder / HEAD}: damaged") from error
            head = Head(stored.head, impulses, stored.tells_front_from_back)
        own_noise = None if stored.own_noise is None else np.array(stored.own_noise, np.float32)
        return Setup(stored.input, head, stored.neck, own_noise, stored.trust_channels)

    def records(self, name: str = HYPOTHESES) -> Iterator[Record]:
        for _, record in self.located_records(name):
            yield record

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
                    except (ValueError, TypeError) as error:
                        raise CasaError(f"{self.folder / name}: the line at byte {offset} is damaged") from error
                    yield offset, record
                offset += len(line)
