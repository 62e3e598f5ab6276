"""Runs the stages that lead up to one representation on a whole signal, and joins their blocks."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from casa import hypotheses
from casa.audio.blocks import Blocker, check_rate, output_length
from casa.audio.channels import choose_inputs
from casa.audio.own_voice import OwnVoice
from casa.audio.samples import as_float
from casa.audio.sound import CHUNK_FRAMES
from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES, HOP, RATE, Array, class_name
from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.engine.session import Arrival, Session
from casa.errors import CasaError, os_errors_as_casa_errors
from casa.hypotheses import Block, Hypothesis
from casa.knowledge import Setup
from casa.launch.assembly.keywords import Keywords, read_options
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import Preset
from casa.launch.outputs.axes import EAR, TIME, TIME_IN_BLOCK, Axis, Quantity, quantities, row_times
from casa.launch.outputs.representation import Representation
from casa.records import Notice
from casa.spatial.yaw import read_yaw

MOST_BYTES = 4 * 2**30
_BANK = ("bands", "lowest_hz", "highest_hz")
_FRAMES = ("window", "hop")
_GAMMATONE = ("level_control", "hair_cells", "ratemap", "onsets", "spectral_features", "ams", "binaural")
"""These lines of a preset need no others, so the models need not be loaded for them."""


class _Origin(NamedTuple):
    """The hypothesis and the field that hold a representation."""

    kind: type[Hypothesis]
    field: str
    bank_line: str | None = None
    frames_line: str | None = None
    """The preset's lines that take the options of the bank, and those of the frames."""
    is_binaural: bool = False


_ORIGINS = {
    "hair_cells": _Origin(hypotheses.HairCells, "signal", "hair_cells"),
    "ratemap": _Origin(hypotheses.Ratemap, "power", "hair_cells", "ratemap"),
    "onsets": _Origin(hypotheses.Onsets, "strength", "hair_cells", "ratemap"),
    "spectral_features": _Origin(hypotheses.SpectralFeatures, "values", "hair_cells", "ratemap"),
    "ams": _Origin(hypotheses.Modulation, "amplitude", "ams", "ams"),
    "itd": _Origin(hypotheses.BinauralCues, "itd", "hair_cells", "binaural", is_binaural=True),
    "ild": _Origin(hypotheses.BinauralCues, "ild", "hair_cells", "binaural", is_binaural=True),
    "coherence": _Origin(hypotheses.BinauralCues, "coherence", "hair_cells", "binaural", is_binaural=True),
    "cross_correlation": _Origin(hypotheses.BinauralCues, "correlation", "hair_cells", "binaural", is_binaural=True),
    "evidence": _Origin(hypotheses.DirectionEvidence, "mass", is_binaural=True),
    "masks": _Origin(hypotheses.Masks, "masks", is_binaural=True),
}


