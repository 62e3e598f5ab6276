"""One block's sounds as the tracker takes them: the localizer's peaks and the tones, each with its signature."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from casa.conventions import MAX_SOURCES, Array, fold
from casa.engine.blackboard import View
from casa.heads import Head
from casa.hypotheses import Cues, DirectionEvidence, Peak, SourceCount, Spectra
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.motor_noise import MotorIntrudes
from casa.knowledge_sources.localization.tone_finding import HIGH_HERTZ
from casa.knowledge_sources.localization.tones import Tone, Tones
from casa.knowledge_sources.tracking.signatures import FREE, NOBODY, signatures

SAME_SOUND = 14.0
"""Degrees of lateral angle within which a tone and a peak are one sound: twice the error of a tone's direction."""
TWIN_WITHIN = 8.0
"""Degrees of lateral angle."""
CLEAR_MASS = 0.8
"""A real source beside a twin or a tone has more mass than this in some block. Set by hand."""
FAINT_MASS = 0.6
"""A peak with less is often only the localizer's memory of a place, or a low tone's standing wave."""
ABOVE_A_MOTOR = 0.95
"""The localizer hardly gives a motor more mass than this. Chosen on the `train` split of the study `orienting`."""


class Moment(NamedTuple):
    """A block's start in seconds, and the head's yaw at its middle."""

    time: float
    yaw: float


@dataclass(frozen=True)
class Sound:
    """Something that is heard in one direction in this block."""

    peak: Peak
    is_measured: bool = True
    """False where the direction is only remembered from a tone's start."""
    is_suspect: bool = False
    """Whether it may be another sound's image. It can then go on a well-known source, but not start one."""
    tone_bands: tuple[int, ...] = ()
    signature: Array | None = None


def gather_sounds(board: View, head: Head) -> tuple[list[Sound], tuple[int, ...]]:
    """The block's sounds, and the bands of the tones that have no direction."""
    peaks = board[DirectionEvidence].peaks[: board[SourceCount].likeliest]
    sounds = [_as_sound(peak, stronger=peaks[:index]) for index, peak in enumerate(peaks)]
    if board.get(MotorIntrudes):
        sounds[1:] = [replace(each, is_suspect=True) if each.peak.mass < ABOVE_A_MOTOR else each for each in sounds[1:]]
    heard = board.get(Tones)
    unplaced: list[int] = []
    for tone in heard.tones if heard else ():
        # A low tone has one broad direction. Only a high one may by chance fit a far neighbour's.
        if not _join(tone, sounds) and tone.hertz >= HIGH_HERTZ:
            unplaced += tone.bands
    if heard and heard.tones:
        sounds = [replace(each, is_suspect=True) if _may_be_a_tones_image(each, heard) else each for each in sounds]
    spectra = board.get(Spectra)
    cues = board.get(Cues)
    if sounds and spectra and cues:
        owners = np.full(BANDS, FREE)
        owners[unplaced] = NOBODY
        for index, sound in enumerate(sounds):
            if sound.tone_bands:
                owners[list(sound.tone_bands)] = index
        spectrums = signatures([sound.peak for sound in sounds], owners, head, board.block, spectra, cues)
        sounds = [replace(sound, signature=each) for sound, each in zip(sounds, spectrums, strict=True)]
    return sounds, tuple(unplaced)


def _as_sound(peak: Peak, stronger: tuple[Peak, ...]) -> Sound:
    """The localizer puts a sound that it cannot place at the mirror of a louder one, so a twin's side means nothing."""
    if peak.mass < CLEAR_MASS and any(abs(fold(peak.azimuth) - fold(each.azimuth)) <= TWIN_WITHIN for each in stronger):
        return Sound(replace(peak, mirror_probability=0.5), is_suspect=True)
    return Sound(peak)


def _may_be_a_tones_image(sound: Sound, heard: Tones) -> bool:
    """The localizer may follow a tone's standing wave, or take another direction that has a high tone's phase."""
    if sound.tone_bands:
        return False
    high = [tone for tone in heard.tones if tone.hertz >= HIGH_HERTZ]
    is_weak = sound.peak.mass < (CLEAR_MASS if high else FAINT_MASS)
    return heard.alone or is_weak or any(tone.is_new and tone.peak is None for tone in high)


def _join(tone: Tone, sounds: list[Sound]) -> bool:
    """Give the tone to the sound in its direction, or make it a sound. Returns whether it has a place."""
    if tone.peak is None:
        return False
    misses = [abs(fold(sound.peak.azimuth) - fold(tone.peak.azimuth)) for sound in sounds]
    if misses and min(misses) <= SAME_SOUND:
        nearest = misses.index(min(misses))
        sound = sounds[nearest]
        if sound.peak.mass < CLEAR_MASS and not tone.has_just_started:  # the start has said it better
            sound = Sound(tone.peak, is_measured=False, tone_bands=sound.tone_bands)
        sounds[nearest] = replace(sound, tone_bands=(*sound.tone_bands, *tone.bands))
    elif len(sounds) < MAX_SOURCES:
        sounds.append(Sound(tone.peak, tone.has_just_started, tone_bands=tuple(tone.bands)))
    else:
        return False
    return True
