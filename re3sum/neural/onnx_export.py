"""Conversion of torch modules to ONNX, and 8-bit quantization."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic

from re3sum.neural.library_logging import suppress_library_logs


def export_onnx(module: torch.nn.Module, example_inputs: Mapping[str, torch.Tensor], path: Path) -> None:
    """Write `module` to `path` as a single file.

    `example_inputs` maps each ONNX input name to a (1, token_count) tensor, in the order of the parameters
    of `module.forward`. Axis 1 is dynamic, so token_count must be at least 2.
    """
    with suppress_library_logs():
        program = torch.onnx.export(
            module.eval(),
            tuple(example_inputs.values()),
            input_names=list(example_inputs),
            dynamic_shapes=tuple({1: torch.export.Dim.DYNAMIC} for _ in example_inputs),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Holds stack traces with local paths.
    model = program.model_proto
    del model.graph.value_info[:]  # The quantizer transposes Gemm weights, which invalidates stored shapes.
    onnx.save(model, path)


def quantize_onnx(input_path: Path, output_path: Path) -> None:
    """Write a copy with 8-bit weights. Activations are quantized per call, so inputs must not be batched."""
    with suppress_library_logs():
        # The reduced range keeps sums from saturating on processors without 8-bit dot products.
        quantize_dynamic(input_path, output_path, per_channel=True, reduce_range=True)
