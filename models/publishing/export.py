"""Writing a trained network as an ONNX file that describes itself."""

import copy
import io
import json
import logging
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from casa.conventions import Array
from casa.engine.inference import FORMAT_VERSION, METADATA_KEY, Model
from casa.errors import CasaError
from casa.models.training.tasks.task import OneBlock
from casa.storage.outputs import whole_file


def export(block: OneBlock, kind: str, features: str, metadata: dict[str, Any], path: Path) -> None:
    """Write the file, and check that it computes what torch does."""
    buffer, inputs = io.BytesIO(), tuple(block.inputs.values())
    module = copy.deepcopy(block.module).cpu().eval()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns about every shape; the check below covers it
        torch.onnx.export(
            module,
            inputs,
            buffer,  # type: ignore[arg-type]
            input_names=list(block.inputs),
            output_names=block.outputs,
            dynamic_axes=block.free_axes,
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load_from_string(buffer.getvalue())
    description = {"version": FORMAT_VERSION, "kind": kind, "features": features} | metadata
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(description)})
    with whole_file(path, replace=True) as partial:
        onnx.save(graph, partial, format="protobuf")
        _require_same_outputs(Model(partial, kind, features, block.inputs), module, block, path)
        if block.in_8_bits:
            quantise(partial, block.in_8_bits, block.typical_inputs)


def _require_same_outputs(exported: Model, module: torch.nn.Module, block: OneBlock, path: Path) -> None:
    with torch.no_grad():
        expected = module(*block.inputs.values())
    got = exported.run(**{name: value.numpy() for name, value in block.inputs.items()})
    for name, ours, theirs in zip(block.outputs, expected if len(got) > 1 else [expected], got, strict=True):
        if not np.allclose(ours.numpy(), theirs, atol=2e-3):
            raise CasaError(f"{path}: the exported output '{name}' differs from torch's")


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, inputs: Iterable[dict[str, Array]]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def quantise(path: Path, layers: tuple[str, ...], typical_inputs: Iterable[dict[str, Array]]) -> None:
    """Make the nodes whose names start with one of `layers` compute in 8 bits, over the range that they meet."""
    graph = onnx.load(path, "protobuf")
    logging.disable(logging.WARNING)  # it advises steps that these graphs do not need
    try:
        quantization.quantize_static(
            graph,
            path,
            _Reader(typical_inputs),
            quantization.QuantFormat.QOperator,
            per_channel=True,
            reduce_range=True,  # without it, the sums overflow on x86 processors that lack VNNI
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=[node.name for node in graph.graph.node if node.name.startswith(layers)],
        )
    finally:
        logging.disable(logging.NOTSET)
