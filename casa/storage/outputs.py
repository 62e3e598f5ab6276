"""Guards for the files and folders that casa writes, so that nothing of the user's is replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from casa.errors import CasaError

PARTIAL_PREFIX = ".casa-partial-"


def require_absent(path: Path) -> None:
    """Refuse a name that is taken, even by a link that leads nowhere."""
    if os.path.lexists(path):
        raise CasaError(f"{path}: exists already, and is never overwritten; choose another name")


def is_unused(folder: Path) -> bool:
    """Whether the name is free, or taken by an empty folder."""
    return not any(folder.iterdir()) if folder.is_dir() else not os.path.lexists(folder)


def require_unused(folder: Path) -> None:
    """Refuse a name that is taken by anything but an empty folder."""
    if not is_unused(folder):
        require_absent(folder)


@contextmanager
def whole_file(path: Path, replace: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write a file or a folder to. It becomes `path` when the block ends without an error.

    The temporary path has the same name as `path`, in a hidden folder beside it. An existing `path` is refused,
    before and after the writing, unless `replace` is set.
    """
    if not replace:
        require_absent(path)
    try:
        workspace = TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path.parent)
    except OSError as error:
        raise CasaError(f"{path}: cannot be written in {path.parent}: {error.strerror}") from error
    with workspace as folder:
        partial = Path(folder, path.name)
        yield partial
        if not replace:
            require_absent(path)
        partial.replace(path)


class NewFiles:
    """Makes the files that grow during a session. A subclass can keep a list of them."""

    def create(self, path: Path) -> BinaryIO:
        """Open a file that did not exist, making its folder if need be."""
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb")
        self.made(path)
        return file

    def rename(self, path: Path, new_path: Path) -> None:
        """Give a file of this session a name that is still free."""
        require_absent(new_path)
        path.rename(new_path)
        self.made(new_path)

    def made(self, path: Path) -> None:
        """Called with each name that this session has taken."""
