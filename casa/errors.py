"""The one exception that users are meant to see, and the way they are told."""

import sys


class CasaError(Exception):
    """Something is wrong with an input or the set-up. The message is one line that names the cause."""


def tell(message: object) -> None:
    """One line on standard error."""
    line = " ".join(str(message).split())
    print("casa:", "".join(each if each.isprintable() else "?" for each in line), file=sys.stderr, flush=True)
