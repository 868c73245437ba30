"""Layers that the models share."""

import torch
from torch import Tensor, nn

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_MIN_ONEDNN_MULTIPLICATIONS = 1 << 22  # A smaller product does not repay compiling a kernel for its shape.


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`nn.functional.linear`, through oneDNN in float32 CPU inference: MKL has half its speed on AMD."""
    is_large = inputs.numel() * len(weight) >= _MIN_ONEDNN_MULTIPLICATIONS
    if _HAS_ONEDNN and is_large and inputs.is_cpu and torch.is_inference_mode_enabled():
        return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")
    return nn.functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return apply_linear(inputs, self.weight, self.bias)


def step_lstm(lstm: nn.LSTM, inputs: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """One step of a one-layer `lstm`, on (..., size) tensors. Returns the hidden and cell states."""
    input_weight, hidden_weight, input_bias, hidden_bias = lstm.all_weights[0]
    gates = apply_linear(inputs, input_weight, input_bias)
    gates += apply_linear(hidden, hidden_weight, hidden_bias)
    input_gate, forget_gate, update, output_gate = gates.chunk(4, dim=-1)
    cell = (forget_gate.sigmoid() * cell).addcmul_(input_gate.sigmoid(), update.contiguous().tanh())
    return output_gate.sigmoid() * cell.tanh(), cell


class BiRnn(nn.Module):
    """A bidirectional RNN whose states do not depend on padding.

    Packed sequences would give the same states, but without the fused CPU kernels or static shapes.
    """

    def __init__(
        self, input_size: int, output_size: int, layer_count: int = 1, dropout: float = 0, gru: bool = False
    ) -> None:
        """`output_size` is that of both directions together."""
        super().__init__()
        rnn_class = nn.GRU if gru else nn.LSTM
        sizes = [input_size] + [output_size] * (layer_count - 1)
        self.forwards = nn.ModuleList(rnn_class(size, output_size // 2, batch_first=True) for size in sizes)
        self.backwards = nn.ModuleList(rnn_class(size, output_size // 2, batch_first=True) for size in sizes)
        self.dropout = Dropout(dropout)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """(batch, tokens, input_size) and (batch,) -> (batch, tokens, output_size), undefined on padding."""
        positions = torch.arange(states.shape[1], device=states.device)
        reversal = torch.where(positions < lengths[:, None], lengths[:, None] - 1 - positions, positions)
        for layer, (forward_rnn, backward_rnn) in enumerate(zip(self.forwards, self.backwards, strict=True)):
            states = self.dropout(states) if layer else states
            reversed_states = backward_rnn(take_rows(states, reversal))[0]
            states = torch.cat([forward_rnn(states)[0], take_rows(reversed_states, reversal)], dim=-1)
        return states


class Dropout(nn.Dropout):
    """Variational dropout: one mask for all positions of a sequence, which draws fewer random numbers."""

    def forward(self, states: Tensor) -> Tensor:  # (batch, ..., features)
        if not self.training or not self.p:
            return states
        mask_shape = (len(states), *[1] * (states.dim() - 2), states.shape[-1])
        return states * super().forward(states.new_ones(mask_shape))


def get_final_state(states: Tensor, lengths: Tensor) -> Tensor:
    """(batch, tokens, size) from a BiRnn -> (batch, size): the last state of each direction."""
    half_size = states.shape[-1] // 2
    last_states = take_rows(states, (lengths[:, None] - 1).clamp(min=0))[:, 0]
    return torch.cat([last_states[:, :half_size], states[:, 0, half_size:]], dim=-1)


def take_rows(states: Tensor, indices: Tensor) -> Tensor:
    """(batch, n, size) and (batch, m) -> (batch, m, size). `index_select` is faster than `gather`."""
    batch_size, row_count, size = states.shape
    flat_indices = indices + row_count * torch.arange(batch_size, device=indices.device)[:, None]
    return states.reshape(-1, size).index_select(0, flat_indices.reshape(-1)).view(batch_size, -1, size)


def compute_masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    """(..., n, size) and (..., n) -> (..., size); 0 for an empty mask."""
    return (states * mask[..., None]).sum(dim=-2) / mask.sum(dim=-1, keepdim=True).clamp(min=1)


def compute_attention(logits: Tensor, mask: Tensor) -> Tensor:
    """A float32 softmax over the last axis. It is 0 where `mask` is False, unless a whole row is."""
    return logits.float().masked_fill(~mask, -1e30).softmax(dim=-1)
