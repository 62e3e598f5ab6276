"""The names, units and coordinates of the stages' arrays, for `--save` and for `casa.represent`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from casa import hypotheses
from casa.conventions import AZIMUTHS, BLOCK, FFT_SIZE, FRAMES, HOP, MAX_SOURCES, RATE, Array
from casa.engine.session import Step
from casa.hypotheses import Block, Grid, Hypothesis
from casa.knowledge_sources.front_end import bands, binaural, modulation
from casa.knowledge_sources.front_end.ratemap_features import SPECTRAL_FEATURE_NAMES
from casa.storage.arrays import ArrayWriter, rows_of
from casa.storage.outputs import NewFiles

TIME = "time"
TIME_IN_BLOCK = "time_in_block"
AXES_FILE = "axes.json"


class Axis(NamedTuple):
    """One axis of an array."""

    name: str
    unit: str
    """Empty for an axis of names or ids, such as the ears."""
    values: Array
    """The coordinate of each index."""

    @property
    def label(self) -> str:
        """For a plot."""
        return f"{self.name.capitalize()} ({self.unit})" if self.unit else self.name.capitalize()


class Quantity(NamedTuple):
    """What the numbers in one row of a stored array are."""

    name: str
    unit: str
    axes: Sequence[Axis] = ()


EAR = Axis("ear", "", np.array(["left", "right"]))
_FRAME = Axis(TIME_IN_BLOCK, "s", np.arange(FRAMES) * HOP / RATE)
_SAMPLE = Axis(TIME_IN_BLOCK, "s", np.arange(BLOCK) / RATE)
_LAGGING_SAMPLE = Axis(TIME_IN_BLOCK, "s", (np.arange(BLOCK) - HOP) / RATE)
_BIN = Axis("frequency", "Hz", np.fft.rfftfreq(FFT_SIZE, 1 / RATE))
_BAND = Axis("frequency", "Hz", bands.CENTRES_HZ)
_AZIMUTH = Axis("azimuth", "degrees", AZIMUTHS)
_LAG = Axis("lag", "s", np.arange(-binaural.MAX_LAG, binaural.MAX_LAG + 1) / RATE)
_MODULATION = Axis("modulation", "Hz", modulation.CENTRES)
_FEATURE = Axis("feature", "", np.array(SPECTRAL_FEATURE_NAMES))
_COUNT = Axis("count", "sources", np.arange(MAX_SOURCES + 1))
_PART = Axis("part", "", np.array(["left", "right", "real", "imaginary"]))
_ID = Quantity("source id", "")
_AMPLITUDE = "full scale"
_POWER = "full scale²"


def quantities(hypothesis: Hypothesis) -> dict[str, Quantity]:
    """By the name of each field. A third party's hypothesis has none, and nor do frames without their grid."""
    match hypothesis:
        case hypotheses.HairCells(centres=centres):
            band = Axis("frequency", "Hz", centres)
            return {"signal": Quantity("amplitude", _AMPLITUDE, [_SAMPLE, EAR, band])}
        case hypotheses.Ratemap(grid=Grid() as grid):
            return {"power": Quantity("power", _POWER, [_bands(grid), EAR])}
        case hypotheses.Onsets(grid=Grid() as grid):
            return {"strength": Quantity("rise", "dB", [_bands(grid), EAR])}
        case hypotheses.SpectralFeatures(grid=Grid()):
            return {"values": Quantity("value", "", [_FEATURE, EAR])}
        case hypotheses.Modulation(grid=Grid() as grid):
            return {"amplitude": Quantity("amplitude", _AMPLITUDE, [_bands(grid), _MODULATION, EAR])}
        case hypotheses.BinauralCues(grid=Grid() as grid):
            return {
                "correlation": Quantity("correlation", "", [_bands(grid), _LAG]),
                "itd": Quantity("ITD", "s", [_bands(grid)]),
                "ild": Quantity("ILD", "dB", [_bands(grid)]),
                "coherence": Quantity("coherence", "", [_bands(grid)]),
            }
        case hypotheses.Levelled():
            return {"samples": Quantity("amplitude", "RMS", [EAR, _SAMPLE])}
        case hypotheses.Spectra():
            return {
                "bins": Quantity("spectrum", "", [EAR, _FRAME, _BIN]),
                "covariance": Quantity("covariance", "", [_FRAME, _PART, _BAND]),
                "power": Quantity("power", "", [_FRAME, _BAND]),
            }
        case hypotheses.OwnNoise():
            return {"power": Quantity("power", "", [_BAND])}
        case hypotheses.Cues(units=units):
            batch, cue = (_counted(name, size) for name, size in zip(("batch", "cue"), units.shape, strict=False))
            return {"units": Quantity("cue", "", [batch, cue, _FRAME, _BAND]), "rise": Quantity("rise", "B", [batch])}
        case hypotheses.AzimuthDistribution():
            return {"probabilities": Quantity("probability", "", [_AZIMUTH])}
        case hypotheses.DirectionEvidence():
            return {
                "mass": Quantity("expected number", "sources", [_AZIMUTH]),
                "count": Quantity("probability", "", [_COUNT]),
            }
        case hypotheses.SourceCount():
            return {"probabilities": Quantity("probability", "", [_COUNT])}
        case hypotheses.Masks():
            gain = Quantity("gain", "", [EAR, _FRAME, _BAND])
            return {"ids": _ID, "masks": gain, "level_db": Quantity("level", "dBFS")}
        case hypotheses.StreamAudio():
            return {"ids": _ID, "samples": Quantity("amplitude", _AMPLITUDE, [EAR, _LAGGING_SAMPLE])}
        case hypotheses.Extracted():
            return {"samples": Quantity("amplitude", _AMPLITUDE, [EAR, _LAGGING_SAMPLE])}
        case hypotheses.MixtureScores(outputs=outputs) | hypotheses.StreamScores(outputs=outputs):
            return {"logits": Quantity("logit", "", [Axis("class", "", np.array(outputs.classes))])}
    return {}


