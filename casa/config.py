"""Reading TOML files into checked settings, with messages that name the file, the key and the choices."""

import tomllib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from casa.errors import CasaError

MAX_TOML_BYTES = 1_000_000
MAX_NESTING = 32
"""Tables and arrays within each other. Real files have about five levels."""
MAX_ANCESTORS = 10


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_valid_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and cls.model_config.get("extra") == "forbid":
            for key in values:
                if key not in cls.model_fields:
                    valid = ", ".join(cls.model_fields) or "none"
                    raise ValueError(f"unknown key '{key}'; valid keys: {valid}")
        return values


def check[Checked: BaseModel](model: type[Checked], values: Any, origin: object) -> Checked:
    """Validate `values`; `origin` says in the message where they came from."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        place = f"{origin}: {key.lstrip('.')}" if key else origin
        raise CasaError(f"{place}: {problem['msg'].removeprefix('Value error, ')}") from error


def read_toml(path: Path) -> dict[str, Any]:
    """The values of a UTF-8 TOML file that is neither empty nor beyond the limits of size and nesting."""
    too_deep = f"{path}: its tables and arrays are nested more than {MAX_NESTING} deep"
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise CasaError(f"{path}: larger than the limit of {MAX_TOML_BYTES} bytes for a TOML file")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise CasaError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CasaError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except ValueError as error:
        raise CasaError(f"{path}: not valid TOML: {error}") from error
    except RecursionError:
        raise CasaError(too_deep) from None
    if not values:
        raise CasaError(f"{path}: is empty")
    if _nests_deeper(values, MAX_NESTING):
        raise CasaError(too_deep)
    return values


def _nests_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_nests_deeper(child, levels - 1) for child in children)


def built_in_names(folder: Path) -> list[str]:
    """The names by which the TOML files of a built-in folder are chosen."""
    return sorted(path.stem for path in folder.glob("*.toml"))


def find_toml(name: str | Path, built_in: Path, kind: str) -> Path:
    """The user's file of that name, or else the built-in one."""
    for path in (Path(name), built_in / f"{str(name).lower()}.toml"):
        if path.is_file():
            return path
    raise CasaError(f"no {kind} '{name}': give a TOML file or one of {', '.join(built_in_names(built_in))}")


def lineage(values: dict[str, Any], path: Path, built_in: Path, kind: str) -> list[tuple[Path, dict[str, Any]]]:
    """The file `path` and those that it `extends`, oldest first, each with its own values but for that key.

    A parent is looked for beside its child, and then among the built-in files of its `kind`.
    """
    files: list[tuple[Path, dict[str, Any]]] = []
    for _ in range(MAX_ANCESTORS + 1):
        own = dict(values)
        parent = own.pop("extends", None)
        files.insert(0, (path, own))
        if parent is None:
            return files
        if not isinstance(parent, str):
            raise CasaError(f"{path}: extends: must be the name of one {kind}, in quotes")
        beside = path.parent / parent
        path = find_toml(beside if beside.is_file() else parent, built_in, kind)
        values = read_toml(path)
    raise CasaError(f"{path}: extends: the files extend each other in a circle")


def extended(values: dict[str, Any], path: Path, built_in: Path, kind: str) -> dict[str, Any]:
    """The values of the file `path`, laid table by table over those of its `lineage`."""
    return reduce(_merged, (own for _, own in lineage(values, path, built_in, kind)))


def _merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}
