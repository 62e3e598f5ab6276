"""The preset with which a study's condition listens."""

from pathlib import Path
from typing import get_args

from casa.config import lineage, read_toml
from casa.errors import CasaError
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.control.head_control import Strategy
from casa.launch.assembly.extraction import extracting
from casa.launch.assembly.preset import BUILT_IN, Preset
from casa.models.evaluation.study import Condition, Study

HEAD = "head_control"
"""The preset's line that turns the head."""


def listener(preset: Preset, condition: Condition, study: Study) -> Preset:
    """The preset with what the condition sets and the study's measures need."""
    if study.extracts:
        preset = extracting(preset)
    if condition.sensitivity is not None:
        preset = preset.changed("naming", sensitivity=condition.sensitivity)
    if condition.strategy:
        preset = _steered(preset, condition.strategy)
    elif not _user_set_the_head(preset):
        preset = _steered(preset, "still")  # so that presets that differ in their models hear the very same sound
    try:
        _head_stage(preset)
    except CasaError as error:
        raise CasaError(f"the condition '{condition.name}': {error}") from error
    return preset


def strategy_of(preset: Preset) -> str:
    """How the preset turns the head, for a report."""
    stage = _head_stage(preset)
    return getattr(stage.options, "strategy", type(stage).__name__) if stage else f"no {HEAD}"


def _steered(preset: Preset, strategy: str) -> Preset:
    stage = _head_stage(preset)
    if stage and hasattr(stage.options, "strategy"):
        return preset.changed(HEAD, strategy=strategy)
    if strategy == "still" and not stage:
        return preset
    if strategy in get_args(Strategy) or not stage:
        return preset.changed(HEAD, use=HEAD, enabled=True, strategy=strategy)
    return preset  # the user's stage knows one way to turn, and this is the user's name for it


def _head_stage(preset: Preset) -> KnowledgeSource | None:
    line = {name: values for name, values in preset.lines.items() if name == HEAD}
    return Preset(preset.origin, line).build(Setup()).get(HEAD)


def _user_set_the_head(preset: Preset) -> bool:
    path = Path(str(preset.origin))
    files = lineage(read_toml(path), path, BUILT_IN, "preset")
    return any(HEAD in values.get("sources", {}) for origin, values in files if origin.parent != BUILT_IN)
