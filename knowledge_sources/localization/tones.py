"""Follows beeps and steady tones, and gives each a direction if its starts have shown one.

The priors and `SURE` were chosen on smoke alarms with the `valid` heads and rooms; the rest was set by hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from casa.conventions import AZIMUTHS, BLOCK, FRAMES, HOP, Array, angle_between, fold, mirror, wrap
from casa.engine.blackboard import View
from casa.heads import degree_index
from casa.hypotheses import Block, DirectionEvidence, Hypothesis, OwnNoise, Peak, Spectra
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN
from casa.knowledge_sources.localization.lateralization import Lateralized
from casa.knowledge_sources.localization.source_count import only_the_robot
from casa.knowledge_sources.localization.tone_finding import HERTZ_PER_BIN, HIGH_HERTZ, Stretch, find_stretches
from casa.knowledge_sources.localization.tone_onsets import log_likelihoods, onset_cues

REMEMBERED_SECONDS = 6.5
"""A carbon monoxide alarm rests for 5 s between its beeps."""
SURE = 0.85
"""The probability that a direction needs, within `NEAR` degrees of lateral angle."""
NEAR = (25.0, 17.0)
"""For tones at `NEAR_HERTZ`, and between. A low tone has only one direction, but a broad one."""
NEAR_HERTZ = (500.0, 1000.0)
UNHEARD_ALONE = 0.1
"""The prior mass, spread over all directions, of a tone whose start the localizer has missed or misplaced."""
UNHEARD_BESIDE = 2.5
"""The same where something else sounds too."""
MELODY_PRIOR = 3.0
"""The prior mass in the direction of each other high tone that has just been heard, as the notes of a ring are."""
NEIGHBOUR_PRIOR = 0.15
"""The share of its mass that a source keeps in the prior if it was already sounding."""
ONE_SOUND = 0.7
"""The probability that tones which seem to be partials of one sound have one direction."""
PRIOR_BLUR = 6.0
"""Degrees: the localizer's error for tones."""
MOST_ONSETS = 2.0
"""Starts heard with the head in one direction share most of their error, so together they count as this many."""
REMEMBERED_ONSETS = 6
"""Older starts fade, so that the direction follows a beeper that is carried about."""
NEW_VIEW = 10.0
"""Degrees of turn after which a start is independent of those before."""
ALONE = 0.98
"""Tones that hold this share of a block's power leave nothing else to be localized."""
HIGH_REACH = 8
"""Bins to each side that a high tone fills, with the splatter of its start."""
LOW_REACH = 1
"""The same for a low tone, whose whole skirt would take a voice's strongest partials."""
_DEGREES = np.arange(360.0)
_HOPS_BEFORE = 4
"""Before a stretch's first frame: two in which the tone may start, and two to measure the noise."""
_HOPS_AFTER = 2
_OPENING = 8
"""Samples."""
_QUIET = 1e-4
"""A share of a block's power."""
_CLEARLY_BEHIND = 0.55
"""Of two equal sides, the front is given."""


@dataclass(frozen=True)
class Tone:
    """A tone that sounds in this block."""

    hertz: float
    bands: tuple[int, ...]
    """Those of the 64 that it fills."""
    peak: Peak | None
    """Its direction from the nose, unless that is in doubt."""
    has_just_started: bool
    """Otherwise the direction is remembered, and no new measurement."""
    is_new: bool = False
    """Whether this block has its first start."""


@dataclass(frozen=True, eq=False)
class Tones(Hypothesis):
    """The tones whose start was heard."""

    tones: tuple[Tone, ...]
    alone: bool
    """Whether nothing else sounds."""


