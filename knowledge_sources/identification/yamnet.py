"""Runs the user's own copy of YAMNet, as a tagger in a session and as a teacher in training."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from casa.conventions import Array
from casa.errors import CasaError, needing_extra
from casa.knowledge_sources.identification.names import tag_name

WINDOW = 15_600
"""Samples at 16 kHz that the network hears at once."""
TAGS = 521
FEATURES = 1024
"""The square roots of the network's last hidden layer. Kinds are told better from these than from the tags."""
LARGEST_FILE = 100_000_000
LOWEST_LOGIT = -12.0
"""Below this, logits only tell one impossible class from another."""
_LEVEL = 0.1
"""The RMS that each window is brought to, since the network's answer depends on the level."""


class Yamnet:
    """The TensorFlow Lite file `yamnet/classification/tflite/1`, which carries the names of its classes."""

    def __init__(self, path: Path) -> None:
        with needing_extra("YAMNet", "tagger"):
            from ai_edge_litert.interpreter import Interpreter
        if not path.is_file():
            raise CasaError(f"{path}: no such file")
        misfit = CasaError(f"{path}: not YAMNet's TensorFlow Lite file for classification, with its list of labels")
        if path.stat().st_size > LARGEST_FILE:
            raise misfit
        content = path.read_bytes()
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(archive.namelist()[0]) as labels:
                self.tags = tuple(map(tag_name, labels.read(LARGEST_FILE).decode().splitlines()))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that keeping all tensors takes memory, which here is a few MB
                self._network = Interpreter(
                    model_content=content, num_threads=1, experimental_preserve_all_tensors=True
                )
            self._network.allocate_tensors()
            (self._input,) = self._network.get_input_details()
            # The file's own scores come in steps of 1/256, which hides most classes; the logits before them do not.
            tensors = self._network.get_tensor_details()
            self._logits = next(each for each in tensors if each["shape"].tolist() == [1, TAGS])
            self._hidden = next(each for each in tensors if each["shape"].tolist() == [1, 1, 1, FEATURES])
        except (zipfile.BadZipFile, IndexError, ValueError, RuntimeError, StopIteration) as error:
            raise misfit from error
        if self._input["shape"].tolist() != [WINDOW] or self._logits["dtype"] != np.int8 or len(self.tags) != TAGS:
            raise misfit

    def hear(self, window: Array) -> tuple[Array, Array]:
        """The logits [TAGS] and the features [FEATURES] of [WINDOW] mono samples at any level."""
        levelled = window * np.float32(_LEVEL / (window.std() + 1e-12))
        self._network.set_tensor(self._input["index"], levelled.clip(-1, 1))
        self._network.invoke()
        return np.maximum(self._read(self._logits), LOWEST_LOGIT), np.sqrt(self._read(self._hidden))

    def hear_all(self, sound: Array) -> tuple[Array, Array]:
        """The same for any number of samples: the mean of their windows, of which louder ones count more."""
        count = max(1, round(len(sound) / WINDOW))
        sound = np.pad(sound, (0, max(0, WINDOW - len(sound))))
        windows = [sound[start : start + WINDOW] for start in np.linspace(0, len(sound) - WINDOW, count, dtype=int)]
        levels = [window.std() + 1e-20 for window in windows]
        logits, features = zip(*map(self.hear, windows), strict=True)
        return np.average(logits, axis=0, weights=levels), np.average(features, axis=0, weights=levels)

    def _read(self, tensor: dict[str, Any]) -> Array:
        step, zero = tensor["quantization"]
        return (self._network.get_tensor(tensor["index"]).ravel().astype(np.float32) - zero) * step
