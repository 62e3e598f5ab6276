"""The one exception that users are meant to see."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

DISTRIBUTION = "binaural-casa"
"""The name under which pip knows the project."""


class CasaError(Exception):
    """Something is wrong with an input or the set-up. The message is one line that names the cause."""


def describe_failure(error: CasaError | OSError) -> str:
    """The error as one line. That of the operating system names its file, and leaves out its number."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@contextmanager
def os_errors_as_casa_errors() -> Iterator[None]:
    """Around work for a user's program, so that a missing file or a full disk is caught like any other bad input."""
    try:
        yield
    except OSError as error:
        raise CasaError(describe_failure(error)) from error


@contextmanager
def needing_extra(purpose: str, extra: str) -> Iterator[None]:
    """Around the import of an optional dependency. If it is missing, the message says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise CasaError(f"{purpose} needs {error.name}, of the extra '{extra}': run {_installing(extra)}") from error


def _installing(extra: str) -> str:
    """The command names the packages themselves, which is right in any folder: casa is in no package index."""
    from importlib.metadata import requires

    requirements = [line.partition(";") for line in requires(DISTRIBUTION) or []]
    packages = [f'"{package.strip()}"' for package, _, marker in requirements if f'extra == "{extra}"' in marker]
    return f"`{sys.executable} -m pip install {' '.join(packages)}`"