@dataclass
class _Known:
    """What the starts of one tone have shown, for each whole degree of world azimuth."""

    bin: int
    log_prior: Array
    first_frame: int
    """Of its first start, counted from the input's."""
    found_at: float
    started_in_frame: int = 0
    """The same of its latest start."""
    heard_at: float = 0.0
    measured_at: float = 0.0
    yaw: float = 0.0
    """At the latest start."""
    earlier_views: Array = field(default_factory=lambda: np.zeros(360))
    this_view: Array = field(default_factory=lambda: np.zeros(360))
    onsets_in_view: int = 0
    direction: Peak | None = None
    """In the world."""

    @property
    def log_likelihood(self) -> Array:
        return self.earlier_views + self._view()

    def add_onset(self, fits: Array, yaw: float) -> None:
        """`fits` are log likelihoods from the nose."""
        if angle_between(yaw, self.yaw) >= NEW_VIEW:
            self.earlier_views = (self.earlier_views + self._view()) / 2  # halved, so that the tone may have moved
            self.this_view = np.zeros(360)
            self.onsets_in_view = 0
        self.yaw = yaw
        if self.onsets_in_view == REMEMBERED_ONSETS:
            self.this_view *= 1 - 1 / REMEMBERED_ONSETS
            self.onsets_in_view -= 1
        self.this_view += fits[degree_index(_DEGREES - yaw)]
        self.onsets_in_view += 1

    def decide(self, known: list[_Known]) -> None:
        """Set the direction, by its own starts and those of its partials among the `known` tones."""
        odds = self.log_prior + self.log_likelihood
        for partial in self._partials(known):
            likelihood = np.exp(partial.log_likelihood - partial.log_likelihood.max())
            odds += np.log(ONE_SOUND * likelihood / likelihood.mean() + 1 - ONE_SOUND)
        self.direction = _sure_direction(np.exp(odds - odds.max()), self.yaw, self.bin * HERTZ_PER_BIN)

    def _partials(self, known: list[_Known]) -> list[_Known]:
        """The tones that began with it, if they are several, or one that is a harmonic or the fundamental."""
        others = [
            each for each in known if each is not self and abs(each.first_frame - self.first_frame) <= _HOPS_AFTER
        ]
        if len(others) != 1:
            return others
        low, high = sorted((self.bin, others[0].bin))
        number = round(high / low)
        return others if abs(high - number * low) <= (number + 1) / 2 else []

    def as_tone(self, block: Block) -> Tone:
        peak = self.direction and replace(self.direction, azimuth=wrap(self.direction.azimuth - block.head_yaw))
        hertz = self.bin * HERTZ_PER_BIN
        if hertz >= HIGH_HERTZ:  # with its octave, which is often too weak to be found by itself
            bins = np.r_[self.bin + np.arange(-HIGH_REACH, HIGH_REACH + 1), 2 * self.bin + np.arange(-2, 3)]
        else:
            bins = self.bin + np.arange(-LOW_REACH, LOW_REACH + 1)
        bands = np.unique(BAND_OF_BIN[bins[bins < len(BAND_OF_BIN)]])
        return Tone(hertz, tuple(bands.tolist()), peak, self.measured_at == block.start, self.found_at == block.start)

    def _view(self) -> Array:
        return self.this_view / (1 + (self.onsets_in_view - 1) / MOST_ONSETS)


class ToneFinder(KnowledgeSource):
    """The posterior of a tone's direction is the localizer's evidence at its first start, times each start's fit."""

    needs = (Spectra, DirectionEvidence)
    wants = (Lateralized, OwnNoise)
    gives = (Tones,)
    on_demand = True

    def restart(self) -> None:
        self._known: list[_Known] = []

    def ready(self, board: View) -> bool:
        return board.get(Lateralized) is None

    def run(self, board: View) -> Iterator[Tones]:
        block = board.block
        latest = board[Spectra].bins
        before = board.earlier(Spectra)
        stretches, fragments = find_stretches(before.bins if before else _silence_like(latest), latest)
        if (stretches or fragments) and only_the_robot(board):
            stretches, fragments = [], []
        self._known = [each for each in self._known if block.start - each.heard_at <= REMEMBERED_SECONDS]
        followed = [(each, self._follow(each, stretches, board)) for each in stretches + fragments]
        sounding = [(stretch, known) for stretch, known in followed if known]
        if any(known.measured_at == block.start for _, known in sounding):
            for _, known in sounding:
                known.decide(self._known)
        tones = tuple(known.as_tone(block) for _, known in sounding)
        yield Tones(tones, alone=sum(stretch.share for stretch, _ in sounding) >= ALONE)

    def _follow(self, stretch: Stretch, stretches: list[Stretch], board: View) -> _Known | None:
        """What is known of the stretch's tone, its start included. None if no start of it was ever heard."""
        block = board.block
        known = next((each for each in self._known if abs(each.bin - stretch.bin) <= 1), None)
        first_frame = (block.index - 1) * FRAMES + stretch.first_frame
        is_new = known is None or first_frame > known.started_in_frame + _HOPS_BEFORE
        fits = self._onset_fits(stretch, stretches, board) if is_new else None
        if fits is not None:
            if known is None:
                prior = _log_prior(board, stretch, len(stretches) > 1, self._notes_before(first_frame))
                known = _Known(stretch.bin, prior, first_frame, block.start)
                self._known.append(known)
            known.started_in_frame = first_frame
            known.measured_at = block.start
            known.add_onset(fits, _yaw_at(stretch.first_frame, board))
        if known:
            known.heard_at = block.start
        return known

    def _notes_before(self, frame: int) -> list[float]:
        """The world azimuths of the high tones that began before this frame."""
        earlier = [each for each in self._known if each.first_frame < frame - _HOPS_AFTER]
        return [each.direction.azimuth for each in earlier if each.direction and each.bin * HERTZ_PER_BIN >= HIGH_HERTZ]

    def _onset_fits(self, stretch: Stretch, stretches: list[Stretch], board: View) -> Array | None:
        """[360] log likelihoods from the nose, if the stretch has a start. They are all 0 if it was too soft."""
        if not stretch.first_frame:
            return None
        blocks = [board.earlier(Block, 2), board.earlier(Block), board.block]
        samples = np.hstack([each.samples if each else np.zeros((2, BLOCK)) for each in blocks])
        first_sample = BLOCK + (stretch.first_frame - _HOPS_BEFORE) * HOP
        nearest = min((abs(each.bin - stretch.bin) for each in stretches if each is not stretch), default=np.inf)
        around = samples[:, first_sample:][:, : (_HOPS_BEFORE + _HOPS_AFTER) * HOP]
        opening = blocks[1] or board.block
        reaches_before_the_input = first_sample < BLOCK * sum(each is None for each in blocks)
        if reaches_before_the_input and _begins_within_a_sound(opening.samples):
            return None
        cues = onset_cues(around, stretch.bin * HERTZ_PER_BIN, nearest * HERTZ_PER_BIN)
        return log_likelihoods(cues, self.setup.head, stretch.bin) if cues else np.zeros(360)


