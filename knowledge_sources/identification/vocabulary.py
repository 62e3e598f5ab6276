"""The names that a session's stages can give, and the check that those which a user asks for are among them."""

import difflib
from collections.abc import Iterable, Mapping

from casa.errors import CasaError
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.identification.detectors import Detector
from casa.knowledge_sources.identification.names import SPEECH, lineage
from casa.knowledge_sources.identification.naming import Namer
from casa.knowledge_sources.identification.tagger import Tagger

_ASKING = {"attend": "--attend", "names": "--alert", "sensitivities": "--sensitivity", "labels": "extraction"}
"""The options of stages that hold names, and what a message calls them."""


def vocabulary(stages: Iterable[KnowledgeSource]) -> tuple[list[str], list[str]]:
    """The classes, and the tags with all that are wider, that these stages can give."""
    stages = list(stages)
    detectors = [stage.outputs for stage in stages if isinstance(stage, Detector)]
    classes = [name for detector in detectors for name in detector.classes]
    tags = [tag for stage in stages if isinstance(stage, Tagger) for tag in stage.tags]
    for rules in (stage.rules for stage in stages if isinstance(stage, Namer) and stage.rules):
        if any(detector.kinds == rules.kinds for detector in detectors) or (tags and not detectors):
            classes += rules.classes
            tags += [kind.tag for kind in rules.kinds if kind.tag]
        else:
            tags = []
    wider = {name for each in (*classes, *tags) for name in lineage(each)}
    return list(dict.fromkeys(classes)), sorted(wider - set(classes))


def require_known_names(stages: Mapping[str, KnowledgeSource]) -> None:
    """Refuse a name that could never be heard, since a typing error would otherwise pass for a quiet house."""
    classes, tags = vocabulary(stages.values())
    ours = [stage for stage in stages.values() if stage.__module__.startswith("casa.")]
    for stage in ours:
        for option, called in _ASKING.items():
            asked = getattr(stage.options, option, None) or []
            for name in [asked] if isinstance(asked, str) else asked:
                if name not in classes and name not in tags:
                    raise CasaError(f"{called}: unknown name '{name}'; {_advice(name, classes, tags)}")


def require_speech(stages: Mapping[str, KnowledgeSource]) -> None:
    """Refuse to wait for utterances where nothing can tell speech from other sounds."""
    classes, tags = vocabulary(stages.values())
    if SPEECH not in classes + tags:
        raise CasaError("--utterances: this preset does not know speech; use another, or add --tagger")


def _advice(name: str, classes: list[str], tags: list[str]) -> str:
    if not classes:
        return "this preset names no sounds"
    if near := difflib.get_close_matches(name, classes + tags, cutoff=0.75):
        return f"did you mean {' or '.join(near)}?"
    return f"valid: {', '.join(classes)}" + (f", and {len(tags)} tags that the manual lists" if tags else "")