def represent(
    samples: ArrayLike,
    rate: float,
    name: str,
    *,
    bands: int | None = None,
    lowest_hz: float | None = None,
    highest_hz: float | None = None,
    window: float | None = None,
    hop: float | None = None,
    **options: Unpack[Keywords],
) -> Representation:
    """One representation of a signal, computed by the stages that a live session runs.

    Time is the first axis, and counts to the middle of each frame. Every frame lies wholly within the signal.

    Args:
        samples: An array of [n, channels] as for `Listener.push`, or of [n] for one ear.
        rate: Their sampling rate in Hz. They are resampled to 16 kHz.
        name: `hair_cells`, `ratemap`, `onsets`, `spectral_features`, `ams`, `itd`, `ild`, `coherence`,
            `cross_correlation`, `evidence` or `masks`.
        bands: The number of gammatone filters: 32 by default, and 16 for `ams`.
        lowest_hz: The centre of the first filter, 80 by default.
        highest_hz: The centre of the last, 8000 by default and at most.
        window: The seconds in a frame: 0.02 by default, and 0.128 for `ams`.
        hop: The seconds from frame to frame: 0.01 by default, and 0.032 for `ams`.
        **options: The session options, such as `channels=(2, 3)` or `head="robot.sofa"`.

    Raises:
        CasaError: An input is unusable, or the result would be larger than 4 GB.

    Example:
        ```py
        samples, rate = soundfile.read("kitchen.wav")
        casa.represent(samples, rate, "itd", bands=64, highest_hz=1500).plot()
        ```
    """
    name = class_name(name).replace("-", "_")
    if name not in _ORIGINS:
        raise CasaError(f"no representation '{name}'; valid: {', '.join(_ORIGINS)}")
    origin = _ORIGINS[name]
    chosen = read_options(options)
    if chosen.folders or chosen.save:
        raise CasaError("`represent` writes no files; `out`, `streams` and `save` are for `replay`")
    signal = _as_columns(samples)
    is_mono = signal.shape[1] == 1
    if is_mono and origin.is_binaural:
        raise CasaError(f"{name} compares the ears, so the samples must be [n, 2 channels]")
    channels = [0, 0] if is_mono else choose_inputs(signal.shape[1], chosen.channels, chosen.reference, "samples")
    length = output_length(len(signal), check_rate(rate))
    layout = dict(zip(_BANK + _FRAMES, (bands, lowest_hz, highest_hz, window, hop), strict=True))

    with os_errors_as_casa_errors():
        stages = _preset_for(name, chosen.chosen_preset(), layout).build(chosen.setup(Setup(input="array")))
        session = Session(Scheduler(stages, [origin.kind], nothing_else=True))
        pages = _pages(session, _arrivals(signal, channels, rate, chosen))
        joined = _joined(name, pages, length)
    return joined.at(ear="left") if is_mono else joined


def _as_columns(samples: ArrayLike) -> Array:
    if isinstance(samples, str | Path):
        raise CasaError("`represent` takes samples, not a file; read them with `soundfile.read`")
    return as_float(np.reshape(samples, (-1, 1)) if np.ndim(samples) == 1 else samples)


def _preset_for(name: str, preset: Preset, layout: dict[str, Any]) -> Preset:
    """With the options of the `layout` that were given, each on the line that takes it."""
    origin = _ORIGINS[name]
    if origin.bank_line:
        preset = Preset(name, {line: values for line, values in preset.lines.items() if line in _GAMMATONE})
    for key, value in layout.items():
        line = origin.bank_line if key in _BANK else origin.frames_line
        if value is not None and line is None:
            raise CasaError(f"{name} has no option '{key}'")
        if value is not None and line is not None:
            preset = preset.changed(line, **{key: value})
    return preset


def _arrivals(signal: Array, channels: list[int], rate: float, options: Options) -> Iterator[Arrival]:
    pose = read_yaw(Path(options.yaw), len(signal) / rate) if options.yaw else None
    blocker = Blocker(rate, pose, cleaner=OwnVoice(has_reference=True) if len(channels) > 2 else None)
    for start in range(0, len(signal), CHUNK_FRAMES):
        yield from blocker.push(signal[start : start + CHUNK_FRAMES, channels])
    yield from blocker.finish()


def _pages(session: Session, arrivals: Iterator[Arrival]) -> Iterator[Page]:
    """Notices become Python warnings."""
    for step in map(session.step, arrivals):
        for notice in step.records:
            if isinstance(notice, Notice):
                warnings.warn(notice.message, skip_file_prefixes=(str(Path(__file__).parent),), stacklevel=2)
        if step.page:
            yield step.page


