"""Random binaural scenes with their truth, rendered by the simulator's own rooms."""

import io
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile
import soxr
from pydantic import Field
from scipy.signal import lfilter

from casa.audio.stft import Stft
from casa.config import Settings
from casa.conventions import BLOCK, FRAMES, HOP, RATE, Array, angle_between, decibels, level_equivalent, wrap
from casa.errors import CasaError
from casa.heads import Head, at_elevation, default_head
from casa.knowledge_sources.front_end.bands import band_covariance
from casa.models.data.augmentation import SYNTHETIC_ENTRIES, DrySound, coloured, draw_sound
from casa.models.data.corpus import Corpus
from casa.sim.filters import Convolver
from casa.sim.library import UNKNOWN, sounding_power
from casa.sim.noise import body_noise, looped, motor_gate, unit_rms
from casa.sim.rooms import FreeField, InShoebox, Shoebox
from casa.sim.scene import RoomSpec
from casa.sim.synthesis import synthesise
from casa.spatial.sofa import LEAD

Rng = np.random.Generator


class FixedScene(Settings):
    """A target and distractors that stay where they are."""

    azimuths: list[float] = Field(min_length=1, max_length=8)
    """The target's first."""
    snr_db: float = Field(0.0, ge=-60, le=60)
    """Of the target over each distractor."""
    t60: float | None = Field(None, ge=0.05, le=5)
    """Of a shoebox; free field without."""


class MixtureSettings(Settings):
    """The distribution of scenes. Shares are probabilities."""

    blocks: int = Field(8, ge=1, le=240)
    """The length of a scene, in half seconds."""
    counts: list[float] = [0.07, 0.23, 0.28, 0.27, 0.15]  # noqa: RUF012
    """The shares of scenes with 0, 1, 2, ... sources."""
    class_weights: dict[str, float] = {UNKNOWN: 4}  # noqa: RUF012
    """How often a class is drawn, where it is not 1."""
    talkers_only: float = 0.0
    """The share of scenes with nothing but speech."""
    level_spreads_db: list[float] = [2, 5, 10]  # noqa: RUF012
    """A scene takes one of these; its sources' levels are uniform within plus and minus that."""
    free_field: float = 0.12
    """The share of scenes without a room."""
    measured_rooms: float = 0.14
    """The share of scenes with the reverberation of a measured room. The rest are in shoeboxes."""
    distances: tuple[float, float] = (0.7, 3.2)
    """Metres, in a shoebox."""
    directivities_db: tuple[float, float] = (0.0, 8.0)
    """How much more a source in a shoebox sends to the listener than on average. One that faces away has under 0."""
    turning: float = 0.4
    """The share of scenes in which the head turns."""
    moving: float = 0.12
    """The share of sources that move."""
    wandering: float = 0.0
    """The share of moving sources that change their speed on the way, or start or stop."""
    own_noise: float = 0.15
    """The share of scenes with the robot's fan and motor."""
    bare_pairs: float = 0.08
    """The share of scenes heard by two bare microphones."""
    one_head: bool = False
    """Whether the default head hears every scene, as in the thesis."""
    noiseless: float = 0.04
    """The share of scenes without diffuse noise."""
    small_pairs: float = 0.0
    """The share of bare pairs that are drawn from the narrowest third."""
    fastest_turn: float = Field(60.0, gt=10)
    """Degrees a second, of the head."""
    fastest_source: float = Field(40.0, gt=0)
    """Degrees a second."""
    raised: float = 0.0
    """The share of scenes whose sources are above or below the ears."""
    tones: float = 0.0
    """The share of scenes in which one or two sources are smoke alarms, sirens or steady tones."""
    compressed: float = 0.0
    """The share of scenes that pass through Vorbis at a low bit rate, which merges the ears' phases."""
    augment: bool = True
    """Whether sounds are also synthesised, stretched and coloured."""
    scene: FixedScene | None = None
    """For single-conditional training: the one scene, in place of random counts, places, levels and rooms."""


