"""Guards for the files and folders that casa writes, so that nothing of the user's is replaced."""

from pathlib import Path

from casa.errors import CasaError


def require_absent(path: Path) -> None:
    if path.exists():
        raise CasaError(f"{path}: exists already, and is never overwritten; choose another name")


def require_unused(folder: Path) -> None:
    """An empty folder will do."""
    if not folder.is_dir() or any(folder.iterdir()):
        require_absent(folder)
