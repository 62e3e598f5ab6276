"""The detector's embeddings of scenes, on which a new class's head is fitted."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from casa.conventions import Array
from casa.errors import CasaError
from casa.hypotheses import MixtureScores, StreamScores
from casa.knowledge_sources.identification.detectors import MixtureDetector, StreamDetector
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture, MixtureSettings, draw_mixture
from casa.models.training.pipeline import STREAMS, detector_targets, listen_to

NEGATIVE_SCENES, ROWS_A_SCENE = 4_000, 3
_LEVELS = 255


def embedding_name(graph: onnx.GraphProto) -> str:
    """What the linear heads read. Heads that were added later are concatenated behind the first ones."""
    producers = {node.output[0]: node for node in graph.node}
    node = producers["logits"]
    while node.op_type == "Concat":
        node = producers[node.input[0]]
    return node.input[0]


def embed(detector: Path, mixtures: Iterable[Mixture], label: str) -> Iterator[tuple[Mixture, Array, Array]]:
    """Each scene, the embeddings of its blocks and streams as the live stages hear them, and their targets."""
    probe = onnx.load(detector, "protobuf", load_external_data=False)
    probe.graph.node.append(onnx.helper.make_node("Identity", [embedding_name(probe.graph)], ["embedding"]))
    probe.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, None))
    with TemporaryDirectory() as folder:
        onnx.save(probe, path := Path(folder, "probe.onnx"))
        for mixture in mixtures:
            rows, targets = [], []
            for page in listen_to(mixture, (*STREAMS, MixtureDetector, StreamDetector), models={"detector": path}):
                rows += [page[MixtureScores].logits, *page[StreamScores].logits]
                targets.append(detector_targets(mixture, page, page[StreamScores].ids.tolist(), [label])[0][:, 0])
            yield mixture, np.array(rows), np.concatenate(targets)


@dataclass(frozen=True)
class Negatives:
    """What a detector has heard. It lies beside the model, so that adding a class needs no corpus."""

    embeddings: Array
    """[n, 256]."""
    names: Array
    """[n]: the classes and subtypes in each one's scene, separated by spaces."""

    def without(self, name: str) -> Array:
        return self.embeddings[[name not in each.split() for each in self.names.tolist()]]

    def save(self, detector: Path) -> None:
        """The roots in 8 bits: embeddings are never negative, and mostly small."""
        step = np.sqrt(self.embeddings.max()) / _LEVELS + 1e-12
        roots = np.rint(np.sqrt(self.embeddings) / step).astype(np.uint8)
        np.savez_compressed(detector.with_suffix(".negatives.npz"), roots=roots, step=step, names=self.names)

    @staticmethod
    def beside(detector: Path) -> "Negatives":
        try:
            with np.load(path := detector.with_suffix(".negatives.npz")) as file:
                return Negatives((file["roots"] * np.float32(file["step"])) ** 2, file["names"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise CasaError(f"{path}: missing or damaged; `casa train` writes it when it finishes") from error


def collect_negatives(detector: Path, corpus: Corpus, settings: MixtureSettings, scenes: int) -> Negatives:
    rng, rows, names = np.random.default_rng(0), [], []
    for mixture, embeddings, _ in embed(detector, (draw_mixture(corpus, settings, rng) for _ in range(scenes)), ""):
        heard = {name for each in mixture.sounds for name in (each.label, each.entry.subtype if each.entry else "")}
        rows.append(embeddings[rng.integers(len(embeddings), size=ROWS_A_SCENE)])
        names += [" ".join(sorted(heard))] * ROWS_A_SCENE
    return Negatives(np.concatenate(rows), np.array(names))
