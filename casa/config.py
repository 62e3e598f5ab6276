"""Reading TOML files into checked settings, with messages that name the file, the key and the choices."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from casa.errors import CasaError

MAX_TOML_BYTES = 1_000_000
MAX_DEPTH = 10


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


Checked = TypeVar("Checked", bound=BaseModel)


def check(model: type[Checked], values: Any, origin: object) -> Checked:
    """Validate `values`; `origin` says in the message where they came from."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        place = f"{origin}: {key.lstrip('.')}" if key else origin
        raise CasaError(f"{place}: {problem['msg'].removeprefix('Value error, ')}") from error


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise CasaError(f"{path}: larger than the limit of {MAX_TOML_BYTES} bytes for a TOML file")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise CasaError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise CasaError(f"{path}: not valid TOML: {error}") from error
    if not values:
        raise CasaError(f"{path}: is empty")
    return values


def built_in_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml"))


def find_toml(name: str | Path, built_in: Path, kind: str) -> Path:
    """The user's file of that name, or else the built-in one."""
    for path in (Path(name), built_in / f"{str(name).lower()}.toml"):
        if path.is_file():
            return path
    raise CasaError(f"no {kind} '{name}': give a TOML file or one of {', '.join(built_in_names(built_in))}")


def find_extended(name: object, child: Path, built_in: Path, kind: str, depth: int) -> Path:
    """The file that `child` extends: one beside it, or else a built-in one."""
    if depth > MAX_DEPTH:
        raise CasaError(f"{child}: extends: the files extend each other in a circle")
    beside = child.parent / str(name)
    return find_toml(beside if beside.is_file() else str(name), built_in, kind)


def extended(values: dict[str, Any], path: Path, built_in: Path, kind: str, depth: int = 0) -> dict[str, Any]:
    """The values of the file `path`, laid table by table over those of the file that their `extends` names."""
    if "extends" not in values:
        return values
    parent = find_extended(values["extends"], path, built_in, kind, depth)
    own = {key: value for key, value in values.items() if key != "extends"}
    return _merged(extended(read_toml(parent), parent, built_in, kind, depth + 1), own)


def _merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}
