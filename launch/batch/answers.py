"""What a preset makes of each recording, as jobs whose results can be scored under any class map."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.batch.annotated import Item
from casa.launch.batch.finished import fingerprint
from casa.launch.batch.jobs import Job, Outcome
from casa.launch.batch.replays import settings_fingerprint
from casa.models.evaluation.annotations import Annotation, Place, Span, frames_between
from casa.models.evaluation.class_maps import ClassMap
from casa.records import Event, Notice, Record, Scene


@dataclass(frozen=True)
class Answer:
    """The named sounds of one recording, each with its label and its tag."""

    seconds: float
    events: list[tuple[float, float, str | None, str | None]]
    """Onset, offset, label and tag."""
    sources: list[tuple[float, float, str | None, str | None, int, float]]
    """The same for each active source in each block, and then its id and azimuth."""
    notices: list[str]

    @classmethod
    def of(cls, outcome: Outcome) -> Answer:
        """From a job that has succeeded."""
        return cls(**json.loads(outcome.result))

    @property
    def labels(self) -> set[str]:
        labels = {label for _, _, label, _ in self.events} | {label for _, _, label, _, _, _ in self.sources}
        return set(filter(None, labels))

    def annotation(self, classes: ClassMap) -> Annotation:
        """Those of the map's classes, cut off where the recording ends."""
        spans = [
            Span(onset, min(offset, self.seconds), name)
            for onset, offset, label, tag in self.events
            if (name := classes.class_of(label, tag)) and onset < self.seconds
        ]
        places = [
            Place(frame, name, source, azimuth)
            for start, end, label, tag, source, azimuth in self.sources
            if (name := classes.class_of(label, tag))
            for frame in frames_between(start, min(end, self.seconds))
        ]
        return Annotation(spans, places)


def answer_jobs(items: Sequence[Item], options: Options, on_cluster: bool) -> Iterator[Job]:
    """One for each item. A yaw table beside a recording is used."""
    settings = settings_fingerprint(options)
    for item in items:
        assert item.recording
        own = replace(options, yaw=item.yaw)
        work = partial(_answer, item.recording, own)
        if on_cluster:
            work = partial(_answer, item.recording.absolute(), own.with_absolute_paths())
        yield Job(str(item.recording), fingerprint(settings, item.recording, item.yaw), work)


def _answer(path: Path, options: Options) -> Outcome:
    recording = Recording(path, options)
    answer = Answer(recording.seconds, [], [], [])
    with recording.session([]) as session:
        for arrival in recording.arrivals():
            _note(answer, session.step(arrival).records)
        _note(answer, session.finish().records)
    return Outcome(json.dumps(vars(answer)).encode())


def _note(answer: Answer, records: Sequence[Record]) -> None:
    for record in records:
        match record:
            case Scene(start=start, end=end):
                named = [each for each in record.sources if each.active and (each.label or each.tag)]
                answer.sources.extend((start, end, each.label, each.tag, each.id, each.azimuth) for each in named)
            case Event() if record.label or record.tag:
                answer.events.append((record.onset, record.offset, record.label, record.tag))
            case Notice() if record.message not in answer.notices:
                answer.notices.append(record.message)
