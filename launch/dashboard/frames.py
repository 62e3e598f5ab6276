"""One block as the page draws it."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np

from casa.conventions import BLOCK_SECONDS, MAX_SOURCES, Array, decibels
from casa.engine.blackboard import Page
from casa.hypotheses import DirectionEvidence, Masks, Spectra, StreamAudio
from casa.knowledge import Neck
from casa.knowledge_sources.identification.events import EventFinder
from casa.launch.outputs.wording import DOUBTFUL
from casa.records import Record, Scene, Truth
from casa.storage.files import readable_name

HISTORY_SECONDS = 30
HISTORY_BLOCKS = round(HISTORY_SECONDS / BLOCK_SECONDS)
COLUMNS = 8
"""Of the ratemap, for each block."""
LEVEL_OFFSET_DB = 150
"""Added to the ratemap's levels, so that they fit into a byte."""
NOBODY = 0
"""The id of what belongs to no source."""


def session_facts(title: str, neck: Neck | None, events: EventFinder.Options) -> dict[str, Any]:
    """The keys of a page's state that hold for a whole session. Its timeline bridges the same pauses as events do."""
    return {
        "title": readable_name(title),
        "neckLimit": neck.limit if neck else None,
        "pause": events.pause,
        "mostSources": MAX_SOURCES,
        "doubtful": DOUBTFUL,
    }


def frame(records: Iterable[Record], page: Page | None) -> dict[str, Any] | None:
    """What is drawn of one block, or None if it has no scene."""
    by_type = {type(record): record for record in records}
    if Scene not in by_type:
        return None
    drawn: dict[str, Any] = {"scene": by_type[Scene].model_dump()}
    if Truth in by_type:
        drawn["truth"] = by_type[Truth].model_dump()["sources"]
    if page:
        drawn["baseYaw"] = float(page.block.base_yaw)
        if evidence := page.get(DirectionEvidence):
            drawn["evidence"] = evidence.mass.astype(float).round(3).tolist()
        if spectra := page.get(Spectra):
            drawn["ratemap"] = _ratemap(spectra, page.get(Masks))
    return drawn


def _ratemap(spectra: Spectra, masks: Masks | None) -> dict[str, Any]:
    """Bytes [COLUMNS, bands]: the level, and the owner as an index into `ids`."""
    level = decibels(_in_columns(spectra.power)) + LEVEL_OFFSET_DB
    shares = np.concatenate([masks.rest[None], masks.masks]).mean(axis=1) if masks else np.ones((1, 1, 1))
    owner = _in_columns(shares * spectra.power).argmax(axis=0)
    ids = [NOBODY, *(masks.ids.tolist() if masks else ())]
    return {"level": _as_bytes(level), "owner": _as_bytes(owner), "columns": COLUMNS, "ids": ids}


def _in_columns(values: Array) -> Array:
    """[..., frames, bands] to its means [..., COLUMNS, bands]."""
    *leading, _, bands = values.shape
    return values.reshape(*leading, COLUMNS, -1, bands).mean(axis=-2)


def _as_bytes(values: Array) -> str:
    return base64.b64encode(values.clip(0, 255).astype(np.uint8).tobytes()).decode()


def sound(page: Page | None, listening: int | str | None) -> bytes | None:
    """The ears, or one source by id: float32 samples of the left ear, then of the right."""
    if page is None or listening is None:
        return None
    if listening == "ears":
        return page.block.samples.astype("<f4").tobytes()
    streams = page.get(StreamAudio)
    if not streams or listening not in streams.ids.tolist():
        return None
    return streams.samples[streams.ids.tolist().index(listening)].astype("<f4").tobytes()
