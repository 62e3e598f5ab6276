"""Class maps: which class numbers and labels stand for which class."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from casa.config import read_toml
from casa.conventions import class_name
from casa.errors import CasaError
from casa.knowledge_sources.identification.names import lineage

DEFAULT = "dcase2022"
_SINCE_2022 = (
    "female_speech male_speech clapping phone laughter domestic_sounds footsteps door music piano water_tap bell knock"
)
_BUILT_IN = {
    "dcase2020": "alarm baby crash dog engine scream female_speech fire footsteps knock scream male_speech phone piano",
    "dcase2021": "alarm baby crash dog scream female_speech footsteps knock scream male_speech phone piano",
    **{f"dcase{year}": _SINCE_2022 for year in range(2022, 2026)},
}
"""Each year's classes in the order of their numbers, under casa's names where it has them."""


@dataclass(frozen=True)
class ClassMap:
    """For each class, the numbers and the other names that stand for it."""

    aliases: dict[str, list[int | str]]

    @property
    def numbers(self) -> dict[str, int]:
        """The first number of each class that has one."""
        own = {name: [each for each in aliases if isinstance(each, int)] for name, aliases in self.aliases.items()}
        return {name: numbers[0] for name, numbers in own.items() if numbers}

    def class_of(self, label: str | None, tag: str | None = None) -> str | None:
        """That of the label, or else of the tag, or else of a name that is wider than one of them."""
        names = (label, tag, *lineage(label), *lineage(tag))
        return next((self._classes[name] for name in names if name in self._classes), None)

    @cached_property
    def _classes(self) -> dict[str, str]:
        others = {str(alias): name for name, aliases in self.aliases.items() for alias in aliases}
        return {name: name for name in self.aliases} | others


def load_class_map(name: str | Path) -> ClassMap:
    """A TOML file of lines like `dog = 3` or `dog = ["bark", "puppy"]`, or a year's map such as `dcase2021`."""
    path = Path(name)
    if path.is_file():
        return ClassMap({class_name(key): _aliases(value, f"{path}: {key}") for key, value in read_toml(path).items()})
    if str(name).lower() not in _BUILT_IN:
        raise CasaError(f"no class map '{name}': give a TOML file or one of {', '.join(_BUILT_IN)}")
    aliases: dict[str, list[int | str]] = {}
    for number, each in enumerate(_BUILT_IN[str(name).lower()].split()):
        aliases.setdefault(each, []).append(number)
    return ClassMap(aliases)


def require_unambiguous(class_map: ClassMap, origin: object) -> None:
    """An export may give several classes one number, but a number that is read must stand for one class."""
    first: dict[str, str] = {}
    for name, aliases in class_map.aliases.items():
        for alias in map(str, aliases):
            if first.setdefault(alias, name) != name:
                raise CasaError(
                    f"{origin}: {alias} stands for both {first[alias]} and {name}. "
                    'Several names of one class go into a list, as in `speech = [0, "female_speech", "male_speech"]`'
                )


def _aliases(value: object, place: str) -> list[int | str]:
    aliases: list[int | str] = []
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, str):
            aliases.append(class_name(each))
        elif type(each) is int and each >= 0:
            aliases.append(each)
        else:
            raise CasaError(f"{place}: must be a class number from 0, a label or a list of them, as in `dog = 3`")
    return aliases