@dataclass(frozen=True)
class Mixture:
    """One rendered scene, and everything that is true of it."""

    ears: Array
    """[2, samples]."""
    images: Array
    """[sources, 2, samples]: each source alone at the ears, reverberation included."""
    sounds: list[DrySound]
    azimuths: Array
    """[sources, hops + 1], in the world."""
    yaw: Array
    """[hops + 1]."""
    activity_db: Array
    """[sources, blocks]: the dry level, relative to that source's loudest block."""
    assumed_head: Head
    """What the listener is told, which is often not the head that heard the scene."""
    own_noise: Array | None
    """[BANDS], the fan's profile, in the scenes where it is known."""
    elevations: Array | None = None
    """[sources] degrees, in the scenes whose sources are not level."""
    head: Head | None = None
    """The head that heard the scene."""
    room: str = ""
    """Where it was heard, in words."""

    @property
    def heard_azimuths(self) -> Array:
        """[sources, hops + 1], from the nose. A raised source has its level equivalent."""
        azimuths = wrap(self.azimuths - self.yaw)
        return azimuths if self.elevations is None else level_equivalent(azimuths, self.elevations[:, None])

    @property
    def block_azimuths(self) -> Array:
        """[sources, blocks]: the same at each block's middle."""
        return self.heard_azimuths[:, FRAMES // 2 :: FRAMES]

    def is_class(self, classes: list[str]) -> Array:
        """[sources, classes] of 0 and 1."""
        rows = [[sound.label == name for name in classes] for sound in self.sounds]
        return np.array(rows, float).reshape(-1, len(classes))


def draw_mixture(corpus: Corpus, settings: MixtureSettings, rng: Rng) -> Mixture:
    """A random scene. The same generator state always gives the same one."""
    samples = settings.blocks * BLOCK
    hops = settings.blocks * FRAMES
    head, assumed_head = _draw_heads(corpus, settings, rng)
    turning = rng.random() < settings.turning and not settings.scene
    yaw = _draw_yaw(hops, settings.fastest_turn, rng) if turning else np.zeros(hops + 1)
    sounds = [_scheduled(corpus, label, settings, rng) for label in _draw_labels(corpus, settings, rng)]
    if _happens(settings.tones, rng):
        for index in range(min(len(sounds), rng.choice([1, 1, 1, 2]))):
            sounds[index] = _tone(samples, rng)
    azimuths = _draw_paths(len(sounds), settings, rng)
    elevations = rng.triangular(-30, 20, 70, len(sounds)) if _happens(settings.raised, rng) else None
    dry = [sound.samples for sound in sounds]
    images, room = _render(corpus, head, dry, azimuths, elevations, yaw, settings, rng)
    spread = rng.choice(settings.level_spreads_db)
    for index, image in enumerate(images):
        level_db = -settings.scene.snr_db * bool(index) if settings.scene else rng.uniform(-spread, spread)
        image *= 10 ** (level_db / 20) / np.sqrt(sounding_power(image))
    background = _background(corpus, head, samples, settings.noiseless, rng)
    profile = None
    if rng.random() < settings.own_noise:
        noise, profile = _own_noise(yaw, known=not turning or rng.random() < 0.5, rng=rng)
        background += noise
    microphones = 10 ** (rng.normal(0, 0.7, (2, 1)) / 20).astype(np.float32)
    images *= microphones
    powers = np.array([(sound.samples.reshape(-1, BLOCK) ** 2).mean(axis=1) for sound in sounds])
    levels = decibels(powers.reshape(len(sounds), settings.blocks))
    activity_db = np.where(levels > -100, levels - levels.max(axis=1, keepdims=True), -100)
    ears = images.sum(axis=0) + background * microphones
    if _happens(settings.compressed, rng):
        ears = _through_vorbis(ears, rng)
    return Mixture(ears, images, sounds, azimuths, yaw, activity_db, assumed_head, profile, elevations, head, room)


def _happens(share: float, rng: Rng) -> bool:
    """A kind of scene that is off draws nothing, so that it does not change a recipe's other scenes."""
    return share > 0 and rng.random() < share


def _tone(samples: int, rng: Rng) -> DrySound:
    """A tonal sound that starts within the scene, since a room hides its direction at any other time."""
    maker = rng.choice(["smoke_alarm", "sine_wave", "alarm"], p=[0.35, 0.15, 0.5])
    start = int(rng.uniform(0, 0.5) * samples)
    end = int(rng.uniform(start + 0.25 * samples, samples)) if rng.random() < 0.2 else samples
    placed = np.zeros(samples, np.float32)
    placed[start:end] = np.resize(synthesise(maker, rng), end - start)
    fade = np.linspace(0, 1, rng.choice([16, 32, 80, 320]), dtype=np.float32)
    placed[start : start + len(fade)] *= fade
    placed[end - len(fade) : end] *= fade[::-1]
    entry = next(entry for entry, (name, _) in SYNTHETIC_ENTRIES.items() if name == maker)
    return DrySound(placed, entry.label, entry)


def _through_vorbis(ears: Array, rng: Rng) -> Array:
    rate = int(rng.choice([RATE, 2 * RATE, 3 * RATE]))
    peak = 2 * np.abs(ears).max() + 1e-9
    file = io.BytesIO()
    upsampled = soxr.resample(ears.T / peak, RATE, rate)
    soundfile.write(file, upsampled, rate, "VORBIS", format="OGG", compression_level=rng.uniform(0.65, 1))
    file.seek(0)
    return soxr.resample(soundfile.read(file, dtype="float32")[0], rate, RATE).T * np.float32(peak)


@cache
def _in_a_diffuse_field(head: Head) -> Head:
    """For a bare pair, a ring at 35° has the mean squared delay of a whole sphere of directions: cos² 35° = 2 / 3."""
    return head if head.casts_a_shadow else at_elevation(head, 35)


def _draw_heads(corpus: Corpus, settings: MixtureSettings, rng: Rng) -> tuple[Head, Head]:
    """The head that hears, and the one that the listener believes in."""

    def one_of(heads: list[Head]) -> Head:
        return heads[rng.integers(len(heads))]

    if settings.one_head:
        return default_head(), default_head()
    if rng.random() < settings.bare_pairs:
        pair = one_of(corpus.pairs[: len(corpus.pairs) // 3] if _happens(settings.small_pairs, rng) else corpus.pairs)
        return pair, pair
    head, belief = one_of(corpus.heads if rng.random() < 0.6 else corpus.resized_heads), rng.random()
    return head, default_head() if belief < 0.68 else head if belief < 0.94 else one_of(corpus.heads)


def _draw_labels(corpus: Corpus, settings: MixtureSettings, rng: Rng) -> list[str]:
    if settings.scene:  # a distractor with a class would be a target at another place and level
        distractors = [UNKNOWN] * (len(settings.scene.azimuths) - 1)
        if distractors and UNKNOWN not in corpus.by_label:
            raise CasaError(f"a fixed scene's distractors are sounds of the class '{UNKNOWN}', and there are none")
        return [str(rng.choice(corpus.classes([]))), *distractors]
    count = rng.choice(len(settings.counts), p=np.divide(settings.counts, sum(settings.counts)))
    labels = sorted(corpus.by_label)
    if rng.random() < settings.talkers_only:
        labels = [label for label in labels if label.endswith("speech")] or labels
    weights = np.array([settings.class_weights.get(label, 1.0) for label in labels])
    return [str(label) for label in rng.choice(labels, count, p=weights / weights.sum())]


def _scheduled(corpus: Corpus, label: str, settings: MixtureSettings, rng: Rng) -> DrySound:
    """A sound that may start late and end early."""
    samples = settings.blocks * BLOCK
    start = int(rng.uniform(0, 0.55) * samples) if rng.random() < 0.3 else 0
    end = int(rng.uniform(start + 0.25 * samples, samples)) if rng.random() < 0.25 else samples
    sound = draw_sound(corpus, label, end - start, rng, settings.augment)
    placed = np.zeros(samples, np.float32)
    placed[start:end] = sound.samples
    fade = np.linspace(0, 1, 80, dtype=np.float32)
    placed[start : start + len(fade)] *= fade
    placed[end - len(fade) : end] *= fade[::-1]
    return DrySound(placed, label, sound.entry)


def _draw_yaw(hops: int, fastest: float, rng: Rng) -> Array:
    """Turns of random size and speed, with or without rests between them."""
    times, angles, restless = [-rng.uniform(0, 1)], [0.0], rng.random() < 0.5
    while times[-1] < hops * HOP / RATE:
        turn = rng.uniform(8, 80) * (rng.choice([-1, 1]) if abs(angles[-1]) < 20 else -np.sign(angles[-1]))
        arrival = times[-1] + abs(turn) / (40 if rng.random() < 0.5 else rng.uniform(10, fastest))
        times += [arrival, arrival + (1e-3 if restless else rng.uniform(0, 2))]
        angles += [angles[-1] + turn] * 2
    return np.interp(np.arange(hops + 1) * HOP / RATE, times, angles)


def _draw_paths(count: int, settings: MixtureSettings, rng: Rng) -> Array:
    """World azimuths [count, hops + 1] that start at least 12° apart. People tend to face what they hear."""
    if settings.scene:
        return np.array(settings.scene.azimuths)[:, None].repeat(settings.blocks * FRAMES + 1, axis=1)
    half_width = 95 if rng.random() < 0.15 else 180
    while True:
        starts = rng.uniform(-half_width, half_width, count)
        if (angle_between(starts[:, None], starts) + 360 * np.eye(count) >= 12).all():
            break
    speeds = rng.uniform(-settings.fastest_source, settings.fastest_source, count) * (
        rng.random(count) < settings.moving
    )
    time = np.arange(settings.blocks * FRAMES + 1) * HOP / RATE
    paths = starts[:, None] + speeds[:, None] * time
    for row in np.flatnonzero(speeds) if settings.wandering else ():
        if rng.random() < settings.wandering:
            first, then = rng.permutation([speeds[row], rng.uniform(-25, 25) * rng.integers(2)]) * rng.uniform(0.3, 1)
            paths[row] = starts[row] + first * time + (then - first) * np.maximum(0, time - rng.uniform(0, time[-1]))
    return paths


def _draw_shoebox(settings: MixtureSettings, rng: Rng) -> Shoebox:
    size = np.array([3, 2.8, 2.4]) * np.exp(rng.uniform(0, 1) * np.array([1.5, 1.2, 0.6]) + rng.uniform(0, 0.25, 3))
    listener = np.r_[rng.uniform(0.6, size[:2] - 0.6), rng.uniform(0.7, 1.8)]
    t60 = float(np.clip(rng.uniform(0.15, 0.75) * (size.prod() / 80) ** 0.25, 0.12, 1.3))
    return Shoebox(
        size, listener, t60, rng.uniform(0, 360), rng.uniform(*settings.directivities_db), rng.uniform(0.4, 1)
    )


def _render(
    corpus: Corpus,
    head: Head,
    sounds: list[Array],
    azimuths: Array,
    elevations: Array | None,
    yaw: Array,
    settings: MixtureSettings,
    rng: Rng,
) -> tuple[Array, str]:
    """Images [sources, 2, samples] in free field, a shoebox, or the reverberation of a measured room; and which."""
    kind, shoebox = rng.random(), _draw_shoebox(settings, rng)
    free_field, in_measured = kind < settings.free_field, kind > 1 - settings.measured_rooms
    in_measured &= head.casts_a_shadow  # they were measured with one
    if scene := settings.scene:
        room = RoomSpec(t60=scene.t60)
        shoebox = Shoebox(np.array(room.size), np.array(room.position), scene.t60 or 0)
        free_field, in_measured = not scene.t60, False
    measured = corpus.rooms[rng.integers(len(corpus.rooms))] if in_measured and corpus.rooms else None
    images = np.zeros((len(sounds), 2, (len(yaw) - 1) * HOP), np.float32)
    heights = np.zeros(len(sounds)) if elevations is None else elevations
    for image, dry, azimuth, elevation in zip(images, sounds, azimuths, heights, strict=True):
        if free_field or measured:
            image[:] = FreeField(head, elevation).render(dry, azimuth, yaw)
        else:
            diffuse = corpus.white_diffuse_noise(_in_a_diffuse_field(head), rng)
            image[:] = InShoebox(shoebox, head, rng.uniform(*settings.distances), diffuse, rng, elevation).render(
                dry, azimuth, yaw
            )
        if measured:
            # Most measured rooms have one direction only, so their reflections go behind any direct sound.
            response = measured.impulses[rng.integers(len(measured.impulses)), :: rng.choice([1, -1])]
            reflections = response * np.clip((np.arange(response.shape[1]) - LEAD - 48) / 32, 0, 1)
            reflections = np.pad(reflections, ((0, 0), (int(rng.integers(60)), 0)))
            gain = 10 ** (rng.uniform(-10, 4) / 20) / np.sqrt((reflections**2).sum() / 2)
            image += Convolver().fixed(dry, (reflections * gain).astype(np.float32))
    return images, "measured" if measured else "free field" if free_field else f"shoebox of T60 {shoebox.t60:.2f} s"


def _background(corpus: Corpus, head: Head, samples: int, noiseless: float, rng: Rng) -> Array:
    """Diffuse noise of any colour, 5 to 55 dB below a source, or in the share `noiseless` digital silence."""
    if rng.random() < noiseless:
        return np.zeros((2, samples), np.float32)
    noise = looped(corpus.white_diffuse_noise(_in_a_diffuse_field(head), rng), int(rng.integers(10**6)), samples)
    if rng.random() < 0.3:
        noise = noise + rng.uniform(0, 1) * np.roll(noise[::-1], RATE, axis=1) * [[1], [0]]
        noise = noise + rng.uniform(0, 1) * np.roll(noise[::-1], 2 * RATE, axis=1) * [[0], [1]]
    noise = lfilter([1], [1, -(1 - 10 ** rng.uniform(-2, 0))], noise)
    if rng.random() < 0.3:
        noise = coloured(noise, rng)
    return unit_rms(noise) * 10 ** (-rng.uniform(5, 55) / 20)


def _own_noise(yaw: Array, known: bool, rng: Rng) -> tuple[Array, Array | None]:
    """Fan and motor noise [2, samples], and the fan's profile if it is `known`."""
    samples = (len(yaw) - 1) * HOP
    fan = body_noise(2 * RATE, rng.uniform(60, 300), rng) * 10 ** (-rng.uniform(6, 28) / 20)
    motor = body_noise(RATE, rng.uniform(200, 900), rng) * 10 ** (-rng.uniform(8, 30) / 20)
    noise = looped(fan, 0, samples) + looped(motor, 0, samples) * motor_gate(np.r_[yaw[0], yaw])
    profile = band_covariance(Stft().process(fan))[:, :2].sum(axis=1).mean(axis=0)
    return noise, profile * np.float32(10 ** rng.normal(0, 0.15)) if known else None
