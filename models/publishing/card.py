"""What is written beside a trained model: its card, and a preset that runs it."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from casa.models.data.corpus import Corpus
from casa.models.training.recipe import Recipe

PRESET = "preset.toml"
FEW_SOURCES = 30
_ALONE = """level_control = { enabled = true }
stream_detector = { enabled = false }
mixture_detector = { use = "KIND", model = MODEL }"""
_PRESETS = {
    "localizer": ("default", "localizer = { model = MODEL }"),
    "masks": ("default", "segregation = { model = MODEL }"),
    "detector": ("plain_extraction", "mixture_detector = { model = MODEL }\nstream_detector = { model = MODEL }"),
    "extractor": ("default", "extractor = { model = MODEL }"),
    "band_localizer": ("thesis", "localizer = { model = MODEL }"),
    "feature_count": ("thesis", "source_count = { model = MODEL }"),
    "stream_lasso": ("thesis", "mixture_detector = { enabled = false }\nstream_detector = { model = MODEL }"),
    "lasso": ("plain_extraction", _ALONE),
    "frame_detector": ("plain_extraction", _ALONE),
}


def write_preset(model: Path, kind: str) -> None:
    """One that is there already stays, since it may have been edited."""
    parent, lines = _PRESETS[kind]
    if not (path := model.with_name(PRESET)).exists():
        lines = lines.replace("KIND", kind).replace("MODEL", json.dumps(model.name))
        path.write_text(f'extends = "{parent}"\n\n[sources]\n{lines}\n', "utf-8")


def as_text(words: object) -> str:
    """A user's words for a Markdown page, where they must not become markup."""
    return re.sub(r"[\\`*\[\]<>|&!#]", r"\\\g<0>", " ".join(str(words).split()))


def write_card(
    model: Path, recipe: Recipe, corpus: Corpus, held_out: Corpus, metadata: dict[str, Any], parameters: int
) -> None:
    used, scores = corpus.entries + corpus.spatial, dict(metadata["scores"])
    precisions = scores.pop("ap", {})
    licences = Counter(entry.licence or "not stated" for entry in used).most_common()
    sources = {label: len({entry.group for entry in entries}) for label, entries in sorted(corpus.by_label.items())}
    rows = [
        (
            as_text(label),
            len(corpus.by_label[label]),
            count,
            len(held_out.by_label.get(label, ())),
            precisions.get(label, ""),
        )
        for label, count in sources.items()
    ]
    terms = "non-commercial use only" if any(each.non_commercial for each in used) else "as its data allows"
    classes = metadata.get("classes", [])
    weak = {
        f"Learned from fewer than {FEW_SOURCES} source recordings": [
            each for each in classes if sources.get(each, 0) < FEW_SOURCES
        ],
        "Not validated, so the threshold is a guess": [each for each in classes if each not in held_out.by_label],
        "Average precision under 0.5": [each for each, value in precisions.items() if value < 0.5],
    }
    lines = [
        f"# {recipe.task.replace('_', ' ').capitalize()}\n",
        f"- **Size:** {parameters:,} parameters, {model.stat().st_size / 1e6:.2f} MB.",
        f"- **Training:** {metadata['step']} of {recipe.steps} steps, with the recipe below.",
        f"- **Data:** {len(corpus.entries)} clips, {len(corpus.files('head'))} measured heads and "
        f"{len(corpus.files('room'))} room responses.",
        f"- **Licence:** {terms}. "
        f"Files by licence: {', '.join(f'{as_text(name)} ({count})' for name, count in licences)}.",
        f"- **Scores** on {recipe.validation_scenes} validation scenes, which also chose any thresholds: "
        f"{', '.join(f'{name} {value}' for name, value in scores.items())}.\n",
        "| Class | Training clips | Their sources | Validation clips | Average precision |\n" + "| --- " * 5 + "|",
        *(f"| {' | '.join(map(str, row))} |" for row in rows),
        "\n## Weak spots\n",
        "- It has heard only simulated scenes, in the horizontal plane.",
        *(f"- {flaw}: {as_text(', '.join(names))}." for flaw, names in weak.items() if names),
        f"\n## Recipe\n\n```json\n{recipe.model_dump_json(indent=1, exclude_defaults=True)}\n```\n",
    ]
    model.with_suffix(".md").write_text("\n".join(lines), "utf-8")
