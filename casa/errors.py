"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class CasaError(Exception):
    """Something is wrong with an input or the set-up. The message is one line that names the cause."""


def describe_failure(error: CasaError | OSError) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)


@contextmanager
def needing_extra(purpose: str, extra: str) -> Iterator[None]:
    """Around the import of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise CasaError(f"{purpose} needs {error.name}: install the extra with `pip install '.[{extra}]'`") from error
