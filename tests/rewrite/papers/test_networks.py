"""The papers' networks, losses and searches against their equations."""

import numpy as np
import pytest
import torch
from torch import nn

from re3sum.neural.vocabulary import END, PAD, UNKNOWN
from re3sum.rewrite.base import Hypothesis
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.papers import nema
from re3sum.rewrite.papers.re3sum import Re3Sum
from re3sum.rewrite.papers.rewriter import PaperRewriter, score_with_length_penalty
from re3sum.rewrite.papers.sentences import SentenceSpans
from re3sum.rewrite.papers.training import create_joint_reranker, create_training_task
from re3sum.rewrite.registry import create_generator
from re3sum.rewrite.seq2seq.collator import Part
from re3sum.rewrite.seq2seq.network import shift_targets
from tests.paper_models import NETWORK_PRESETS, collate_rows, make_random_model, make_retrieval_batch


@pytest.fixture(scope="module")
def retrieved():
    """Unequal lengths, rows without a query or a template, and words that are not in the vocabulary."""
    return make_retrieval_batch(
        ["the cat sat . the dog ran off . the owl slept", "a dog sat", "quokka ran . the cat sat ."],
        ["the cat sat the dog ran", "dog sat", "wombat ran"],
        ["the cat", "", "a"],
        ["the owl sat", "a cat"],
        [[0, 1], [1, 0], [-1, -1]],
    )


@pytest.mark.parametrize("gate_input", [100.0, -100.0])
def test_adaptive_gate_selects_the_context_or_the_final_state(gate_input, retrieved):
    model = make_random_model("kimura-2", retrieved)
    memory = nema.Memory(*model.network.encode(collate_rows(model, retrieved)).encoded[4:])
    hidden, conditions = torch.randn(3, 1, 16), [torch.randn(3, 1, 32)]
    context, attention = model.network.document(memory, hidden, conditions, torch.tensor(gate_input))
    torch.testing.assert_close(context, attention @ memory.states if gate_input > 0 else memory.final_state)


@torch.no_grad()
def test_re3sum_matches_its_equations_on_torch_lstm(retrieved):
    model = make_random_model("re3sum", retrieved)
    network, batch = model.network, collate_rows(model, retrieved, [1])
    text, final_states = network.encoder(batch.words[:, :3], torch.tensor([3]))
    states = torch.cat([text, network.encoder(batch.words[:, 3:], torch.tensor([2]))[0]], dim=1)[0]
    torch.testing.assert_close(final_states[-1][0], torch.cat([text[0, -1, :8], text[0, 0, 8:]]))

    lstm, order = nn.LSTM(32, 16, 2), torch.arange(64).view(4, 16)[[0, 1, 3, 2]].flatten()
    for weights, layer in zip(lstm.all_weights, network.layers, strict=True):
        weights[0].data, weights[1].data = layer.weight[order].chunk(2, dim=1)
        weights[2].data, weights[3].data = layer.bias[order], torch.zeros(64)
    lstm.weight_ih_l0.data = torch.cat([network.previous_word.weight[order], lstm.weight_ih_l0], dim=1)
    state, output, expected = (torch.cat(final_states), torch.cat(final_states)), torch.zeros(16), []
    for previous, target in zip(shift_targets(batch.targets)[0], batch.targets[0], strict=True):
        (hidden,), state = lstm(torch.cat([network.embedding(previous), output])[None], state)
        context = (hidden @ network.attention.weight.T @ states.T).softmax(dim=0) @ states
        output = network.combine(torch.cat([context, hidden])).tanh()
        expected.append(network.output(output).log_softmax(dim=0)[target])
    torch.testing.assert_close(network.score_targets(batch).log_probs[0], torch.stack(expected))


def test_nema_decoder_matches_torch_gru():
    gru, (inputs, hidden) = nn.GRUCell(6, 6), torch.randn(2, 4, 6)
    terms = inputs @ gru.weight_ih.T + gru.bias_ih, hidden @ gru.weight_hh.T + gru.bias_hh
    torch.testing.assert_close(nema._step_gru(*terms, hidden), gru(inputs, hidden))


