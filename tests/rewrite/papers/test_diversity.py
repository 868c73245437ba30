"""The diversity cells against their equations."""

import pytest
import torch
from torch import nn

from re3sum.rewrite.papers.diversity import create_diversity_cell, project_vector


@pytest.fixture
def vectors():
    return torch.randn(3, 4, 1, 6, generator=torch.Generator().manual_seed(0))


def test_projection_on_zero_is_zero_and_on_a_parallel_vector_is_the_identity(vectors):
    assert not project_vector(vectors[0], torch.zeros_like(vectors[0])).any()
    torch.testing.assert_close(project_vector(3 * vectors[0], vectors[0]), 3 * vectors[0])


def test_d1_makes_each_context_orthogonal_to_the_previous(vectors):
    cell = create_diversity_cell("D1", 6)
    state = cell(vectors[0], cell.create_state(vectors[2]))
    torch.testing.assert_close(state[0], vectors[0])
    assert torch.linalg.vecdot(cell(vectors[1], state)[0], state[0]).abs().max() < 1e-5


def test_d2_orthogonalizes_its_output_but_not_its_recurrent_state(vectors):
    cell = create_diversity_cell("D2", 6)
    cell.gates.bias.data[18:] = 100  # With the output gate at 1, atanh inverts the output.
    state = cell.create_state(0.3 * vectors[0])
    output, cell_state = cell(vectors[1], state)
    assert torch.linalg.vecdot(output.atanh(), state[1]).abs().max() < 1e-4
    assert torch.linalg.vecdot(cell_state, state[1]).abs().min() > 1e-2


@pytest.mark.parametrize(("bias", "equivalent_name"), [(100, "D1"), (-100, "none")])
def test_sd1_with_a_saturated_gate(bias, equivalent_name, vectors):
    cell, equivalent_cell = create_diversity_cell("SD1", 6), create_diversity_cell(equivalent_name, 6)
    nn.init.constant_(cell.gate.bias, bias)
    torch.testing.assert_close(cell(vectors[0], (vectors[1],)), equivalent_cell(vectors[0], (vectors[1],)))


@torch.no_grad()
def test_sd2_is_d2_with_its_gate_at_one_and_an_lstm_at_zero(vectors):
    soft, hard, lstm = create_diversity_cell("SD2", 6), create_diversity_cell("D2", 6), nn.LSTMCell(6, 6)
    hard.gates.load_state_dict({name: value[:24] for name, value in soft.gates.state_dict().items()})
    soft.gates.bias[24:] = 100
    torch.testing.assert_close(soft(vectors[0], tuple(vectors[1:])), hard(vectors[0], tuple(vectors[1:])))

    gate_order = torch.arange(24).view(4, 6)[[1, 2, 0, 3]].flatten()
    lstm.weight_ih.data, lstm.weight_hh.data = soft.gates.weight[gate_order].chunk(2, dim=1)
    lstm.bias_ih.data, lstm.bias_hh.data = soft.gates.bias[gate_order], (gate_order // 6 == 2).float()
    soft.gates.bias[24:] = -100
    actual = [tensor[:, 0] for tensor in soft(vectors[0], tuple(vectors[1:]))]
    torch.testing.assert_close(actual, list(lstm(vectors[0, :, 0], tuple(vectors[1:, :, 0]))))
