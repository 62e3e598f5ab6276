"""`casa extract`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from casa.conventions import BLOCK, HOP, Array, decibels
from casa.engine.session import Arrival, Sink, Step
from casa.errors import CasaError
from casa.hypotheses import Block, Extracted, Masks
from casa.knowledge_sources.identification.names import lineage
from casa.knowledge_sources.segregation.hindsight import Passage
from casa.launch.assembly.extraction import extracting, looks_ahead
from casa.launch.assembly.keywords import read_names
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.assembly.running import Outputs, Runner
from casa.messages import tell
from casa.records import Event, Notice, Scene
from casa.storage.files import readable_name
from casa.storage.outputs import require_absent, require_unused, whole_file
from casa.storage.streams import WavWriter, file_name

NEAR_SILENCE_DB = -20.0
"""An extraction this far below the input is taken to have found nothing."""
NO_ENERGY = 1e-12


def extract_sound(
    path: Path, out: Path, label: str | None, azimuth: float | None, everything: bool, remove: bool, options: Options
) -> None:
    """Write the sum of the comma-separated names in `label`, the source at `azimuth`, or a file for each class.

    With `remove`, each output holds all but its sound.
    """
    names = _widest(read_names(label or ""))
    if [bool(names), azimuth is not None, everything].count(True) != 1:
        raise CasaError("give one of --label, --azimuth and --all")
    if everything:
        require_unused(out)
        _extract_each_class(Recording(path, options), out, remove)
        return
    require_absent(out)
    if out.suffix.lower() != ".wav":
        raise CasaError(f"{out}: the output is a WAV file, so its name must end in .wav")
    writer = _extract(Recording(path, options), names, azimuth, [out], remove)
    absent = [name for name in names if name not in writer.heard]
    if azimuth is not None and writer.share_db < NEAR_SILENCE_DB:
        absent = [f"source at {azimuth:g}°"]
    if absent:
        consequence = "" if len(absent) < len(names) else f"; {_what_is_left(writer.share_db, remove)}"
        tell(f"{path}: found no {' and no '.join(absent)}{consequence}")


def _what_is_left(share_db: float, remove: bool) -> str:
    if share_db > NEAR_SILENCE_DB:
        return f"the sound that comes nearest to it was {'removed' if remove else 'written'}"
    return "next to nothing was removed" if remove else f"the output is {-share_db:.0f} dB below the input"


def _widest(names: Sequence[str]) -> list[str]:
    """Without the names that another includes, as `speech` does `male_speech`: their sound would be added twice."""
    return [name for name in names if set(lineage(name)[1:]).isdisjoint(names)]


def _extract_each_class(recording: Recording, folder: Path, remove: bool) -> None:
    labels = _Labels()
    _listen(recording, recording.arrivals(), labels)
    names = sorted(labels.found)
    if names:
        paths = [folder / f"{file_name(name)}.wav" for name in names]
        _extract(recording, names, None, paths, remove, expected=False)
    else:
        tell(f"{recording.setup.input}: no class was found, so nothing was written")


def _extract(
    recording: Recording,
    names: list[str],
    azimuth: float | None,
    paths: list[Path],
    remove: bool,
    expected: bool = True,
) -> _Writer:
    """Write one file for each name, or their sum if there is one path."""
    recording.preset = extracting(recording.preset, labels=names, azimuth=azimuth)
    if looks_ahead(recording.preset):
        recording.preset = extracting(recording.preset, together=len(paths) == 1, expected=expected)
        arrivals, kind = recording.arrivals(), _Writer
    else:
        arrivals, kind = _with_run_out(recording), _LiveWriter
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as outputs:
        partials = [outputs.enter_context(whole_file(path)) for path in paths]
        files = [outputs.enter_context(closing(WavWriter(path, blocks=recording.blocks))) for path in partials]
        writer = kind(files, remove)
        _listen(recording, arrivals, writer)
        if writer.refused and writer.extracted_energy < NO_ENERGY:
            raise CasaError(f"{recording.setup.input}: nothing can be extracted without directions")
    for path in paths:
        print(f"wrote {readable_name(path)}")
    return writer


def _listen(recording: Recording, arrivals: Iterable[Arrival], sink: Sink) -> None:
    runner = Runner(Outputs(quiet=True))
    runner.run(recording.setup.input, arrivals, lambda sinks: recording.session([sink, *sinks]), recording.blocks)
    if runner.stop.is_set():
        raise KeyboardInterrupt


def _with_run_out(recording: Recording) -> Iterator[Arrival]:
    """One more block, of no length, brings out the last hop. It mirrors the one before, so as not to click."""
    block: Block | None = None
    for arrival in recording.arrivals():
        block = arrival.block or block
        yield arrival
    if block and block.length > BLOCK - HOP:
        yield Arrival(replace(block, index=block.index + 1, samples=block.samples[:, ::-1].copy(), length=0))


class _Writer(Sink):
    """Writes the extracted sounds, or all but them, so that sample n of the output is sample n of the input."""

    asks_for: tuple[type, ...] = (Passage,)

    def __init__(self, files: list[WavWriter], remove: bool) -> None:
        self._files = files
        self._remove = remove
        self._input_energy = 0.0
        self.extracted_energy = 0.0
        self.heard: set[str] = set()
        """The classes and tags so far, and the wider names that they answer to."""
        self.refused = False
        """Whether a notice has left the extractor without masks."""

    @property
    def share_db(self) -> float:
        """The energy of what was extracted, relative to the input's."""
        return decibels(self.extracted_energy) - decibels(self._input_energy + NO_ENERGY)

    def write(self, step: Step) -> None:
        for passage in self._passages(step):
            self._store(passage)
        self.heard.update(name for each in step.records if isinstance(each, Event) for name in lineage(each.tag))
        if step.page:
            scene = step.page[Scene]
            for name in [*scene.detected, *(name for source in scene.sources for name in (source.label, source.tag))]:
                self.heard.update(lineage(name))
            if not step.page.get(Masks) and any(isinstance(record, Notice) for record in step.records):
                self.refused = True

    def _passages(self, step: Step) -> list[Passage]:
        """The last ones come without a page, when the input has ended."""
        given: Sequence[object] = step.page.posted if step.page else step.records
        return [each for each in given if isinstance(each, Passage)]

    def _store(self, passage: Passage) -> None:
        ears, sounds = passage.ears, passage.sounds
        for file, sound in zip(self._files, ears - sounds if self._remove else sounds, strict=True):
            file.write_at(passage.start, sound)
        self._input_energy += float(ears.var(axis=1).sum()) * ears.shape[1]
        self.extracted_energy += float(np.sum(sounds**2))


