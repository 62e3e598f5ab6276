"""Running ONNX files, after checking from their metadata that they fit."""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from casa.conventions import Array
from casa.errors import CasaError

FORMAT_VERSION = 1
METADATA_KEY = "casa"


@lru_cache(maxsize=8)
def _session(content: bytes) -> onnxruntime.InferenceSession:
    """Sessions hold no state, so stages and recordings that use the same file share one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # On tensors this small, these fusions cost more than they save.
    slower = ["MatMulAddFusion", "SkipLayerNormFusion"]
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], disabled_optimizers=slower)


class Model:
    """An ONNX file, run on one thread.

    It is refused unless its metadata names this `kind` of stage and these `features`, and it takes these `inputs`.
    """

    def __init__(self, path: Path, kind: str, features: str, inputs: Iterable[str]) -> None:
        if not path.is_file():
            raise CasaError(f"{path}: no such model file")
        try:
            self._session = _session(path.read_bytes())
            text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "{}")
            self.metadata: dict[str, Any] = dict(json.loads(text))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise CasaError(f"{path}: not a readable ONNX model") from error
        self._shapes = {each.name: each.shape for each in self._session.get_inputs()}
        found = self.metadata | {"inputs": sorted(self._shapes)}
        wanted = {"kind": kind, "version": FORMAT_VERSION, "features": features, "inputs": sorted(inputs)}
        for key, value in wanted.items():
            if found.get(key) != value:
                raise CasaError(f"{path}: does not fit: its {key} should be {value}, not {found.get(key)}")

    def zeros(self, name: str) -> Array:
        """An all-zero value for an input, with length 1 on its free axes."""
        return np.zeros([size if isinstance(size, int) else 1 for size in self._shapes[name]], np.float32)

    def run(self, **inputs: Array) -> list[Array]:
        """The outputs, in the file's order."""
        return self._session.run(None, inputs)
