"""The families of scenes that studies use. In every trial, the first source is the target."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from casa.conventions import BLOCK_SECONDS, fold
from casa.errors import CasaError
from casa.models.data.ambiences import EVENT_SNRS, ONSETS_WITHIN, ambiences
from casa.models.data.corpus import Corpus
from casa.models.data.kinds import tag_of
from casa.models.evaluation.events import TimedEvent
from casa.models.evaluation.study import Study
from casa.sim.library import UNKNOWN
from casa.sim.scene import NoiseSpec, RobotSpec, RoomSpec, SceneSpec, SourceSpec
from casa.spatial.sofa import read_sofa

LIVE_LAYOUTS = {
    "spread": (10, 110, -160, -45),
    "left half": (-5, 55, 115, 175),
    "rear left": (180, 150, 120, 90),
    "room": (30, -60, 130, -165),
}
GRID_SNRS = (-20, -10, 0, 10, 20)
GRID_SPACINGS = (0, 10, 20, 45, 60, 90, 120, 180)
FAINT_NOISE = NoiseSpec(level_db=-70)
ROOM = RoomSpec(t60=0.5)
LONG_SECONDS = 60
SHORT_SECONDS = 6
"""The lengths of the trials that have no `seconds` of their own."""
CROSSING_SECONDS = 15
"""Two talkers change sides in this time."""
CIRCLING_SPEED = 30
"""Degrees a second."""
OWN_NOISE = RobotSpec(fan_db=-45, motor_db=-45)
LEAST_ROOM_DIRECTIONS = 7
LEAST_APART = 15
"""Degrees of lateral angle between two sources in a measured room."""
HOME_T60 = (0.3, 0.7)
HOME_LEVEL_DB = (-36, -24)
NO_TAG = "none"
LEAD_IN_SECONDS = 1.0
AFTERMATH_SECONDS = 1.5
"""The quiet before and after a clip that is played alone."""
SIDES = {"in front": (20, 80), "behind": (100, 170)}
"""Degrees to the left or the right."""
MOTORS_DB = {"": -45, ", loud servo": -32}
"""At 40°/s. At 180°/s they are 6.5 dB louder: 8.5 dB below the talker, and 4.5 dB above."""
QUICK_NECK = RobotSpec(speed=180, limit=180)
TALKING_SECONDS = 3.5
UNKNOWN_WEIGHT = 4
"""Among the distractors, unknown sounds count as so many classes."""


@dataclass(frozen=True)
class Trial:
    """One scene with its sounds chosen."""

    spec: SceneSpec
    tags: dict[str, str]
    """`scene` names the configuration; trials that share it differ only in their sounds."""
    events: tuple[TimedEvent, ...] = ()
    """Those of `rare_events`."""


class SceneMaker:
    """Targets take the classes in turn, and scenes the split's heads."""

    def __init__(self, corpus: Corpus, classes: list[str], study: Study) -> None:
        self._corpus = corpus
        self._study = study
        self._rng = np.random.default_rng(study.seed)
        self._classes = [name for name in classes if name in corpus.by_label]
        if not self._classes:
            raise CasaError(f"the sounds of this split hold none of the classes {', '.join(classes)}")
        self._targets = itertools.cycle(self._classes)
        self._heads = itertools.cycle(corpus.full_circle_files or [None])

    def trials(self, repeats: int) -> list[Trial]:
        """Each scene of the study's family so many times, or the study's `sample` of those."""
        trials = [trial for _ in range(repeats) for trial in getattr(self, self._study.scenes)()]
        return [trials[index] for index in sorted(self._rng.permutation(len(trials))[: self._study.sample])]

    def live(self) -> Iterator[Trial]:
        """The thesis's 12 scenes: equally loud sounds of 10 s or more, with pauses of 2 to 10 s."""
        for (name, azimuths), count in itertools.product(LIVE_LAYOUTS.items(), (2, 3, 4)):
            sources = [
                self._source(
                    label, azimuth=azimuth, schedule=self._schedule(LONG_SECONDS, sounding=(10, 20), pausing=(2, 10))
                )
                for label, azimuth in zip(self._labels(count), azimuths, strict=False)
            ]
            room = ROOM if name == "room" else RoomSpec()
            yield self._trial(LONG_SECONDS, sources, {"scene": f"{name}, {count}", "sources": count}, room=room)

    def grid(self) -> Iterator[Trial]:
        """The thesis's static grid, in free field."""
        layouts = [("single", 0, [azimuth]) for azimuth in (0.0, 22.5, 45, 67.5, 90, 112.5, 135, 157.5, 180)]
        for count, spacing in itertools.product((2, 3, 4), GRID_SPACINGS):
            steps = np.arange(count) * spacing
            span = (count - 1) * spacing
            # Each mode's azimuths, and the widest span that it allows.
            modes = {
                "bisecting": (spacing / 2 - steps, 270),
                "target ahead": (np.array([0, 1, -1, 2][:count]) * spacing, 270),
                "front-left": (45 - span / 2 + steps, 90),
                "ear-centred": (90 - span / 2 + steps, 180),
            }
            layouts += [(mode, spacing, list(places)) for mode, (places, widest) in modes.items() if span <= widest]
        for mode, spacing, azimuths in layouts:
            for snr in GRID_SNRS if len(azimuths) > 1 else (0,):
                sources = [
                    self._source(label, azimuth=azimuth, snr_db=-snr if index else None)
                    for index, (label, azimuth) in enumerate(zip(self._labels(len(azimuths)), azimuths, strict=True))
                ]
                tags = {"mode": mode, "snr": snr, "sources": len(sources), "spacing": spacing}
                yield self._trial(
                    SHORT_SECONDS, sources, tags | {"scene": f"{mode} {azimuths} {snr}"}, noise=NoiseSpec()
                )

    def tracking(self) -> Iterator[Trial]:
        """Talkers in a room: pauses of up to 5 s, two that cross, and one that circles at 30°/s."""
        first = self._rng.uniform(-180, 180)
        turn = self._rng.choice([-1, 1])
        pausing = [
            self._talker(azimuth=first + offset, schedule=self._schedule(LONG_SECONDS, sounding=(3, 8), pausing=(2, 5)))
            for offset in (0, 70, 200)
        ]
        yield self._trial(LONG_SECONDS, pausing, {"scene": "pauses"}, room=ROOM)
        middle = self._rng.uniform(-20, 20)
        reach = self._rng.uniform(50, 70)
        times = range(0, LONG_SECONDS + 1, CROSSING_SECONDS)
        walks = [[(time, middle + side * reach * (-1) ** leg) for leg, time in enumerate(times)] for side in (-1, 1)]
        yield self._trial(LONG_SECONDS, [self._talker(path=walk) for walk in walks], {"scene": "crossings"}, room=ROOM)
        seconds = LONG_SECONDS // 2
        circling = self._talker(path=[(0, first), (seconds, first + turn * CIRCLING_SPEED * seconds)])
        yield self._trial(seconds, [circling], {"scene": f"{CIRCLING_SPEED}°/s"}, room=ROOM)

    def own_noise(self) -> Iterator[Trial]:
        """A talker with pauses, and fan and motor each 15 dB below."""
        for name, room in (("free field", RoomSpec()), ("room", ROOM)):
            azimuth = self._rng.uniform(-180, 180)
            schedule = self._schedule(LONG_SECONDS, sounding=(4, 10), pausing=(2, 8))
            talker = self._talker(azimuth=azimuth, schedule=schedule)
            yield self._trial(LONG_SECONDS, [talker], {"scene": name}, room=room, robot=OWN_NOISE)

    def rooms(self) -> Iterator[Trial]:
        """Two or three equally loud sounds in each measured room that has enough directions."""
        for path in self._corpus.files("room"):
            azimuths = read_sofa(path).azimuths
            if len(azimuths) < LEAST_ROOM_DIRECTIONS:
                continue
            for count in (2, 3):
                chosen = self._rng.choice(azimuths, count)
                while np.diff(np.sort(fold(chosen))).min() < LEAST_APART:
                    chosen = self._rng.choice(azimuths, count)
                sources = [
                    self._source(label, azimuth=at) for label, at in zip(self._labels(count), chosen, strict=True)
                ]
                tags = {"scene": path.stem, "sources": count}
                yield self._trial(SHORT_SECONDS, sources, tags, room=RoomSpec(file=path), head=None)

    def static(self) -> Iterator[Trial]:
        """Each of the study's layouts with one class as its target, which pauses. The distractors never do."""
        seconds = self._study.seconds
        target = next(self._targets)
        for name, layout in self._study.layouts.items():
            first, *others = zip(self._labels(len(layout.azimuths), target), layout.azimuths, strict=True)
            schedule = self._schedule(seconds, sounding=(3, 8), pausing=(2, 6))
            sources = [self._source(target, azimuth=first[1], schedule=schedule)]
            sources += [self._source(label, azimuth=azimuth, snr_db=-layout.snr_db) for label, azimuth in others]
            tags = {"scene": name, "snr": f"{layout.snr_db:g}", "sources": len(sources)}
            yield self._trial(seconds, sources, tags, room=RoomSpec(t60=layout.t60))

    def rare_events(self) -> Iterator[Trial]:
        """As in DCASE 2017 task 2: an ambience, which half of the time has one event 6 dB below to 6 dB above it."""
        backgrounds = ambiences(self._corpus, tuple(self._classes))
        if not backgrounds:
            raise CasaError(f"the backgrounds of rare events are sounds of the class '{UNKNOWN}', and there are none")
        seconds = self._study.seconds
        for label, snr, happens in itertools.product(self._classes, EVENT_SNRS, (True, False)):
            background = SourceSpec(sound=str(backgrounds[self._rng.integers(len(backgrounds))].path), azimuth=0)
            event = self._source(label, azimuth=0, snr_db=snr)
            onset = seconds * self._rng.uniform(*ONSETS_WITHIN)
            tags = {"scene": f"{label} {snr}", "class": label, "snr": snr}
            trial = self._trial(seconds, [background, event] if happens else [background], tags, head=None)
            yield replace(trial, events=((label, onset),)) if happens else trial

    def alone(self) -> Iterator[Trial]:
        """Every clip once, in a room of its own, from any direction and any moment of a block."""
        seconds = self._study.seconds
        for entry in self._corpus.entries:
            onset = LEAD_IN_SECONDS + self._rng.uniform(0, BLOCK_SECONDS)
            source = SourceSpec(
                sound=str(entry.path),
                label=entry.label,
                azimuth=self._rng.uniform(-180, 180),
                level_db=self._rng.uniform(*HOME_LEVEL_DB),
                schedule=[(onset, onset + seconds)],
                pause=seconds,  # so that a short clip does not come again
            )
            tags = {"scene": entry.label, "class": entry.label, "tag": tag_of(entry) or NO_TAG}
            room = RoomSpec(t60=self._rng.uniform(*HOME_T60))
            yield self._trial(onset + seconds + AFTERMATH_SECONDS, [source], tags, room=room)

    def orienting(self) -> Iterator[Trial]:
        """A talker starts in a quiet room, at any moment of a block. The neck can turn all round."""
        for (side, angles), (motor, motor_db) in itertools.product(SIDES.items(), MOTORS_DB.items()):
            onset = LEAD_IN_SECONDS + self._rng.uniform(0, BLOCK_SECONDS)
            azimuth = self._rng.choice([-1, 1]) * self._rng.uniform(*angles)
            talker = self._talker(azimuth=azimuth, schedule=[(onset, onset + TALKING_SECONDS)], pause=0)
            room = RoomSpec(t60=self._rng.uniform(*HOME_T60))
            robot = QUICK_NECK.model_copy(update={"motor_db": motor_db})
            tags = {"scene": f"{azimuth:.3f}°", "case": side + motor}  # each trial is a scene, for the median
            yield self._trial(SHORT_SECONDS, [talker], tags, room=room, robot=robot)

    def _trial(self, duration: float, sources: list[SourceSpec], tags: dict[str, Any], **more: Any) -> Trial:
        head: Path | None = next(self._heads)
        fields = {"head": head, "noise": FAINT_NOISE, "seed": int(self._rng.integers(2**31))} | more
        spec = SceneSpec.model_validate({"duration": duration, "sources": sources} | fields)
        return Trial(spec, {name: str(value) for name, value in tags.items()})

    def _labels(self, count: int, target: str | None = None) -> list[str]:
        """A target, and distractors of other classes; about a quarter of these are unknown sounds."""
        target = target or next(self._targets)
        rivals = self._classes if len(self._classes) > 1 else sorted(set(self._corpus.by_label) - {UNKNOWN})
        others = [name for name in rivals if name != target]
        if UNKNOWN in self._corpus.by_label:
            others += [UNKNOWN] * UNKNOWN_WEIGHT
        if not others and count > 1:
            raise CasaError(f"scenes of {count} sources need a second class, or sounds of the class '{UNKNOWN}'")
        return [target, *map(str, np.resize(self._rng.permutation(others), count - 1))]

    def _source(self, label: str, **where: Any) -> SourceSpec:
        entries = self._corpus.by_label[label]
        return SourceSpec(sound=str(entries[self._rng.integers(len(entries))].path), label=label, **where)

    def _talker(self, **where: Any) -> SourceSpec:
        labels = [name for name in self._classes if name.endswith("speech")] or self._classes
        return self._source(labels[self._rng.integers(len(labels))], **where)

    def _schedule(
        self, duration: float, sounding: tuple[float, float], pausing: tuple[float, float]
    ) -> list[tuple[float, float]]:
        """[start, end] spans in seconds. Their lengths and the pauses between them are drawn from these ranges."""
        spans = []
        start = self._rng.uniform(0, 2)
        while start < duration:
            spans.append((start, start + self._rng.uniform(*sounding)))
            start = spans[-1][1] + self._rng.uniform(*pausing)
        return spans