def _silence_like(spectra: Array) -> Array:
    silence = np.zeros_like(spectra)
    silence.setflags(write=False)  # as the real ones are, or numba would compile a second time
    return silence


def _begins_within_a_sound(samples: Array) -> bool:
    """Whether an input's first half millisecond is already loud. Its own start is then no tone's."""
    return bool(samples[:, :_OPENING].var(axis=1).sum() > _QUIET * samples.var(axis=1).sum())


def _yaw_at(frame: int, board: View) -> float:
    """Frames count from the start of the block before."""
    before = board.earlier(Block)
    return float(before.yaw[frame] if before and frame < FRAMES else board.block.yaw[max(0, frame - FRAMES)])


def _log_prior(board: View, stretch: Stretch, among_tones: bool, notes: list[float]) -> Array:
    """[360] in the world: mostly where the localizer has found something new since the tone began, or `notes` are."""
    blocks_ago = int(stretch.first_frame < FRAMES)
    since = np.mean([_world_mass(board, ago) for ago in range(blocks_ago + 1)], axis=0)
    before = _world_mass(board, blocks_ago + 1)
    unheard = np.interp(1 if among_tones else before.sum(), (0, 1), (UNHEARD_ALONE, UNHEARD_BESIDE))
    prior = unheard / 360 + np.maximum(since - before, NEIGHBOUR_PRIOR * since)
    for note in notes:
        prior += MELODY_PRIOR / len(notes) * _bump(note)
    return np.log(prior)


def _bump(azimuth: float) -> Array:
    """[360] with a sum of 1."""
    weights = np.exp(-0.5 * (angle_between(_DEGREES, azimuth) / PRIOR_BLUR) ** 2)
    return weights / weights.sum()


@cache
def _grid_bumps() -> Array:
    return np.array([_bump(azimuth) for azimuth in AZIMUTHS])


def _world_mass(board: View, blocks_ago: int) -> Array:
    evidence = board.earlier(DirectionEvidence, blocks_ago) if blocks_ago else board[DirectionEvidence]
    block = board.earlier(Block, blocks_ago) if blocks_ago else board.block
    if evidence is None or block is None:
        return np.zeros(360)
    return (evidence.mass @ _grid_bumps())[degree_index(_DEGREES - block.head_yaw)]


def _sure_direction(weights: Array, yaw: float, hertz: float) -> Peak | None:
    """From [360] weights in the world: the lateral angle that holds most of them, on its likelier side."""
    probabilities = weights / weights.sum()
    lateral = fold(_DEGREES - yaw)
    reach = int(np.interp(hertz, NEAR_HERTZ, NEAR))
    by_degree = np.bincount(np.rint(lateral + 90).astype(int), probabilities, minlength=181)
    centre = np.convolve(by_degree, np.ones(2 * reach + 1), "same").argmax() - 90
    near = np.where(np.abs(lateral - centre) <= reach, probabilities, 0)
    mass = float(near.sum())
    if mass < SURE:
        return None
    angle = float(near @ lateral) / mass
    behind = float(near @ (angle_between(_DEGREES, yaw) > 90)) / mass
    return Peak((mirror(angle) if behind > _CLEARLY_BEHIND else angle) + yaw, mass, min(behind, 1 - behind))
