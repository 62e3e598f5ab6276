"""The one exception that users are meant to see, and the way they are told."""

import sys
from pathlib import Path


class CasaError(Exception):
    """Something is wrong with an input or the set-up. The message is one line that names the cause."""


def tell(message: object) -> None:
    """One line on standard error."""
    line = " ".join(str(message).split())
    print("casa:", "".join(each if each.isprintable() else "?" for each in line), file=sys.stderr, flush=True)


def require_absent(path: Path) -> None:
    if path.exists():
        raise CasaError(f"{path}: exists already, and is never overwritten; choose another name")


def require_unused(folder: Path) -> None:
    """An empty folder will do."""
    if not folder.is_dir() or any(folder.iterdir()):
        require_absent(folder)
