"""Runs the user's own copy of YAMNet, as a tagger in a session and as a teacher in training."""

import io
import warnings
import zipfile
from pathlib import Path

import numpy as np

from casa.conventions import Array
from casa.errors import CasaError, needing_extra
from casa.knowledge_sources.identification.names import tag_name

WINDOW = 15_600
"""Samples at 16 kHz that the network hears at once."""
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
            self._logits = next(each for each in tensors if each["shape"].tolist() == [1, len(self.tags)])
        except (zipfile.BadZipFile, IndexError, ValueError, RuntimeError, StopIteration) as error:
            raise misfit from error
        if self._input["shape"].tolist() != [WINDOW] or self._logits["dtype"] != np.int8:
            raise misfit

    def logits(self, window: Array) -> Array:
        """[tags], for [WINDOW] mono samples at any level."""
        levelled = window * np.float32(_LEVEL / (window.std() + 1e-12))
        self._network.set_tensor(self._input["index"], levelled.clip(-1, 1))
        self._network.invoke()
        step, zero = self._logits["quantization"]
        logits = (self._network.get_tensor(self._logits["index"])[0].astype(np.float32) - zero) * step
        return np.maximum(logits, LOWEST_LOGIT)
