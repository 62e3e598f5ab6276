"""What is written beside a trained model: its card, and a preset that runs it."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from casa.models.data.corpus import Corpus
from casa.models.publishing.markdown import as_text
from casa.models.training.recipe import MODEL, Lines, NamingRecipe, Recipe, SceneRecipe
from casa.storage.outputs import whole_file

PRESET = "preset.toml"
FEW_SOURCES = 30
POOR_PRECISION = 0.5


def write_preset(model: Path, parent: str, lines: Lines) -> None:
    """A preset that `extends` the parent with these lines. One that is there stays, since it may have been edited."""
    path = model.with_name(PRESET)
    if path.exists():
        return
    text = [f"extends = {_as_toml(parent)}", "", "[sources]"]
    for name, line in lines.items():
        keys = [f"{key} = {_as_toml(model.name if value == MODEL else value)}" for key, value in line.items()]
        text.append(f"{name} = {{ {', '.join(keys)} }}")
    write_text(path, text)


def _as_toml(value: str | bool) -> str:
    return json.dumps(value, ensure_ascii=False)


def write_text(path: Path, lines: list[str]) -> None:
    """Replace a file of a training's own, so that it is never seen half written."""
    with whole_file(path, replace=True) as partial:
        partial.write_text("\n".join(lines).rstrip() + "\n", "utf-8")


def write_card(
    model: Path, recipe: Recipe, corpus: Corpus, held_out: Corpus, metadata: dict[str, Any], parameters: int
) -> None:
    """A network's data, licence, size, scores and weak spots, as Markdown beside it."""
    scores = dict(metadata["scores"])
    precisions = scores.pop("ap", {})
    sources = {label: len({entry.group for entry in entries}) for label, entries in sorted(corpus.by_label.items())}
    rows = [
        (label, len(corpus.by_label[label]), count, len(held_out.by_label.get(label, ())), precisions.get(label, ""))
        for label, count in sources.items()
    ]
    classes = metadata.get("classes", [])
    rare = [each for each in classes if sources.get(each, 0) < FEW_SOURCES]
    weak = {
        f"Learned from fewer than {FEW_SOURCES} source recordings": rare,
        "Not validated, so the threshold is a guess": [each for each in classes if each not in held_out.by_label],
        f"Average precision under {POOR_PRECISION}": [each for each in precisions if precisions[each] < POOR_PRECISION],
    }
    lines = [
        f"# {recipe.task.replace('_', ' ').capitalize()}\n",
        f"- **Size:** {parameters:,} parameters, {model.stat().st_size / 1e6:.2f} MB.",
        f"- **Training:** {metadata['step']} of {recipe.steps} steps, with the recipe below.",
        *_data_and_licence(corpus),
        f"- **Scores** on {recipe.validation_scenes} validation scenes, which also chose any thresholds: "
        f"{', '.join(f'{name} {value}' for name, value in scores.items())}.\n",
        *_table(["Class", "Training clips", "Their sources", "Validation clips", "Average precision"], rows),
        "\n## Weak spots\n",
        "- It has heard only simulated scenes.",
        *(f"- {flaw}: {as_text(', '.join(names))}." for flaw, names in weak.items() if names),
        _recipe_section(recipe),
    ]
    write_text(model.with_suffix(".md"), lines)


def write_rules_card(model: Path, recipe: NamingRecipe, corpus: Corpus, scores: dict[str, dict[str, Any]]) -> None:
    """The same for naming rules, whose `scores` are by the rule's name."""
    rows = [(name, own["found"], own["false_labels"], own["tags_right"]) for name, own in scores.items()]
    lines = [
        "# Naming rules\n",
        f"- **Size:** {model.stat().st_size / 1e3:.0f} kB.",
        *_data_and_licence(corpus),
        f"- **Scores** on the {recipe.scenes} scenes to which the rules were fitted, so they are a little too good:\n",
        *_table(["Witnesses", "Known sounds found", "False labels a sound", "Tags right"], rows),
        "\n## Weak spots\n",
        "- The rules hold only for the networks that they were fitted to.",
        _recipe_section(recipe),
    ]
    write_text(model.with_suffix(".md"), lines)


def _data_and_licence(corpus: Corpus) -> list[str]:
    used = corpus.entries + corpus.spatial
    licences = Counter(entry.licence or "not stated" for entry in used).most_common()
    terms = "non-commercial use only" if any(each.non_commercial for each in used) else "as its data allows"
    return [
        f"- **Data:** {len(corpus.entries)} clips, {len(corpus.files('head'))} measured heads and "
        f"{len(corpus.files('room'))} room responses.",
        f"- **Licence:** {terms}. "
        f"Files by licence: {', '.join(f'{as_text(name)} ({count})' for name, count in licences)}.",
    ]


def _table(header: list[str], rows: Sequence[Sequence[object]]) -> list[str]:
    return [f"| {' | '.join(map(as_text, row))} |" for row in (header, ["---"] * len(header), *rows)]


def _recipe_section(recipe: SceneRecipe) -> str:
    return f"\n## Recipe\n\n```json\n{recipe.model_dump_json(indent=1, exclude_defaults=True)}\n```"
