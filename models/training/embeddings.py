"""The detector's embeddings of scenes, on which a new class's head is fitted."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import onnx

from casa.conventions import Array
from casa.errors import CasaError
from casa.hypotheses import MixtureScores, StreamScores
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture, MixtureSettings, draw_mixture
from casa.models.training.pipeline import Pipeline, Preset
from casa.models.training.targets import detector_targets
from casa.storage.outputs import whole_file

NEGATIVE_SCENES = 1_500
ROWS_A_SCENE = 6
_LEVELS = 255


def embedding_name(graph: onnx.GraphProto) -> str:
    """What the linear heads read. Heads that were added later are concatenated behind the first ones."""
    producers = {node.output[0]: node for node in graph.node}
    node = producers["logits"]
    while node.op_type == "Concat":
        node = producers[node.input[0]]
    return node.input[0]


class Heard(NamedTuple):
    """One scene. A row is one block of the mixture or of a stream."""

    mixture: Mixture
    embeddings: Array
    """[rows, 256]."""
    targets: Array
    """[rows]: 1 where it holds the class that was asked about, 0 where not, and NaN where that is not judged."""
    held: Array
    """[rows, sources]."""


def embed(detector: Path, preset: Preset, mixtures: Iterable[Mixture], label: str) -> Iterator[Heard]:
    """The detector's embeddings of each scene, as the preset's live stages hear it."""
    probe = onnx.load(detector, "protobuf", load_external_data=False)
    probe.graph.node.append(onnx.helper.make_node("Identity", [embedding_name(probe.graph)], ["embedding"]))
    probe.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, None))
    with TemporaryDirectory() as folder:
        path = Path(folder, "probe.onnx")
        onnx.save(probe, path)
        for line in ("mixture_detector", "stream_detector"):
            preset = preset.changed(line, use=line, enabled=True, model=str(path))
        pipeline = Pipeline(preset.changed("mixture_detector", skip_above=1.0), [MixtureScores, StreamScores])
        for mixture in mixtures:
            pages = pipeline.listen(mixture)
            rows = [row for page in pages for row in (page[MixtureScores].logits, *page[StreamScores].logits)]
            truths = [detector_targets(mixture, page, page[StreamScores].ids.tolist(), [label]) for page in pages]
            targets, held = map(np.concatenate, zip(*truths, strict=True))
            yield Heard(mixture, np.array(rows), targets[:, 0], held)


@dataclass(frozen=True)
class Negatives:
    """What a detector has heard. It lies beside the model, so that adding a class needs no corpus."""

    embeddings: Array
    """[n, 256]."""
    names: Array
    """[n]: the classes that each one may hold, separated by spaces."""

    def of_classes(self, classes: Iterable[str]) -> Array:
        """[n]: True for those that may hold one of these classes."""
        wanted = set(classes)
        return np.array([not wanted.isdisjoint(each.split()) for each in self.names.tolist()])

    def save(self, detector: Path) -> None:
        """The roots in 8 bits: embeddings are never negative, and mostly small."""
        step = np.sqrt(self.embeddings.max()) / _LEVELS + 1e-12
        roots = np.rint(np.sqrt(self.embeddings) / step).astype(np.uint8)
        with whole_file(detector.with_suffix(".negatives.npz"), replace=True) as partial:
            np.savez_compressed(partial, roots=roots, step=step, names=self.names)

    @staticmethod
    def beside(detector: Path) -> Negatives:
        """Those of that model file."""
        try:
            with np.load(path := detector.with_suffix(".negatives.npz")) as file:
                return Negatives((file["roots"] * np.float32(file["step"])) ** 2, file["names"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise CasaError(f"{path}: missing or damaged; `casa train` writes it when it finishes") from error


def collect_negatives(
    detector: Path, preset: Preset, corpus: Corpus, settings: MixtureSettings, scenes: int
) -> Negatives:
    """A few rows of each of so many training scenes."""
    rng = np.random.default_rng(0)
    rows, names = [], []
    for heard in embed(detector, preset, (draw_mixture(corpus, settings, rng) for _ in range(scenes)), ""):
        labels = np.array([sound.label for sound in heard.mixture.sounds], str)
        for row in rng.integers(len(heard.embeddings), size=ROWS_A_SCENE):
            rows.append(heard.embeddings[row])
            names.append(" ".join(sorted(set(labels[heard.held[row]]))))
    return Negatives(np.array(rows), np.array(names))
