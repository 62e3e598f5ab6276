"""YAMNet as a teacher: its view of each clean clip is an extra target for the detector's embedding."""

from pathlib import Path

import numpy as np

from casa.conventions import Array
from casa.errors import CasaError
from casa.models.data.corpus import Corpus

DIMENSIONS = 64
_WINDOW = 15_600
_WINDOWS_A_CLIP = 5


def teacher_targets(corpus: Corpus, model: Path) -> dict[Path, Array]:
    """For each clip, [DIMENSIONS] principal components of YAMNet's mean root scores, with unit length."""
    try:
        from ai_edge_litert.interpreter import Interpreter

        network = Interpreter(str(model), num_threads=1)
    except (ImportError, ValueError) as error:
        raise CasaError(f"{model}: the teacher needs yamnet.tflite and `pip install ai-edge-litert`") from error
    network.allocate_tensors()
    source, sink = network.get_input_details()[0]["index"], network.get_output_details()[0]["index"]

    def scores(window: Array) -> Array:
        network.set_tensor(source, window.clip(-1, 1))
        network.invoke()
        return network.get_tensor(sink)[0] ** 0.5

    views = []
    for entry in corpus.entries:
        clip = corpus.clip(entry)
        windows = np.pad(clip, (0, -len(clip) % _WINDOW)).reshape(-1, _WINDOW)
        loudness = windows.std(axis=1)
        loudest = np.argsort(-loudness)[:_WINDOWS_A_CLIP]
        views.append(np.average([scores(each) for each in windows[loudest]], 0, loudness[loudest]))
    left, strengths, _ = np.linalg.svd(views - np.mean(views, axis=0), full_matrices=False)
    targets = np.pad(left * strengths**0.5, ((0, 0), (0, DIMENSIONS)))[:, :DIMENSIONS]
    targets /= np.linalg.norm(targets, axis=1, keepdims=True)
    return {entry.path: target.astype(np.float32) for entry, target in zip(corpus.entries, targets, strict=True)}
