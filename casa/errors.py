"""The one exception that users are meant to see, and the way they are told."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class CasaError(Exception):
    """Something is wrong with an input or the set-up. The message is one line that names the cause."""


def tell(message: object) -> None:
    """One line on standard error."""
    line = " ".join(str(message).split())
    print("casa:", "".join(each if each.isprintable() else "?" for each in line), file=sys.stderr, flush=True)


def describe_failure(error: CasaError | OSError) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)


@contextmanager
def needing_extra(purpose: str, extra: str) -> Iterator[None]:
    """Around the import of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise CasaError(f"{purpose} needs {error.name}: install the extra with `pip install '.[{extra}]'`") from error


def require_absent(path: Path) -> None:
    if path.exists():
        raise CasaError(f"{path}: exists already, and is never overwritten; choose another name")


def require_unused(folder: Path) -> None:
    """An empty folder will do."""
    if not folder.is_dir() or any(folder.iterdir()):
        require_absent(folder)