def row_times(hypothesis: Hypothesis, block: Block, rows: int) -> Array:
    """[rows] seconds: the middle of each frame, or where the rows are no frames, the block's start."""
    grid = getattr(hypothesis, "grid", None)
    if not isinstance(grid, Grid):
        return np.full(rows, block.start)
    starts = block.index * BLOCK + grid.start + grid.hop * np.arange(rows)
    return (starts + grid.window / 2) / RATE


class LabelledArrayWriter(ArrayWriter):
    """Beside each hypothesis's arrays, writes `time.npy` for their rows and `axes.json` for their other axes."""

    def __init__(self, folder: Path, kinds: Sequence[type[Hypothesis]], new_files: NewFiles | None = None) -> None:
        super().__init__(folder, new_files)
        self.asks_for = tuple(kinds)
        self._labelled: set[str] = set()

    def write(self, step: Step) -> None:
        for kind in self.asks_for:
            if step.page and (hypothesis := step.page.get(kind)):
                rows = rows_of(hypothesis)
                times = row_times(hypothesis, step.page.block, max(map(len, rows.values()), default=0))
                self.append(hypothesis.name, step.page.block.index, {TIME: times} | rows)
                if hypothesis.name not in self._labelled:
                    self._label(hypothesis)

    def _label(self, hypothesis: Hypothesis) -> None:
        self._labelled.add(hypothesis.name)
        fields = {field: _as_json(quantity) for field, quantity in quantities(hypothesis).items()}
        with self._new_files.create(self._folder / hypothesis.name / AXES_FILE) as file:
            file.write(json.dumps(fields).encode())


def _as_json(quantity: Quantity) -> dict[str, Any]:
    axes = [{"name": axis.name, "unit": axis.unit, "values": axis.values.tolist()} for axis in quantity.axes]
    return {"quantity": quantity.name, "unit": quantity.unit, "axes": axes}


def _bands(grid: Grid) -> Axis:
    return Axis("frequency", "Hz", np.array(grid.centres))


def _counted(name: str, size: int) -> Axis:
    return Axis(name, "", np.arange(size))
