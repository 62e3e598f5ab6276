"""How the user is told of a trouble or of progress."""

import re
import sys
from contextlib import suppress

_LOGIN = re.compile(r"\b\w{2,}:\S+@")
"""What stands before the host in `rtsp://user:password@host`, with or without its scheme."""


def tell(message: object) -> None:
    """Print one line on standard error.

    A control character, as in a file's name, does not reach the terminal. Nor does the password in an address that was
    typed in the wrong place.
    """
    line = _LOGIN.sub("***@", " ".join(str(message).split()))
    printable = "".join(character if character.isprintable() else "?" for character in line)
    with suppress(OSError):  # a message that a full disk cannot take must not end the work
        print("casa:", printable, file=sys.stderr, flush=True)
