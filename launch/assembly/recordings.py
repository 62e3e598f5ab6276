"""Finding and opening what can be replayed: a recording, or a session folder."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from casa.audio.blocks import Blocker
from casa.audio.files import SUFFIXES, AudioFile
from casa.conventions import BLOCK_SECONDS
from casa.engine.session import Arrival, Session, Sink
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import Preset
from casa.records import Gap, Scene
from casa.spatial.yaw import read_yaw
from casa.storage.sessions import DESCRIPTION, YAW, StoredSession


def find_inputs(paths: Iterable[Path]) -> Iterator[Path]:
    """Each path, or the recordings and sessions below it if it is an ordinary folder."""
    for path in paths:
        if not (found := list(_below(path))):
            raise CasaError(f"{path}: holds no recordings")
        yield from found


def _below(path: Path) -> Iterator[Path]:
    if not path.is_dir() or (path / DESCRIPTION).exists():
        yield path
        return
    for child in sorted(path.iterdir()):
        is_folder = child.is_dir() and not child.is_symlink()
        if not child.name.startswith(".") and (is_folder or child.suffix.lower() in SUFFIXES):
            yield from _below(child)


class Recording:
    """An input that is all there. A session folder brings its own head, yaw, preset and gaps."""

    def __init__(self, path: Path, options: Options, name: str | None = None) -> None:
        self._options, self._stored = options, StoredSession(path) if path.is_dir() else None
        setup, preset, yaw, self._channels = Setup(input=name or str(path)), None, options.yaw, options.channels
        if stored := self._stored:
            if not stored.audio:
                raise CasaError(f"{path}: has no audio to replay (`casa listen` keeps it only with --record)")
            setup, self._channels = stored.setup(), self._channels or stored.description.channels
            preset = None if options.preset else _stored_preset(stored)
            yaw = yaw or (path / YAW if (path / YAW).exists() else None)
            path = stored.audio
        self.audio = AudioFile(path, self._channels)
        self.setup, self.preset = options.setup(setup), options.chosen_preset(preset)
        self.seconds = self.audio.frames / self.audio.rate
        self.blocks = int(-(-self.seconds // BLOCK_SECONDS))
        self._pose = read_yaw(Path(yaw), self.seconds) if yaw else None

    def session(self, sinks: list[Sink]) -> Session:
        where = {"recording": self.audio.path.resolve(), "channels": self._channels}
        return open_session(self._options, self.setup, self.preset, sinks, False, False, **where)

    def arrivals(self) -> Iterator[Arrival]:
        return _as_logged(self.blocks_from(0), self._stored) if self._stored else self.blocks_from(0)

    def blocks_from(self, first: int) -> Iterator[Arrival]:
        blocker = Blocker(self.audio.rate, self._pose, first)
        for chunk in self.audio.chunks(round(first * BLOCK_SECONDS * self.audio.rate)):
            yield from blocker.push(chunk)
        yield from blocker.finish()


def _stored_preset(stored: StoredSession) -> Preset:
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
        while (logged is None or logged.end <= arrival.block.start) and (logged := next(log, None)):
            if isinstance(logged, Gap):
                yield Arrival(records=[logged])
        if not isinstance(logged, Gap) or arrival.block.start < logged.start:
            stamp = logged.stamp if isinstance(logged, Scene) else None
            yield replace(arrival, block=replace(arrival.block, stamp=stamp))
