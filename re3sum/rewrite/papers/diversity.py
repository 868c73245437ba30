"""The diversity cells of Nema et al. (2017), which make each context vector differ from the earlier ones.

A cell's state is a tuple of (texts, beams, size) tensors. The first is its output, the context d'.
"""

import torch
from torch import Tensor, nn

_EPSILON = 1e-8


def project_vector(vector: Tensor, onto: Tensor) -> Tensor:
    """The projection over the last axis, in float32. It is 0 where `onto` is 0."""
    vector, onto = vector.float(), onto.float()
    return onto * ((vector * onto).sum(-1, keepdim=True) / ((onto * onto).sum(-1, keepdim=True) + _EPSILON))


class DiversityCell(nn.Module):
    """The base class, which leaves contexts unchanged."""

    def create_state(self, final_state: Tensor) -> tuple[Tensor, ...]:
        """The initial state, given the document encoder's `final_state`."""
        return (torch.zeros_like(final_state),)

    def forward(self, context: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return (context,)


class OrthogonalCell(DiversityCell):
    """D1 subtracts the projection of a context on the previous one. SD1 gates that projection."""

    def __init__(self, size: int, soft: bool) -> None:
        super().__init__()
        self.gate = nn.Linear(size, size) if soft else None

    def forward(self, context: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        projection = project_vector(context, state[0])
        return (context - (projection if self.gate is None else self.gate(state[0]).sigmoid() * projection),)


class OrthogonalLstmCell(DiversityCell):
    """D2 and SD2 apply D1 and SD1 to the output of an LSTM's cell state. The recurrent state is unchanged."""

    def __init__(self, size: int, soft: bool) -> None:
        super().__init__()
        self.gates = nn.Linear(2 * size, (5 if soft else 4) * size)  # Candidate, input, forget, output, g.

    def create_state(self, final_state: Tensor) -> tuple[Tensor, ...]:
        return final_state, final_state

    def forward(self, context: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        hidden, previous_cell = state
        gates = self.gates(torch.cat([context, hidden], dim=-1))
        candidate, input_gate, forget_gate, output_gate, *soft_gate = gates.split(hidden.shape[-1], dim=-1)
        cell = (forget_gate + 1).sigmoid() * previous_cell + input_gate.sigmoid() * candidate.tanh()
        projection = project_vector(cell, previous_cell)
        if soft_gate:
            projection = soft_gate[0].sigmoid() * projection
        return output_gate.sigmoid() * (cell - projection).tanh(), cell


def create_diversity_cell(name: str, size: int) -> DiversityCell:
    if name == "none":
        return DiversityCell()
    return (OrthogonalCell if name.endswith("1") else OrthogonalLstmCell)(size, soft=name.startswith("S"))
