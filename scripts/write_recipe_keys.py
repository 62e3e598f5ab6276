"""Print the page of the recipes' keys, from their settings classes: python scripts/write_recipe_keys.py"""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import griffe
from pydantic.fields import FieldInfo

from casa.config import Settings
from casa.models.training import recipe

INTRODUCTION = """\
# The keys of a recipe

<!-- Written by scripts/write_recipe_keys.py from the docstrings; `make generated` renews it. -->

A [recipe](training.md#recipes) is a TOML file that decides a trained model. With `extends = "NAME"` it starts from
another recipe's keys. The defaults below hold where neither gives a key."""


def settings_within(annotation: Any) -> Iterator[type[Settings]]:
    """The settings classes that a type names, also inside a union or a list."""
    if get_origin(annotation) is None and inspect.isclass(annotation) and issubclass(annotation, Settings):
        yield annotation
    for part in get_args(annotation):
        yield from settings_within(part)


def own_fields(kind: type[Settings]) -> dict[str, FieldInfo]:
    """Those that the class declares, and does not only inherit."""
    return {name: field for name, field in kind.model_fields.items() if name in inspect.get_annotations(kind)}


def all_tables() -> list[type[Settings]]:
    """The recipes' classes, and then those of the tables within them."""
    kinds = [kind for each in vars(recipe).values() for kind in settings_within(each)]
    kinds = list(dict.fromkeys(kind for kind in kinds if kind.__module__ == recipe.__name__))
    for kind in kinds:  # the list grows as tables are found
        for field in kind.model_fields.values():
            kinds += [inner for inner in settings_within(field.annotation) if inner not in kinds]
    return kinds


def link(kind: type) -> str:
    return f"[{kind.__name__}](#{kind.__name__.lower()})"


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value is None or isinstance(value, Settings) else f"`{json.dumps(value, default=str)}`"


def meaning_of(field: FieldInfo, docstring: griffe.Docstring | None) -> str:
    sentences = [" ".join(docstring.value.split())] if docstring else []
    if get_origin(field.annotation) is Literal:
        choices = [f"`{choice}`" for choice in get_args(field.annotation)]
        sentences.append(f"One of {', '.join(choices)}." if len(choices) > 1 else f"{choices[0]}.")
    sentences += [f"See {link(kind)}." for kind in settings_within(field.annotation)]
    return " ".join(sentences).replace("|", "\\|")


def section(kind: type[Settings]) -> str:
    """A heading, the docstring, and a row for each key. Python drops the fields' docstrings, so griffe reads them."""
    path = Path(inspect.getfile(kind))
    source = griffe.visit(path.stem, path, path.read_text("utf-8"))[kind.__qualname__]
    paragraphs = [f"## {kind.__name__}"]
    if source.docstring:
        paragraphs.append(source.docstring.value)
    paragraphs += [f"It also has the keys of {link(base)}." for base in kind.__bases__ if base in all_tables()]
    rows = [
        f"| `{name}` | {default_of(field)} | {meaning_of(field, source[name].docstring)} |"
        for name, field in own_fields(kind).items()
    ]
    if rows:
        paragraphs.append("\n".join(["| Key | Default | Meaning |", "| --- | --- | --- |", *rows]))
    return "\n\n".join(paragraphs)


print(INTRODUCTION, *map(section, all_tables()), sep="\n\n")