@pytest.mark.parametrize("recipe", ["paper", "scaled"])
@pytest.mark.parametrize("preset", NETWORK_PRESETS)
def test_padding_gets_no_attention_and_changes_no_result(preset, recipe, retrieved):
    model = make_random_model(preset, retrieved, recipe=recipe)
    batch = collate_rows(model, retrieved)
    batched = model.network.score_targets(batch)
    mask = batch.outputs != PAD if model.options.model == "re3sum" else batch.parts == Part.SOURCE
    assert ((batched.attention > 0) == mask[:, None]).all()
    for row in range(3):
        single = model.network.score_targets(collate_rows(model, retrieved, [row])).log_probs[0]
        torch.testing.assert_close(batched.log_probs[row, : len(single)], single, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("preset", "options"),
    [(preset, {"recipe": recipe}) for preset in NETWORK_PRESETS for recipe in ("paper", "scaled")]
    + [("nema", {"diversity": name}) for name in ("none", "D1", "SD1", "D2")]
    + [("re3sum", {"templates": 2, "layers": 1}), ("re3sum", {"copy_loss": True, "least_count": 5})],
)
@torch.no_grad()
def test_stepwise_decoding_equals_teacher_forcing(preset, options, retrieved):
    model = make_random_model(preset, retrieved, **options)
    # Without the copy loss, only the search adds the probability of UNKNOWN to a source token.
    model.network.output.bias[UNKNOWN] = 3 if model.options.copy_loss else -100
    batch = collate_rows(model, retrieved)
    expected, previous = model.network.score_targets(batch).log_probs, shift_targets(batch.targets)
    state = model.network.start_decoding(batch).reorder_beams(torch.zeros(3, 2, dtype=torch.long))
    for step, targets in enumerate(batch.targets.T):
        log_probs, state = model.network.decode_step(state, previous[:, None, : step + 1].expand(-1, 2, -1))
        torch.testing.assert_close(log_probs.exp().sum(dim=2), torch.ones(3, 2))
        actual, mask = log_probs[torch.arange(3), 1, targets], targets >= END
        torch.testing.assert_close(actual[mask], expected[mask, step], atol=1e-4, rtol=0)


@pytest.mark.parametrize("preset", ["re3sum", "nema"])
@torch.no_grad()
def test_unknown_is_replaced_by_the_most_attended_source_token(preset, retrieved):
    model = make_random_model(preset, retrieved)
    model.network.output.bias[UNKNOWN] = 100
    batch = collate_rows(model, retrieved)
    log_probs, _ = model.network.decode_step(model.network.start_decoding(batch), torch.full((3, 1, 1), END))
    positions = (model.network.score_targets(batch).attention[:, 0] * (batch.parts == Part.SOURCE)).argmax(
        dim=1
    )
    assert log_probs[torch.arange(3), 0, batch.outputs[torch.arange(3), positions]].min() > -1e-4
    assert log_probs[..., UNKNOWN].max() < -20


@pytest.mark.parametrize("copy_template", [True, False])
@torch.no_grad()
def test_copy_template_decides_whether_a_templates_word_is_copied(copy_template, retrieved):
    model = make_random_model("re3sum", retrieved, copy_loss=True, copy_template=copy_template)
    model.network.output.bias[UNKNOWN] = 100
    batch = collate_rows(model, retrieved, [1])
    log_probs, _ = model.network.decode_step(model.network.start_decoding(batch), torch.full((1, 1, 1), END))
    cat_id = batch.outputs[0, -1]  # Only the template has it.
    assert (log_probs[0, 0, cat_id] > -20) == copy_template


@pytest.mark.parametrize("preset", NETWORK_PRESETS)
def test_scaled_recipe_has_the_parameter_shapes_of_the_paper(preset, retrieved):
    paper, scaled = (
        make_random_model(preset, retrieved, recipe=recipe, layers=2).network.state_dict()
        for recipe in ("paper", "scaled")
    )
    assert [(name, paper[name].shape) for name in paper] == [(name, scaled[name].shape) for name in scaled]


