"""Random binaural scenes with their truth, rendered by the simulator's own rooms."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from casa.config import Settings
from casa.conventions import BLOCK, FRAMES, Array, decibels, level_equivalent, wrap
from casa.errors import CasaError
from casa.heads import Head, default_head
from casa.models.data.acoustics import draw_diffuse_field, draw_reflections, draw_shoebox
from casa.models.data.augmentation import DrySound
from casa.models.data.corpus import Corpus
from casa.models.data.disturbances import draw_background, draw_microphone_gains, draw_own_noise
from casa.models.data.paths import draw_paths, draw_yaw, hop_times
from casa.models.data.schedules import draw_scheduled, draw_tone
from casa.sim.filters import Convolver
from casa.sim.library import UNKNOWN, sounding_power
from casa.sim.rooms import FreeField, InShoebox, Shoebox
from casa.sim.scene import RoomSpec
from casa.spatial.sofa import Responses

Rng = np.random.Generator
AS_MEASURED = 0.6
"""The share of heads that are not resized."""
ASSUMES_THE_DEFAULT = 0.68
KNOWS_ITS_HEAD = 0.26
"""Shares of the listeners. The rest believe in some other head."""
KNOWN_FANS = 0.5
"""Of a turning robot, which can learn its fan by itself. A still one always has a profile."""
TONE_COUNTS = [1, 1, 1, 2]
ELEVATIONS = (-30.0, 20.0, 70.0)
"""Degrees: the lowest, the commonest and the highest."""
SILENT_DB = -100.0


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
    fastest_turn: float = Field(60.0, gt=10)
    """Degrees a second, of the head."""
    fastest_source: float = Field(40.0, gt=0)
    """Degrees a second."""
    raised: float = 0.0
    """The share of scenes whose sources are above or below the ears."""
    tones: float = 0.0
    """The share of scenes in which one or two sources are smoke alarms, sirens or steady tones."""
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
    times = hop_times(settings.blocks * FRAMES)
    head, assumed_head = _draw_heads(corpus, settings, rng)
    turning = rng.random() < settings.turning and not settings.scene
    yaw = draw_yaw(times, settings.fastest_turn, rng) if turning else np.zeros_like(times)
    sounds = _draw_sounds(corpus, settings, rng)
    azimuths = _draw_azimuths(len(sounds), times, settings, rng)
    elevations = rng.triangular(*ELEVATIONS, len(sounds)) if _happens(settings.raised, rng) else None

    room = _draw_room(corpus, head, settings, rng)
    images = np.zeros((len(sounds), 2, settings.blocks * BLOCK), np.float32)
    for index, sound in enumerate(sounds):
        elevation = 0.0 if elevations is None else elevations[index]
        images[index] = _render(corpus, head, room, sound.samples, azimuths[index], elevation, yaw, settings, rng)
    _set_levels(images, settings, rng)

    noise, profile = _draw_noise(corpus, head, yaw, turning, settings, rng)
    gains = draw_microphone_gains(rng)
    images *= gains
    ears = images.sum(axis=0) + noise * gains
    activity = _activity_db(sounds, settings.blocks)
    return Mixture(ears, images, sounds, azimuths, yaw, activity, assumed_head, profile, elevations, head, _name(room))


def _happens(share: float, rng: Rng) -> bool:
    """A kind of scene that is off draws nothing, so that it does not change a recipe's other scenes."""
    return share > 0 and rng.random() < share


def _one_of[Choice](choices: list[Choice], rng: Rng) -> Choice:
    return choices[rng.integers(len(choices))]


def _draw_heads(corpus: Corpus, settings: MixtureSettings, rng: Rng) -> tuple[Head, Head]:
    """The head that hears, and the one that the listener believes in."""
    if settings.one_head:
        return default_head(), default_head()
    if rng.random() < settings.bare_pairs:
        pair = _one_of(corpus.pairs, rng)
        return pair, pair
    head = _one_of(corpus.heads if rng.random() < AS_MEASURED else corpus.resized_heads, rng)
    lot = rng.random()
    if lot < ASSUMES_THE_DEFAULT:
        return head, default_head()
    if lot < ASSUMES_THE_DEFAULT + KNOWS_ITS_HEAD:
        return head, head
    return head, _one_of(corpus.heads, rng)


def _draw_sounds(corpus: Corpus, settings: MixtureSettings, rng: Rng) -> list[DrySound]:
    samples = settings.blocks * BLOCK
    labels = _labels_of_a_scene(corpus, settings, rng)
    sounds = [draw_scheduled(corpus, label, samples, settings.augment, rng) for label in labels]
    if _happens(settings.tones, rng):
        for index in range(min(len(sounds), int(rng.choice(TONE_COUNTS)))):
            sounds[index] = draw_tone(samples, rng)
    return sounds


