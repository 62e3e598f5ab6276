"""What is said of a file in records: a name that any output can hold, and a digest of its content."""

import hashlib
from pathlib import Path


def readable_name(name: str | Path) -> str:
    r"""A file's name as valid Unicode. A byte that is not UTF-8, such as Latin-1's é, becomes `\xe9`."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def content_digest(path: Path) -> str:
    """The SHA-256 of a file, read in constant memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
