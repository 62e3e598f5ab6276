"""The entry point of `casa`: it runs a command, and turns a failure into one line and an exit status."""

import atexit
import gc
import io
import os
import sys
from typing import NoReturn

import click

from casa.errors import CasaError, describe_failure
from casa.launch.cli.commands import casa
from casa.messages import tell

FAILED = 1
MISUSED = 2
INTERRUPTED = 130
"""What a shell reports after Ctrl-C."""
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    """Run the command that the process's arguments name."""
    # The matrices are small: a pool of BLAS threads would only burn the robot's other cores.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may have letters that the console lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    # The libraries bring 300,000 objects that never die. Searching them for garbage is a fifth of a short run.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        sys.exit(casa.main(sys.argv[1:] or ["--help"], "casa", standalone_mode=False))
    except click.ClickException as error:
        _fail(f"{error.format_message()} See --help.", MISUSED)
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # click takes it for Ctrl-D at a prompt, and casa has no prompts
            _fail(f"an input ended too early: {error.__cause__}", FAILED)
        sys.exit(INTERRUPTED)
    except (CasaError, OSError) as error:
        _fail(describe_failure(error), FAILED)


def _fail(message: str, status: int) -> NoReturn:
    tell(message)
    sys.exit(status)