def _labels_of_a_scene(corpus: Corpus, settings: MixtureSettings, rng: Rng) -> list[str]:
    if settings.scene:  # a distractor with a class would be a target at another place and level
        distractors = [UNKNOWN] * (len(settings.scene.azimuths) - 1)
        if distractors and UNKNOWN not in corpus.by_label:
            raise CasaError(f"a fixed scene's distractors are sounds of the class '{UNKNOWN}', and there are none")
        return [str(rng.choice(corpus.classes([]))), *distractors]
    count = rng.choice(len(settings.counts), p=np.divide(settings.counts, sum(settings.counts)))
    return draw_labels(corpus, settings, count, rng)


def draw_labels(corpus: Corpus, settings: MixtureSettings, count: int, rng: Rng) -> list[str]:
    """So many classes, by the settings' weights."""
    labels = sorted(corpus.by_label)
    if rng.random() < settings.talkers_only:
        labels = [label for label in labels if label.endswith("speech")] or labels
    weights = np.array([settings.class_weights.get(label, 1.0) for label in labels])
    return [str(label) for label in rng.choice(labels, count, p=weights / weights.sum())]


def _draw_azimuths(count: int, times: Array, settings: MixtureSettings, rng: Rng) -> Array:
    if settings.scene:
        return np.array(settings.scene.azimuths)[:, None].repeat(len(times), axis=1)
    return draw_paths(count, times, settings.moving, settings.wandering, settings.fastest_source, rng)


def _draw_room(corpus: Corpus, head: Head, settings: MixtureSettings, rng: Rng) -> Shoebox | Responses | None:
    """A shoebox, a measured room, or None for the free field."""
    lot = rng.random()
    shoebox = draw_shoebox(settings.directivities_db, rng)
    if settings.scene:
        spec = RoomSpec(t60=settings.scene.t60)
        return Shoebox(np.array(spec.size), np.array(spec.position), spec.t60) if spec.t60 else None
    # The rooms were measured with a head, so their reflections do not fit a bare pair.
    if lot > 1 - settings.measured_rooms and head.casts_a_shadow and corpus.rooms:
        return _one_of(corpus.rooms, rng)
    return None if lot < settings.free_field else shoebox


def _name(room: Shoebox | Responses | None) -> str:
    if isinstance(room, Shoebox):
        return f"shoebox of T60 {room.t60:.2f} s"
    return "measured" if room else "free field"


def _render(
    corpus: Corpus,
    head: Head,
    room: Shoebox | Responses | None,
    dry: Array,
    azimuth: Array,
    elevation: float,
    yaw: Array,
    settings: MixtureSettings,
    rng: Rng,
) -> Array:
    """One source's image [2, samples]."""
    if isinstance(room, Shoebox):
        field = draw_diffuse_field(corpus, head, rng)
        distance = rng.uniform(*settings.distances)
        return InShoebox(room, head, distance, field, rng, elevation).render(dry, azimuth, yaw)
    direct = FreeField(head, elevation).render(dry, azimuth, yaw)
    return direct + Convolver().fixed(dry, draw_reflections(room, rng)) if room else direct


def _set_levels(images: Array, settings: MixtureSettings, rng: Rng) -> None:
    """Scale each image in place, to a power of about 1 while it sounds."""
    spread = rng.choice(settings.level_spreads_db)
    if settings.scene:
        levels_db = [0.0] + [-settings.scene.snr_db] * (len(images) - 1)
    else:
        levels_db = rng.uniform(-spread, spread, len(images)).tolist()
    for image, level_db in zip(images, levels_db, strict=True):
        image *= 10 ** (level_db / 20) / np.sqrt(sounding_power(image))


def _draw_noise(
    corpus: Corpus, head: Head, yaw: Array, turning: bool, settings: MixtureSettings, rng: Rng
) -> tuple[Array, Array | None]:
    """The background and the robot's own noise [2, samples], and the fan's profile if the listener knows it."""
    samples = settings.blocks * BLOCK
    if rng.random() < settings.noiseless:
        noise = np.zeros((2, samples), np.float32)
    else:
        noise = draw_background(draw_diffuse_field(corpus, head, rng), samples, rng)
    if rng.random() >= settings.own_noise:
        return noise, None
    own_noise, profile = draw_own_noise(yaw, known=not turning or rng.random() < KNOWN_FANS, rng=rng)
    return noise + own_noise, profile


def _activity_db(sounds: list[DrySound], blocks: int) -> Array:
    """[sources, blocks]: each dry sound's level, relative to its loudest block."""
    powers = np.array([(sound.samples.reshape(-1, BLOCK) ** 2).mean(axis=1) for sound in sounds])
    levels = decibels(powers.reshape(len(sounds), blocks))
    return np.where(levels > SILENT_DB, levels - levels.max(axis=1, keepdims=True), SILENT_DB)
