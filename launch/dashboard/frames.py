"""One block as the page draws it."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np

from casa.conventions import Array, decibels
from casa.engine.blackboard import Page
from casa.hypotheses import DirectionEvidence, Masks, Spectra, StreamAudio
from casa.records import Record, Scene, Truth

HISTORY_BLOCKS = 60
COLUMNS = 8
"""Of the ratemap, for each block."""


def frame(records: Iterable[Record], page: Page | None) -> dict[str, Any] | None:
    by_type = {type(record): record for record in records}
    if Scene not in by_type:
        return None
    message: dict[str, Any] = {"type": "frame", "scene": by_type[Scene].model_dump()}
    if Truth in by_type:
        message["truth"] = by_type[Truth].model_dump()["sources"]
    if page:
        message["milliseconds"] = {name: round(seconds * 1e3, 2) for name, seconds in page.seconds.items()}
        if evidence := page.get(DirectionEvidence):
            message["evidence"] = evidence.mass.astype(float).round(3).tolist()
        if spectra := page.get(Spectra):
            message["ratemap"] = _ratemap(spectra, page.get(Masks))
    return message


def _ratemap(spectra: Spectra, masks: Masks | None) -> dict[str, Any]:
    """Bytes [COLUMNS, bands]: the level in dB plus 150, and the owner as an index into `ids`; 0 is nobody."""

    def coarse(values: Array) -> Array:
        return values.reshape(*values.shape[:-2], COLUMNS, -1, values.shape[-1]).mean(axis=-2)

    level = (decibels(coarse(spectra.power)) + 150).clip(0, 255)
    shares = np.concatenate([masks.rest[None], masks.masks]).mean(axis=1) if masks else np.ones((1, 1, 1))
    owner = coarse(shares * spectra.power).argmax(axis=0)
    encoded = {
        name: base64.b64encode(each.astype(np.uint8).tobytes()).decode()
        for name, each in (("level", level), ("owner", owner))
    }
    return encoded | {"columns": COLUMNS, "ids": [0, *(masks.ids.tolist() if masks else ())]}


def sound(page: Page | None, listening: int | str | None) -> bytes | None:
    """The ears, or one source by id: float32 samples of the left ear, then of the right."""
    if page is None or listening is None:
        return None
    if listening == "ears":
        return page.block.samples.astype("<f4").tobytes()
    streams = page.get(StreamAudio)
    ids = streams.ids.tolist() if streams else []
    return streams.samples[ids.index(listening)].astype("<f4").tobytes() if streams and listening in ids else None
