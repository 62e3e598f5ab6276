"""Writing a trained network as an ONNX file that describes itself."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from casa.errors import CasaError
from casa.inference import FORMAT_VERSION, METADATA_KEY, Model
from casa.knowledge_sources.front_end.cues import FEATURES
from casa.models.task import OneBlock


def export(block: OneBlock, kind: str, metadata: dict[str, Any], path: Path) -> None:
    """Write the file, and check that it computes what torch does."""
    buffer, inputs = io.BytesIO(), tuple(block.inputs.values())
    block.module.eval()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns about every shape; the check below covers it
        torch.onnx.export(
            block.module,
            inputs,
            buffer,  # type: ignore[arg-type]
            input_names=list(block.inputs),
            output_names=block.outputs,
            dynamic_axes=block.free_axes,
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load_from_string(buffer.getvalue())
    description = {"version": FORMAT_VERSION, "kind": kind, "features": FEATURES} | metadata
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(description)})
    partial = path.with_suffix(".partial")
    onnx.save(graph, partial, format="protobuf")
    with torch.no_grad():
        expected = block.module(*inputs)
    got = Model(partial, kind, FEATURES, block.inputs).run(**{k: v.numpy() for k, v in block.inputs.items()})
    for name, ours, theirs in zip(block.outputs, expected, got, strict=True):
        if not np.allclose(ours.numpy(), theirs, atol=2e-3):
            raise CasaError(f"{path}: the exported output '{name}' differs from torch's")
    partial.replace(path)