class _LiveWriter(_Writer):
    """The same for the live extractor, which gives each block at once and a hop late."""

    asks_for = (Extracted,)

    def __init__(self, files: list[WavWriter], remove: bool) -> None:
        super().__init__(files, remove)
        self._last_hop: Array = np.zeros((2, HOP), np.float32)
        self._input_length = 0

    def _passages(self, step: Step) -> list[Passage]:
        if not step.page:
            return []
        block = step.page.block
        extracted = step.page.get(Extracted)
        sounds = extracted.samples if extracted else np.zeros((len(self._files), 2, BLOCK), np.float32)
        if len(self._files) == 1:
            sounds = sounds.sum(axis=0, keepdims=True)

        # The input that the sound is taken from must lag too.
        delayed = np.concatenate([self._last_hop, block.samples[:, :-HOP]], axis=1)
        self._last_hop = block.samples[:, -HOP:]
        if block.length:
            self._input_length = block.index * BLOCK + block.length
        start = block.index * BLOCK - HOP
        real = slice(self._input_length - start)
        return [Passage(start, delayed[:, real], extracted.targets if extracted else (), sounds[..., real])]


class _Labels(Sink):
    """Collects the labels of the events that have a source."""

    def __init__(self) -> None:
        self.found: set[str] = set()

    def write(self, step: Step) -> None:
        self.found.update(each.label for each in step.records if isinstance(each, Event) and each.label and each.source)
