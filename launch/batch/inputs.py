"""Finds the recordings and sessions in the folders that a user names, and says what it leaves out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from casa.audio.files import SUFFIXES
from casa.errors import CasaError
from casa.launch.batch.finished import FOLDER
from casa.messages import tell
from casa.storage.files import readable_name
from casa.storage.sessions import DESCRIPTION, StoredSession
from casa.storage.streams import STREAM_NAME
from casa.storage.utterances import INDEX

MAX_NAMED = 20
"""Of the files that are skipped for one reason; the rest are counted."""
_OUTPUTS = "casa's own output"


def find_inputs(paths: Iterable[Path], outputs: Sequence[Path] = (), companions: Sequence[str] = ()) -> Iterator[Path]:
    """Each path, or what can be replayed below it if it is an ordinary folder.

    `outputs` are not looked into, and files with the suffixes of `companions` are skipped without a word.
    """
    for path in paths:
        if path.is_dir() and not _is_session(path):
            yield from _Search(outputs, companions).of(path)
        else:
            yield path


def holds_recordings(folder: Path) -> bool:
    """Whether `find_inputs` would find any."""
    return any(_Search((), ()).below(folder))


class _Search:
    def __init__(self, outputs: Sequence[Path], companions: Sequence[str]) -> None:
        self._companions = companions
        self._outputs = {folder.resolve() for folder in outputs}
        self._skipped: dict[str, list[Path]] = defaultdict(list)

    def of(self, folder: Path) -> list[Path]:
        found = self._without_their_sessions(list(self.below(folder)))
        for reason, paths in self._skipped.items():
            names = ", ".join(readable_name(path.relative_to(folder)) for path in paths[:MAX_NAMED])
            more = f" and {len(paths) - MAX_NAMED} more" if len(paths) > MAX_NAMED else ""
            tell(f"{readable_name(folder)}: skipped {names}{more} ({reason})")
        if not found:
            raise CasaError(f"{folder}: holds no recordings")
        return found

    def below(self, folder: Path) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or (path.is_dir() and path.resolve() in self._outputs):
                continue
            if path.suffix.lower() in self._companions:
                continue
            if reason := _reason_to_skip(path):
                self._skipped[reason].append(path)
            elif path.is_dir() and not _is_session(path):
                yield from self.below(path)
            else:
                yield path

    def _without_their_sessions(self, found: list[Path]) -> list[Path]:
        """A session of a recording that is analysed anyway would only count it twice."""
        files = {path.resolve() for path in found if path.is_file()}
        repeats = {path for path in found if path.is_dir() and not files.isdisjoint(recording_places(path))}
        for path in sorted(repeats):
            self._skipped[_OUTPUTS].append(path)
        return [path for path in found if path not in repeats]


def _reason_to_skip(path: Path) -> str | None:
    if not path.is_dir():
        suffix = path.suffix.lower()
        return None if suffix in SUFFIXES else f"{suffix or 'no suffix'} is not a known kind of recording"
    if path.is_symlink():
        return "links to folders are not followed"
    names = [child.name for child in path.iterdir() if not child.name.startswith(".")]
    holds_only_streams = bool(names) and all(map(STREAM_NAME.fullmatch, names))
    holds_utterances = INDEX in names and not _is_session(path)
    return _OUTPUTS if holds_only_streams or holds_utterances or (path / FOLDER).is_dir() else None


def _is_session(folder: Path) -> bool:
    return (folder / DESCRIPTION).exists()


def recording_places(folder: Path) -> list[Path]:
    """Where the recording of a session may be; nowhere if the folder is no session, or a damaged one."""
    with suppress(CasaError):
        return StoredSession(folder).recording_places()
    return []
