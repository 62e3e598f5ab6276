"""A folder that holds a service's numbered folders, and knows which of them are the service's own."""

import json
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from casa.errors import CasaError
from casa.storage.outputs import NewFiles

LOCK = ".casa-lock"
STARTING_LIST = ".casa-starting"
"""The name of a folder's list of files until its first block is written."""
LIST = ".casa-files"
_NAME = re.compile(r"(\d{6,})_\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ")


class ListedFiles(NewFiles):
    """A new folder that lists its files. Each line of the list is JSON: first the folder's own path, then a file's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._list = folder / STARTING_LIST
        folder.mkdir()
        try:
            self._note(str(folder.resolve()))
        except OSError:
            shutil.rmtree(folder)
            raise

    def create(self, path: Path) -> BinaryIO:
        self._note_file(path)  # beforehand, so that a kill leaves no file that seems to be the user's
        return super().create(path)

    def rename(self, path: Path, new_path: Path) -> None:
        self._note_file(new_path)
        super().rename(path, new_path)

    def mark_as_started(self) -> None:
        """The folder now holds something, so only `--keep` may delete it."""
        self._list = self._list.rename(self.folder / LIST)

    def _note_file(self, path: Path) -> None:
        self._note(path.relative_to(self.folder).as_posix())

    def _note(self, line: str) -> None:
        with self._list.open("a", encoding="ascii") as file:
            file.write(json.dumps(line) + "\n")


class Series:
    """Folders such as `000012_2027-01-04T19-00-00Z`. The number gives their order, since a robot's clock may jump."""

    def __init__(self, root: Path, keep: int | None) -> None:
        """`keep` is how many folders stay, with the one that is being written. None keeps them all."""
        from filelock import FileLock  # slow to import, and only a service needs it

        self._root = root
        self._keep = keep
        self._lock = FileLock(root / LOCK, blocking=False, thread_local=False)

    def claim(self) -> None:
        """Make the root if need be, and keep other services out of it."""
        if self._lock.is_locked:
            return
        self._root.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except TimeoutError as error:
            raise CasaError(f"{self._root}: another casa is writing there") from error

    def close(self) -> None:
        """Let another service go on."""
        self._lock.release()

    def new_folder(self, unix_time: float) -> ListedFiles:
        """The next folder, named after the time of its first sample."""
        self.claim()
        self._root.mkdir(parents=True, exist_ok=True)  # the user may have deleted it, to make room
        number = 1 + max(self._numbered().values(), default=0)
        began = time.strftime("%Y-%m-%dT%H-%M-%SZ", time.gmtime(unix_time))
        return ListedFiles(self._root / f"{number:06}_{began}")

    def tidy(self) -> None:
        """Delete the folders that never got a block, and the oldest ones past `keep`."""
        if not self._lock.is_locked or not self._root.is_dir():
            return
        numbered = self._numbered()
        folders = sorted(numbered, key=numbered.__getitem__, reverse=True)
        unwanted = [folder for folder in folders if _listed_files(folder, STARTING_LIST)]
        if self._keep:
            unwanted += [folder for folder in folders if _listed_files(folder, LIST)][self._keep :]
        for folder in unwanted:
            with suppress(OSError):  # one that the user has made read-only must not cost the present one
                if _is_untouched(folder):
                    _delete(folder)

    def _numbered(self) -> dict[Path, int]:
        matches = {path: _NAME.fullmatch(path.name) for path in self._root.iterdir()}
        return {path: int(match[1]) for path, match in matches.items() if match}


def _listed_files(folder: Path, list_name: str) -> list[str]:
    """The list's name and those on it, if casa made the folder at this very place. A copy is the user's."""
    try:
        *whole_lines, _ = (folder / list_name).read_bytes().split(b"\n")
        made_at, *names = map(json.loads, whole_lines)
    except OSError, ValueError:
        return []
    return [list_name, *map(str, names)] if made_at == str(folder.resolve()) else []


def _is_untouched(folder: Path) -> bool:
    """Whether the folder holds nothing but what is on its list."""
    files = {folder / name for list_name in (LIST, STARTING_LIST) for name in _listed_files(folder, list_name)}
    subfolders = {parent for path in files for parent in path.parents}
    found = [folder, *folder.rglob("*")]
    return all(path in (subfolders if path.is_dir() else files) and not path.is_symlink() for path in found)


def _delete(folder: Path) -> None:
    """The list goes last, so that a folder which a kill leaves half deleted is still known as casa's."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name in (LIST, STARTING_LIST)):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    folder.rmdir()
