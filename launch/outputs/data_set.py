"""The files of one rendered recording, and its rows of the manifest."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import soundfile

from casa.conventions import HOP, RATE, Array, decibels, wrap
from casa.launch.outputs import dcase
from casa.launch.outputs.spreadsheets import write_rows
from casa.models.data.annotating import TrueEvent, azimuths_at
from casa.models.data.mixtures import Mixture
from casa.models.evaluation.annotations import FRAMES_A_SECOND, Place, frames_between
from casa.sim.library import sounding_power
from casa.storage.data_sets import IMAGES_SUFFIX, YAW_SUFFIX
from casa.storage.files import readable_name
from casa.storage.streams import file_name

COLUMNS = (
    *("recording", "split", "head", "room", "turning"),
    *("source", "class", "subtype", "azimuth", "elevation", "moving", "level_db", "image", "clip", "licence"),
)
LEVEL_DB = -30.0
"""Of a source of the scene's middle level, as in the simulator. It is lowered where a peak would clip."""
HIGHEST_PEAK = 0.98
_TIME_DECIMALS = 5
"""Enough to tell two samples apart."""


class RenderedRecording:
    """A drawn scene under the `name` that it has in a data set. Its sources are numbered from 1."""

    def __init__(self, name: str, mixture: Mixture, events: list[TrueEvent], with_images: bool) -> None:
        self._name = name
        self._mixture = mixture
        self._events = events
        self._with_images = with_images
        peak = max(np.abs(mixture.ears).max(), np.abs(mixture.images).max())
        self._gain = np.float32(min(10 ** (LEVEL_DB / 20), HIGHEST_PEAK / peak))

    def write(self, folder: Path, numbers: Mapping[str, int]) -> None:
        """Its sound, its DCASE table with these class numbers, its labels, and what it has of yaw and images."""
        mixture = self._mixture
        self._write_sound(folder / f"{self._name}.wav", mixture.ears)
        dcase.write_2024(sorted(set(self._places()), key=_in_order), folder / f"{self._name}.csv", numbers)
        labels = (
            [round(onset, _TIME_DECIMALS), round(offset, _TIME_DECIMALS), mixture.sounds[source].label]
            for onset, offset, source in self._events
        )
        write_rows(folder / f"{self._name}.txt", labels, separator="\t")
        if mixture.yaw.any():
            readings = [[hop * HOP / RATE, round(yaw, 3)] for hop, yaw in enumerate(mixture.yaw.tolist())]
            write_rows(folder / f"{self._name}{YAW_SUFFIX}", [["time (s)", "yaw (deg)"], *readings])
        for source, image in enumerate(mixture.images if self._with_images else ()):
            self._write_sound(folder / self._image_name(source), image)

    def manifest_rows(self, split: str, sounds: Path) -> Iterator[list[object]]:
        """One for each source, in the order of `COLUMNS`. Clips are named by their place in the folder `sounds`."""
        mixture = self._mixture
        head = readable_name(Path(mixture.head.name).name) if mixture.head else ""
        scene = [f"{self._name}.wav", split, head, mixture.room, int(mixture.yaw.any())]
        for source, sound in enumerate(mixture.sounds):
            entry = sound.entry
            path = mixture.azimuths[source]
            place = [round(wrap(float(path[0])), 1), round(self._elevation(source), 1), int(np.ptp(path) > 0)]
            level_db = round(float(decibels(sounding_power(mixture.images[source] * self._gain))), 1)
            image = self._image_name(source) if self._with_images else None
            within = entry.path.relative_to(sounds) if entry.path.is_relative_to(sounds) else entry.path
            clip = readable_name(within.as_posix()) if entry.path.name else "synthesised"
            yield [*scene, source + 1, sound.label, entry.subtype, *place, level_db, image, clip, entry.licence]

    def _places(self) -> Iterator[Place]:
        """Each source's direction at the middle of each frame that its events touch."""
        for onset, offset, source in self._events:
            frames = frames_between(onset, offset)
            azimuths = azimuths_at(self._mixture, source, (np.array(frames) + 0.5) / FRAMES_A_SECOND)
            label = self._mixture.sounds[source].label
            for frame, azimuth in zip(frames, azimuths.tolist(), strict=True):
                yield Place(frame, label, source + 1, azimuth, self._elevation(source))

    def _elevation(self, source: int) -> float:
        return 0.0 if self._mixture.elevations is None else float(self._mixture.elevations[source])

    def _image_name(self, source: int) -> str:
        """Like a session's stream, so that nothing takes it for a recording."""
        return f"{self._name}{IMAGES_SUFFIX}/{source + 1:03}_{file_name(self._mixture.sounds[source].label)}_0.0s.wav"

    def _write_sound(self, path: Path, ears: Array) -> None:
        """As integers, because libsndfile writes the time of day into a file of floats."""
        path.parent.mkdir(exist_ok=True)
        pcm = np.rint(ears.T * (self._gain * 2**15)).astype(np.int16)
        with path.open("xb") as file:
            soundfile.write(file, pcm, RATE, format="WAV")


def _in_order(place: Place) -> tuple[int, int]:
    return place.frame, place.source
