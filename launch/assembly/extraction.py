"""Which of a preset's two extractors serves a recording."""

from typing import Any

from casa.launch.assembly.preset import Preset

FOR_FILES = "file_extractor"
LIVE = "extractor"


def looks_ahead(preset: Preset) -> bool:
    """Whether the preset names a model for files. Without one, a recording is treated as if it were live."""
    return "model" in preset.lines.get(FOR_FILES, {})


def extracting(preset: Preset, **options: Any) -> Preset:
    """The preset with that extractor turned on."""
    return preset.changed(FOR_FILES if looks_ahead(preset) else LIVE, enabled=True, **options)
