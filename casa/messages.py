"""How the user is told of a trouble or of progress."""

import sys


def tell(message: object) -> None:
    """One line on standard error."""
    line = " ".join(str(message).split())
    print("casa:", "".join(each if each.isprintable() else "?" for each in line), file=sys.stderr, flush=True)
