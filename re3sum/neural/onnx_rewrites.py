"""Graph rewrites that keep an ONNX model's function and make it cheaper."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def fold_constants(input_path: Path, output_path: Path) -> None:
    """The quantizer skips a weight behind a Transpose, which the exporter leaves if the weight is shared."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(output_path)
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession(input_path, options, ["CPUExecutionProvider"])


def narrow_gathered_products(model: onnx.ModelProto) -> None:
    """In `GatherElements(A @ B, indices)` on the last axis, compute only the columns that are in range.

    DeBERTa multiplies by all 512 relative positions in each layer, of which a short input reads a fifth.
    The indices must not be negative.
    """
    graph, nodes = model.graph, list[onnx.NodeProto]()
    products = {node.output[0]: node for node in graph.node if node.op_type == "MatMul"}
    bounded_indices = set[str]()
    for node in graph.node:
        is_last_axis = any(attribute.name == "axis" and attribute.i == -1 for attribute in node.attribute)
        if node.op_type == "GatherElements" and is_last_axis and node.input[0] in products:
            (left, right), indices, name = products[node.input[0]].input, node.input[1], node.output[0]
            start, end, shifted = (f"{indices}/{suffix}" for suffix in ("start", "end", "shifted"))
            if indices not in bounded_indices:
                bounded_indices.add(indices)
                nodes += [
                    helper.make_node("Reshape", [indices, "narrow/-1"], [f"{indices}/flat"]),
                    helper.make_node("ReduceMin", [f"{indices}/flat"], [start]),
                    helper.make_node("ReduceMax", [f"{indices}/flat"], [f"{indices}/max"]),
                    helper.make_node("Add", [f"{indices}/max", "narrow/1"], [end]),
                    helper.make_node("Sub", [indices, start], [shifted]),
                ]
            nodes += [
                helper.make_node("Slice", [right, start, end, "narrow/-1"], [f"{name}/columns"]),
                helper.make_node("MatMul", [left, f"{name}/columns"], [f"{name}/product"]),
            ]
            node.input[:] = f"{name}/product", shifted
        nodes.append(node)
    used_names = {name for node in nodes for name in node.input} | {output.name for output in graph.output}
    nodes = [node for node in nodes if node.op_type != "MatMul" or node.output[0] in used_names]
    if bounded_indices:
        graph.initializer.extend(numpy_helper.from_array(np.array([n]), f"narrow/{n}") for n in (-1, 1))
    graph.ClearField("node")
    graph.node.extend(nodes)
