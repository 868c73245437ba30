import numpy as np
import onnx
import pytest
import torch

from re3sum.neural.onnx_export import export_onnx
from re3sum.neural.onnx_rewrites import fold_constants, narrow_gathered_products
from re3sum.neural.onnx_session import create_session


class RelativeScores(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.positions = torch.nn.Embedding(9, 4), torch.nn.Parameter(torch.randn(1, 4, 16))

    def forward(self, ids):
        offsets = torch.arange(ids.shape[1])
        indices = (offsets[:, None] - offsets + 8).clamp(0, 15)[None]
        return (self.embedding(ids) @ self.positions).gather(-1, indices)


def test_narrowed_products_keep_the_function(tmp_path):
    module, path = RelativeScores(), tmp_path / "model.onnx"
    export_onnx(module, {"ids": torch.arange(4)[None]}, tmp_path / "exported.onnx")
    fold_constants(tmp_path / "exported.onnx", path)
    model = onnx.load(path)
    narrow_gathered_products(model)
    onnx.save(model, path)
    (product,) = (node for node in model.graph.node if node.op_type == "MatMul")
    assert product.input[1].endswith("/columns")
    for length in (1, 3, 20):
        ids = torch.arange(length)[None] % 9
        (scores,) = create_session(path).run(None, {"ids": ids.numpy()})
        assert scores == pytest.approx(np.array(module(ids).tolist()), abs=1e-5)