def _joined(name: str, pages: Iterator[Page], length: int) -> Representation:
    """The blocks' pieces as one array, without the frames that reach beyond the signal's `length` in samples."""
    origin = _ORIGINS[name]
    heard = []
    size = 0
    for page in pages:
        if hypothesis := page.get(origin.kind):
            heard.append(_piece(hypothesis, origin.field, page.block, length))
            size += heard[-1].values.nbytes
            _require_room(name, size * length / ((page.block.index + 1) * BLOCK))
    if not sum(len(piece.times) for piece in heard):
        raise CasaError(f"no {name} in these {length / RATE:g} s: they are too short, or give no directions")
    times = Axis(TIME, "s", np.concatenate([piece.times for piece in heard]))
    quantity = heard[0].quantity
    axes = [times, *quantity.axes]
    if origin.kind is hypotheses.Masks:
        values, sources = _by_source(heard)
        axes.append(sources)
    else:
        values = np.concatenate([piece.values for piece in heard])
    return _in_order(Representation(name, quantity.name, quantity.unit, values, {axis.name: axis for axis in axes}))


class _Piece(NamedTuple):
    """What one block adds to a representation."""

    times: Array
    values: Array
    """[times, ...], and for masks [times, ..., streams]."""
    quantity: Quantity
    ids: Array | None = None


def _piece(hypothesis: Hypothesis, field: str, block: Block, length: int) -> _Piece:
    quantity = quantities(hypothesis).get(field)
    if quantity is None:
        raise CasaError(f"the stage that gives {type(hypothesis).__name__} must say where its frames lie, in `grid`")
    values = getattr(hypothesis, field)
    match hypothesis:
        case hypotheses.HairCells():
            times, window = block.start + np.arange(BLOCK) / RATE, 0
        case hypotheses.DirectionEvidence():
            times, window = np.array([block.start + BLOCK_SECONDS / 2]), BLOCK
            values = values[None]
        case hypotheses.Masks():
            times, window = block.start + np.arange(FRAMES) * HOP / RATE, 2 * HOP
            values = values.transpose(2, 1, 3, 0)
        case _:
            times, window = row_times(hypothesis, block, len(values)), vars(hypothesis)["grid"].window
    first_samples = np.rint(times * RATE - window / 2)
    inside = (first_samples >= 0) & (first_samples + max(window, 1) <= length)
    axes = [axis for axis in quantity.axes if axis.name != TIME_IN_BLOCK]
    return _Piece(times[inside], values[inside], quantity._replace(axes=axes), getattr(hypothesis, "ids", None))


def _by_source(pieces: list[_Piece]) -> tuple[Array, Axis]:
    """[time, ear, frequency, source]. A source's mask is 0 while it is not heard."""
    own_ids = [np.asarray(piece.ids, int) for piece in pieces]
    ids = np.unique(np.concatenate(own_ids))
    shape = sum(len(piece.times) for piece in pieces), *pieces[0].values.shape[1:-1], len(ids)
    _require_room("masks", np.prod(shape, dtype=float) * pieces[0].values.itemsize)
    masks = np.zeros(shape, np.float32)
    start = 0
    for piece, own in zip(pieces, own_ids, strict=True):
        masks[start : start + len(piece.times), ..., np.searchsorted(ids, own)] = piece.values
        start += len(piece.times)
    return masks, Axis("source", "", ids)


def _in_order(given: Representation) -> Representation:
    """With the ears last, and azimuths from right to left."""
    names = sorted(given.axes, key=lambda name: name == EAR.name)
    values = given.values.transpose([list(given.axes).index(name) for name in names])
    axes = {name: given.axes[name] for name in names}
    if "azimuth" in axes:
        order = axes["azimuth"].values.argsort()
        values = values[:, order]
        axes["azimuth"] = axes["azimuth"]._replace(values=axes["azimuth"].values[order])
    return replace(given, values=values, axes=axes)


def _require_room(name: str, size: float) -> None:
    if size > MOST_BYTES:
        raise CasaError(
            f"the {name} would take {size / 2**30:.0f} GB, and the limit is {MOST_BYTES / 2**30:.0f}; "
            "take a shorter piece, or store them with `casa replay --save`"
        )
