"""Opening what can be replayed: a recording, or a session folder."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from casa.audio.blocks import Blocker
from casa.audio.files import AudioFile
from casa.audio.own_voice import OwnVoice
from casa.conventions import BLOCK_SECONDS
from casa.engine.session import Arrival, Session, Sink
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import Preset
from casa.records import Gap, Scene
from casa.spatial.yaw import YawTable, read_yaw
from casa.storage.files import readable_name
from casa.storage.outputs import NewFiles
from casa.storage.own_voice import read_spans
from casa.storage.sessions import DESCRIPTION, OWN_VOICE, YAW, StoredSession, describe_recording


class Recording:
    """An input that is all there. A session folder brings its own head, yaw, preset and gaps."""

    def __init__(self, path: Path, options: Options, name: str | None = None) -> None:
        """Scenes give `name` as their input; without one, the path."""
        self._options = options
        self._stored = stored = StoredSession(path) if path.is_dir() else None
        if stored:
            self._channels = options.channels or stored.description.channels
            self._reference = stored.description.reference if options.reference is None else options.reference
            self.audio = AudioFile(stored.find_audio(), self._channels, self._reference)
            self.setup = options.setup(stored.setup())
            self.preset = options.chosen_preset(None if options.preset else _stored_preset(stored))
        else:
            self._channels = options.channels
            self._reference = options.reference
            self.audio = AudioFile(path, self._channels, self._reference)
            self.setup = options.setup(Setup(input=readable_name(name or path)))
            self.preset = options.chosen_preset()
        self.seconds = self.audio.frames / self.audio.rate
        self.blocks = math.ceil(self.seconds / BLOCK_SECONDS)
        self._pose = self._read_pose()

    def session(self, sinks: list[Sink], new_files: NewFiles | None = None) -> Session:
        """A session that is set up for this input, and writes the folders that the options name."""
        description: dict[str, Any] = {"channels": self._channels, "reference": self._reference}
        if self._options.out:
            description |= describe_recording(self.audio.path, Path(self._options.out))
        return open_session(self._options, self.setup, self.preset, sinks, new_files=new_files, **description)

    def arrivals(self) -> Iterator[Arrival]:
        """The whole input, with the gaps that a stored session had."""
        blocks = self.blocks_from(0)
        return _as_logged(self._stored.with_early_yaw(blocks), self._stored) if self._stored else blocks

    def blocks_from(self, first: int) -> Iterator[Arrival]:
        """Every block from the one with the index `first` on."""
        blocker = Blocker(self.audio.rate, self._pose, first, cleaner=self._cleaner())
        for chunk in self.audio.chunks(round(first * BLOCK_SECONDS * self.audio.rate)):
            yield from blocker.push(chunk)
        yield from blocker.finish()

    def _cleaner(self) -> OwnVoice | None:
        """A session's own audio has been cleaned already, and only its marks are needed."""
        if self._reference is not None:
            return OwnVoice(has_reference=True)
        spans = read_spans(self._stored.folder / OWN_VOICE) if self._stored else []
        return OwnVoice(spans=spans) if spans else None

    def _read_pose(self) -> YawTable | None:
        if self._options.yaw:
            return read_yaw(Path(self._options.yaw), self.seconds)
        if self._stored and (self._stored.folder / YAW).exists():
            return read_yaw(self._stored.folder / YAW, self.seconds, trusted=True)
        return None


def _stored_preset(stored: StoredSession) -> Preset:
    """A session may come from anyone, so it cannot name code to run."""
    for name, line in stored.description.preset.items():
        if ":" in str(line.get("use", name)):
            raise CasaError(f"{stored.folder}: would run the code in '{line.get('use', name)}'; name a --preset")
    return Preset(stored.folder / DESCRIPTION, stored.description.preset)


def _as_logged(arrivals: Iterator[Arrival], stored: StoredSession) -> Iterator[Arrival]:
    """The blocks with their original stamps, and the gaps in place of the blocks that fell into them."""
    log = (record for record in stored.records() if isinstance(record, Scene | Gap))
    logged: Scene | Gap | None = None
    for arrival in arrivals:
        assert arrival.block
        while logged is None or logged.end <= arrival.block.start:
            logged = next(log, None)
            if logged is None:
                break
            if isinstance(logged, Gap):
                yield Arrival(records=[logged])
        if not isinstance(logged, Gap) or arrival.block.start < logged.start:
            stamp = logged.stamp if isinstance(logged, Scene) else None
            yield replace(arrival, block=replace(arrival.block, stamp=stamp))
