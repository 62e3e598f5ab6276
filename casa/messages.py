"""How the user is told of a trouble or of progress."""

import sys


def tell(message: object) -> None:
    """Print one line on standard error. A control character, as in a file's name, does not reach the terminal."""
    line = " ".join(str(message).split())
    printable = "".join(character if character.isprintable() else "?" for character in line)
    print("casa:", printable, file=sys.stderr, flush=True)
