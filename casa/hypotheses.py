"""The typed, immutable hypotheses that stages exchange about one block. See `records` for those that leave."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES, HOPS_IN_A_TICK, TICK, TICK_SECONDS, Array, wrap


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """Its arrays are made read-only. `name` is what `--save` calls it."""

    name: ClassVar[str] = ""
    ragged: ClassVar[bool] = False
    """Whether its arrays share a first axis whose length changes from block to block."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)


@dataclass(frozen=True, eq=False)
class Block(Hypothesis):
    """Half a second from the two ears; the one hypothesis that no stage gives."""

    index: int
    samples: Array
    """[2, BLOCK] float32."""
    yaw: Array = field(default_factory=lambda: np.zeros(FRAMES + 1))
    """[FRAMES + 1] unwrapped degrees in the world, at each hop from the block's start to its end."""
    base_yaw: float = 0.0
    """The part of `yaw` that is not the neck's."""
    stamp: float | None = None
    length: int = BLOCK
    """How many of the samples are real; the last block of a recording is padded."""
    own_voice: Array | None = None
    """[FRAMES] bools: the hops that hold nothing but the robot's own voice."""
    early_yaw: Array | None = None
    """[TICKS]: the yaw at each tick's end as it was known then, if later readings have corrected it."""

    @property
    def start(self) -> float:
        return self.index * BLOCK_SECONDS

    @property
    def end(self) -> float:
        return self.start + BLOCK_SECONDS

    @property
    def head_yaw(self) -> float:
        return wrap(float(self.yaw[FRAMES // 2]))

    def ticks(self, first: int = 0, end: int | None = None) -> Ticks:
        """Its ticks from `first` on, and before `end`."""
        yaw = self.yaw[HOPS_IN_A_TICK::HOPS_IN_A_TICK] if self.early_yaw is None else self.early_yaw
        yaw = yaw[first:end]
        samples = self.samples[:, first * TICK : (first + len(yaw)) * TICK]
        hops = slice(first * HOPS_IN_A_TICK, (first + len(yaw)) * HOPS_IN_A_TICK)
        return Ticks(self.index, first, samples, yaw, None if self.own_voice is None else self.own_voice[hops])


@dataclass(frozen=True, eq=False)
class Ticks(Hypothesis):
    """One or more ticks of 31.25 ms that follow each other in one block: what a fast stage hears."""

    index: int
    """Of the block."""
    first: int
    """How many of the block's ticks came before these."""
    samples: Array
    """[2, ticks * TICK] float32."""
    yaw: Array
    """[ticks] unwrapped degrees in the world, at the end of each tick."""
    own_voice: Array | None = None
    """[ticks * 2 hops] bools, as in a block."""

    @property
    def count(self) -> int:
        return len(self.yaw)

    @property
    def start(self) -> float:
        return self.index * BLOCK_SECONDS + self.first * TICK_SECONDS


@dataclass(frozen=True, eq=False)
class TwoEars(Hypothesis):
    """The two channels are really two ears, so that directions mean something."""


@dataclass(frozen=True, eq=False)
class Spectra(Hypothesis):
    name = "spectra"
    bins: Array
    """[2, FRAMES, 257] complex."""
    covariance: Array
    """[FRAMES, 4, 64 bands]: left power, right power, and the real and imaginary part of left·right*."""
    power: Array
    """[FRAMES, 64 bands], summed over the ears."""


@dataclass(frozen=True, eq=False)
class OwnNoise(Hypothesis):
    name = "own_noise"
    power: Array
    """[64 bands], in the units of `Spectra.power`."""


@dataclass(frozen=True, eq=False)
class Cues(Hypothesis):
    name = "cues"
    units: Array
    """[1, 12, FRAMES, 64 bands]: what the networks read."""
    rise: Array
    """[1]: this block's level over the last one's, in bels."""


@dataclass(frozen=True, eq=False)
class Levelled(Hypothesis):
    name = "levelled"
    samples: Array
    """[2, BLOCK], after level control."""


@dataclass(frozen=True, eq=False)
class HairCells(Hypothesis):
    name = "hair_cells"
    signal: Array
    """[BLOCK, 2, bands]: the rectified gammatone outputs."""
    centres: Array
    """[bands] in Hz."""


@dataclass(frozen=True)
class Grid:
    """Where the bands and frames of a gammatone representation lie. A stage of your own need not say."""

    centres: tuple[float, ...]
    """Of the bands, in Hz."""
    window: int
    hop: int
    """Samples in a frame, and from one frame to the next."""
    start: int = 0
    """The first frame's first sample, counted from the block's. It is negative if the frame began earlier."""


@dataclass(frozen=True, eq=False)
class Ratemap(Hypothesis):
    name = "ratemap"
    ragged = True
    power: Array
    """[frames, bands, 2]; by default 20 ms frames every 10 ms, 50 a block (49 in the first)."""
    grid: Grid | None = None


@dataclass(frozen=True, eq=False)
class Onsets(Hypothesis):
    name = "onsets"
    ragged = True
    strength: Array
    """[frames, bands, 2] dB, on the ratemap's frames."""
    grid: Grid | None = None


@dataclass(frozen=True, eq=False)
class SpectralFeatures(Hypothesis):
    name = "spectral_features"
    ragged = True
    values: Array
    """[frames, 14, 2], on the ratemap's frames: centroid, crest, spread, entropy, brightness, high-frequency
    content, decrease, flatness, flux, kurtosis, skewness, irregularity, roll-off and variation."""
    grid: Grid | None = None


@dataclass(frozen=True, eq=False)
class Modulation(Hypothesis):
    name = "ams"
    ragged = True
    amplitude: Array
    """[frames, bands, 8 filters from 2 to 256 Hz, 2]; by default 16 bands, and 128 ms frames every 32 ms."""
    grid: Grid | None = None


@dataclass(frozen=True, eq=False)
class BinauralCues(Hypothesis):
    """By default on the ratemap's frames. A source on the left has a negative `itd` and `ild`."""

    name = "binaural"
    ragged = True
    correlation: Array
    """[frames, bands, 37 lags]."""
    itd: Array
    """[frames, bands] seconds."""
    ild: Array
    """[frames, bands] dB."""
    coherence: Array
    grid: Grid | None = None


@dataclass(frozen=True, eq=False)
class AzimuthDistribution(Hypothesis):
    name = "distribution"
    probabilities: Array
    """[72], over `conventions.AZIMUTHS`, from this block alone."""


@dataclass(frozen=True)
class Peak:
    azimuth: float
    """From the nose: the likelier of a direction and its front-back mirror."""
    mass: float
    """The expected number of sources there, mirror included."""
    mirror_probability: float


@dataclass(frozen=True, eq=False)
class DirectionEvidence(Hypothesis):
    name = "evidence"
    mass: Array
    """[72]: the expected number of active sources at each of `conventions.AZIMUTHS`."""
    count: Array
    """[5]: the localizer's own belief in 0 to 4 sources."""
    peaks: tuple[Peak, ...]
    """Strongest first."""


@dataclass(frozen=True, eq=False)
class SourceCount(Hypothesis):
    name = "count"
    probabilities: Array
    """[5], of 0 to 4 active sources."""

    @property
    def likeliest(self) -> int:
        return int(self.probabilities.argmax())


@dataclass(frozen=True)
class Track:
    id: int
    world_azimuth: float
    speed: float
    """Degrees a second, counter-clockwise."""
    silent_blocks: int
    confidence: float
    mirror_probability: float
    turned: float
    """How many degrees the head has turned while this source was heard."""
    elevation: float | None = None
    """Degrees out of the horizontal plane, without a sign; None until a turn of the head has shown it."""
    tone_bands: tuple[int, ...] = ()
    """Those of the 64 bands that a tone of this source fills in this block."""

    @property
    def active(self) -> bool:
        return self.silent_blocks == 0


@dataclass(frozen=True, eq=False)
class Tracks(Hypothesis):
    tracks: tuple[Track, ...]
    unplaced_bands: tuple[int, ...] = ()
    """The bands of tones whose direction is in doubt, and which therefore belong to no source."""


@dataclass(frozen=True, eq=False)
class Masks(Hypothesis):
    name = "masks"
    ragged = True
    ids: Array
    """[streams] source ids."""
    masks: Array
    """[streams, 2, FRAMES, 64 bands] amplitude gains."""
    level_db: Array
    """[streams] dBFS."""

    @property
    def rest(self) -> Array:
        """[2, FRAMES, 64 bands]: what belongs to no source."""
        return 1 - self.masks.sum(axis=0)


@dataclass(frozen=True, eq=False)
class StreamAudio(Hypothesis):
    """Each source's sound. It lags the block by one hop."""

    name = "streams"
    ragged = True
    ids: Array
    samples: Array
    """[streams, 2, BLOCK]."""


@dataclass(frozen=True, eq=False)
class Extracted(Hypothesis):
    """The sounds that were asked for by class or direction. They lag the block by one hop."""

    name = "extracted"
    ragged = True
    targets: tuple[str, ...]
    samples: Array
    """[targets, 2, BLOCK]."""


class Kind(NamedTuple):
    """One of the everyday kinds of sound that compete for a stream: its class and its tag, where it has them."""

    label: str | None
    tag: str | None


@dataclass(frozen=True)
class DetectorOutputs:
    """What a detector's file says about its outputs."""

    classes: tuple[str, ...]
    class_thresholds: tuple[float, ...]
    label_thresholds: tuple[float, ...]
    fusion: dict[str, Array]
    kinds: tuple[Kind, ...] = ()


@dataclass(frozen=True, eq=False)
class MixtureScores(Hypothesis):
    name = "mixture_scores"
    logits: Array
    """[classes]."""
    outputs: DetectorOutputs
    kind_logits: Array | None = None
    """[kinds], from a detector that knows them."""


@dataclass(frozen=True, eq=False)
class StreamScores(Hypothesis):
    name = "stream_scores"
    ragged = True
    ids: Array
    logits: Array
    """[active streams, classes]."""
    outputs: DetectorOutputs
    kind_logits: Array | None = None
    """[active streams, kinds], from a detector that knows them."""
    shares: Array | None = None
    """[active streams]: how much of the block's power each one holds."""


MIXTURE = 0
"""The id under which the whole mixture is judged like a source. Sources count from 1."""


@dataclass(frozen=True, eq=False)
class Opinion:
    """What a network made of the latest stretch of one source."""

    source: int
    seconds: float
    """The length of the stretch."""
    logits: Array


@dataclass(frozen=True, eq=False)
class SecondOpinions(Hypothesis):
    """Of the sources that got a second look in this block. The logits are [classes + kinds]."""

    opinions: tuple[Opinion, ...]


@dataclass(frozen=True, eq=False)
class TaggerOpinions(Hypothesis):
    """Of the sources that the tagger heard in this block. The logits are [tags], and then the pitch in octaves."""

    opinions: tuple[Opinion, ...]
    tags: tuple[str, ...]


@dataclass(frozen=True)
class Identity:
    """What one source is taken for. `label` and `tag` are None until they are sure."""

    label: str | None = None
    tag: str | None = None
    tag_score: float = 0.0
    scores: dict[str, float] = field(default_factory=dict)
    """By class."""


@dataclass(frozen=True, eq=False)
class Names(Hypothesis):
    """What is heard in one block, as the scene will tell it."""

    identities: dict[int, Identity] = field(default_factory=dict)
    """By the id of the source."""
    classes: dict[str, float] = field(default_factory=dict)
    """For each class, how likely it is heard at all."""
    detected: list[str] = field(default_factory=list)
    unplaced: dict[str, str | None] = field(default_factory=dict)
    """The detected classes that are on no source, with their tags."""
