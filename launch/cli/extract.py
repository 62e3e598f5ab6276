"""`casa extract`."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from casa.conventions import BLOCK, HOP, Array, class_name, decibels
from casa.engine.session import Arrival, Sink, Step
from casa.errors import CasaError
from casa.hypotheses import Block, Extracted
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.assembly.running import Outputs, Runner
from casa.messages import tell
from casa.records import Event, Notice, Scene
from casa.storage.outputs import require_absent, require_unused
from casa.storage.streams import WavWriter, file_name

NEAR_SILENCE_DB = -20.0


class _Writer(Sink):
    """Writes each target, or all but it, so that sample n of the output is sample n of the input."""

    asks_for = (Extracted,)

    def __init__(self, paths: list[Path], remove: bool, blocks: int) -> None:
        self._paths, self._remove, self._blocks = paths, remove, blocks
        self._files: list[WavWriter] = []
        self._last_hop: Array = np.zeros((2, HOP), np.float32)
        self._length = 0
        self.input_energy = self.extracted_energy = 0.0
        self.detected: set[str] = set()
        self.refusal: str | None = None

    def write(self, step: Step) -> None:
        if not step.page:
            return
        block, extracted = step.page.block, step.page.get(Extracted)
        self._files = self._files or [WavWriter(path, blocks=self._blocks) for path in self._paths]
        delayed = np.concatenate([self._last_hop, block.samples[:, :-HOP]], axis=1)
        sounds = extracted.samples if extracted else np.zeros((len(self._files), 2, BLOCK), np.float32)
        self._last_hop = block.samples[:, -HOP:]
        self._length = block.index * BLOCK + block.length if block.length else self._length
        for file, sound in zip(self._files, sounds, strict=True):
            wanted = self._length + HOP - block.index * BLOCK
            file.write(block.index, (delayed - sound if self._remove else sound)[:, :wanted])
        self.input_energy += float(delayed.var(axis=1).mean())
        self.extracted_energy += float(np.mean(sounds**2))
        self.detected.update(step.page[Scene].detected)
        if not extracted:
            self.refusal = next((each.message for each in step.records if isinstance(each, Notice)), self.refusal)

    def close(self) -> None:
        with ExitStack() as files:
            for file in self._files:
                files.enter_context(closing(file))

    def discard(self) -> None:
        for file in self._files:
            file.path.unlink()


def extract_sound(
    path: Path, out: Path, label: str | None, azimuth: float | None, everything: bool, remove: bool, options: Options
) -> None:
    if [label is not None, azimuth is not None, everything].count(True) != 1:
        raise CasaError("give one of --label, --azimuth and --all")
    (require_unused if everything else require_absent)(out)
    if not everything and out.suffix.lower() != ".wav":
        raise CasaError(f"{out}: the output is a WAV file, so its name must end in .wav")
    runner, recording = Runner(Outputs(quiet=True)), Recording(path, options)
    labels = _classes_in(recording, runner) if everything else [class_name(label)] if label is not None else []
    if everything and not labels:
        tell(f"{path}: no class was found, so nothing was written")
        return
    paths = [out / f"{file_name(each)}.wav" for each in labels] if everything else [out]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    recording.preset = recording.preset.changed("extractor", enabled=True, labels=labels, azimuth=azimuth)
    writer = _Writer(paths, remove, recording.blocks)
    try:
        runner.run(
            str(path), _with_run_out(recording), lambda sinks: recording.session([writer, *sinks]), recording.blocks
        )
        if runner.stop.is_set():
            raise KeyboardInterrupt
        if writer.refusal and writer.extracted_energy < 1e-12:
            raise CasaError(f"{path}: nothing can be extracted without directions")
    except BaseException:
        writer.discard()  # half an output would pass for a whole one
        raise
    share = decibels(writer.extracted_energy) - decibels(writer.input_energy + 1e-12)
    if not everything and (labels[0] not in writer.detected if labels else share < NEAR_SILENCE_DB):
        outcome = "next to nothing was removed" if remove else f"the output is {-share:.0f} dB below the input"
        tell(f"{path}: found no {labels[0] if labels else f'source at {azimuth:g}°'}; {outcome}")
    for each in paths:
        print(f"wrote {each}")


def _with_run_out(recording: Recording) -> Iterator[Arrival]:
    """One more block, of no length, brings out the last hop. It mirrors the one before, so as not to click."""
    block: Block | None = None
    for arrival in recording.arrivals():
        block = arrival.block or block
        yield arrival
    if block and block.length > BLOCK - HOP:
        yield Arrival(replace(block, index=block.index + 1, samples=block.samples[:, ::-1].copy(), length=0))


class _Labels(Sink):
    def __init__(self) -> None:
        self.found: set[str] = set()

    def write(self, step: Step) -> None:
        self.found.update(each.label for each in step.records if isinstance(each, Event) and each.label and each.source)


def _classes_in(recording: Recording, runner: Runner) -> list[str]:
    labels = _Labels()
    runner.run(
        recording.setup.input, recording.arrivals(), lambda sinks: recording.session([labels, *sinks]), recording.blocks
    )
    return sorted(labels.found)
