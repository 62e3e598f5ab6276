"""The one way in which loops are compiled."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
from numba.core import event

from casa.messages import tell

_compile = partial(numba.njit, fastmath=True, nogil=True, error_model="numpy")


def compiled(function: Callable[..., Any]) -> Any:
    """The machine code is kept beside the source, or for a read-only install in the user's cache folder."""
    try:
        return _compile(function, cache=True)
    except RuntimeError:  # neither can be written, as in a locked-down container
        return _compile(function)


@cache
def _announce(kept: bool) -> None:
    later = "later starts reuse them" if kept else "set NUMBA_CACHE_DIR to a writable folder to keep them"
    tell(f"compiling the filters, which can take half a minute; {later}")


class _Announcer(event.Listener):
    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if dispatcher.py_func.__module__.startswith("casa."):
            _announce(dispatcher.stats.cache_path is not None)

    def on_end(self, ended: event.Event) -> None:
        """numba requires it."""


event.register("numba:compile", _Announcer())
