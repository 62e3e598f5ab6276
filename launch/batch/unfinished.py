"""A job lists each file as it makes it, so that a rerun can remove those files and no others."""

import json
from contextlib import suppress
from pathlib import Path

from casa.errors import CasaError
from casa.storage.files import content_digest
from casa.storage.outputs import NewFiles

LIST = ".unfinished"


class UnfinishedFiles(NewFiles):
    """Keeps a list in each of a job's folders until the job is done. `job` tells it from every other job.

    Each line of a list is JSON: the job, a file's path within the folder, and its SHA-256 once it is closed.
    """

    def __init__(self, folders: list[Path], job: str) -> None:
        self._folders = list(dict.fromkeys(folder.resolve() for folder in folders))
        self._job = job

    def made(self, path: Path) -> None:
        self._note(path.resolve(), None)

    def seal(self) -> None:
        """After a failure, note what the files hold, so that one which the user then changes is not removed."""
        with suppress(OSError):  # the failure may be a full disk
            for folder in self._folders:
                for path in filter(Path.is_file, self._listed(folder)):
                    self._note(path, content_digest(path))

    def finish(self) -> None:
        """From now on, the files are never removed."""
        for folder in self._folders:
            if self._listed(folder):
                (folder / LIST).unlink()

    def remove(self) -> None:
        """Empty the folders. If any holds something that this job did not write, refuse and remove nothing."""
        leftovers = [path for folder in self._folders for path in self._leftovers(folder)]
        for path in leftovers:
            if path.is_dir():
                path.rmdir()
            else:
                path.unlink()

    def _note(self, path: Path, digest: str | None) -> None:
        folder = next(folder for folder in self._folders if path.is_relative_to(folder))
        with (folder / LIST).open("a", encoding="ascii") as file:
            file.write(json.dumps([self._job, path.relative_to(folder).as_posix(), digest]) + "\n")

    def _listed(self, folder: Path) -> dict[Path, str | None]:
        """This job's files with their digests. A list that cannot be read proves nothing."""
        try:
            lines = map(json.loads, (folder / LIST).read_bytes().splitlines())
            return {folder / name: digest for job, name, digest in lines if job == self._job}
        except OSError, ValueError, TypeError:
            return {}

    def _leftovers(self, folder: Path) -> list[Path]:
        """Everything in the folder, in an order in which it can be removed. The list goes last."""
        listed = self._listed(folder)
        if not listed:
            return []
        subfolders = {parent for path in listed for parent in path.parents}
        found = sorted((path for path in folder.rglob("*") if path != folder / LIST), reverse=True)
        for path in found:
            if path.is_dir():
                is_ours = path in subfolders
            else:
                is_ours = path in listed and (listed[path] is None or listed[path] == content_digest(path))
            if path.is_symlink() or not is_ours:
                raise CasaError(f"{path}: is not as casa left it, and is never overwritten; move it away and rerun")
        return [*found, folder / LIST]