@pytest.mark.parametrize(("loss", "weight"), [("pointwise", 1), ("listwise", 3)])
def test_joint_loss_is_the_weighted_sum_and_both_terms_update_the_encoder(loss, weight, retrieved):
    model, rows = make_random_model("re3sum", retrieved), np.arange(3)
    reranker, parameters = create_joint_reranker(model, loss), list(model.network.encoder.parameters())
    rewrite_loss = create_training_task(model, None, retrieved).compute_loss(rows)
    rerank_loss = weight * reranker.create_task(retrieved).compute_loss(rows)
    joint_loss = create_training_task(model, reranker, retrieved).compute_loss(rows)
    torch.testing.assert_close(joint_loss, rewrite_loss + rerank_loss)
    gradients = (torch.autograd.grad(term, parameters) for term in (rewrite_loss, rerank_loss, joint_loss))
    for rewrite_gradient, rerank_gradient, joint_gradient in zip(*gradients, strict=True):
        assert rewrite_gradient.any() and rerank_gradient.any()
        torch.testing.assert_close(joint_gradient, rewrite_gradient + rerank_gradient, atol=1e-4, rtol=1e-4)


def test_score_is_the_sigmoid_of_the_bilinear_form(retrieved):
    model = make_random_model("re3sum", retrieved)
    reranker, batch = create_joint_reranker(model, "pointwise"), collate_rows(model, retrieved, [1])
    text = Re3Sum.get_text_vectors(model.network.encode(batch))[0]
    template = model.network.encoder(batch.words[:, 3:], torch.tensor([2]))[1][-1][0]
    expected = (template @ reranker.network.weight @ text + reranker.network.bias).sigmoid().item()
    assert reranker.score_candidates(retrieved)[1, 0] == pytest.approx(expected, abs=1e-6)


def test_sentence_spans_cover_only_the_source(retrieved):
    sentences = SentenceSpans.from_batch(collate_rows(make_random_model("kimura-1", retrieved), retrieved))
    assert sentences.counts.tolist() == [3, 1, 2]
    assert sentences.starts.tolist() == [2, 6, 11, 0, 1, 4]
    assert sentences.lengths.tolist() == [4, 5, 3, 3, 3, 4]


def test_checkpointing_saves_attention_activations_with_equal_gradients(monkeypatch):
    retrieved = make_retrieval_batch(["the cat sat down . " * 20], ["the cat sat " * 10], ["cat"])
    model, gradients, saved_counts = make_random_model("kimura-3", retrieved), [], []
    for limit in (1 << 30, 1 << 14):
        monkeypatch.setattr(nema, "_MAX_SAVED_ACTIVATIONS", limit)
        sizes = {}

        def record_size(tensor, sizes=sizes):
            sizes[tensor.untyped_storage().data_ptr()] = tensor.numel()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(record_size, lambda tensor: tensor):
            loss = model.network.compute_loss(collate_rows(model, retrieved, [0]))
        gradients.append(torch.autograd.grad(loss, model.network.document.keys.weight))
        saved_counts.append(sum(sizes.values()))
    assert saved_counts[0] - saved_counts[1] >= 0.9 * 31 * 100 * 16
    torch.testing.assert_close(*gradients)


def test_length_penalty_matches_re3sum():
    """The first has the best total and the third the best mean. The penalized scores are -3, -2.67, -2.8."""
    hypotheses = [Hypothesis("word " * length, log_prob) for length, log_prob in ((1, -3), (4, -4), (10, -7))]
    assert max(hypotheses, key=score_with_length_penalty) == hypotheses[1]


@torch.no_grad()
def test_beam_of_one_is_greedy(retrieved):
    """END is more probable than any longer hypothesis, but never the most probable next token."""
    model = make_random_model("nema", retrieved)
    nn.init.zeros_(model.network.output.weight)
    model.network.output.bias.copy_(0.01 * torch.arange(model.output_size))
    model.network.output.bias[END] = 0.025
    options = DecodeOptions(beam=1, guard=False, choice="likeliest")
    prediction = create_generator(PaperRewriter(model)).generate_summaries(retrieved, options)[0]
    assert len(prediction.text.split()) >= model.statistics.max_length - 1
