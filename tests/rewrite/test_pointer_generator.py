"""The default network and the beam search, on untrained weights."""

from copy import deepcopy
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from re3sum.corpus.example import generate_example_records
from re3sum.corpus.records import make_records
from re3sum.neural.devices import to_device
from re3sum.neural.vocabulary import END, PAD
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.seq2seq import beam_search
from re3sum.rewrite.seq2seq.beam_search import MASKED_LOG_PROB, run_beam_search
from re3sum.rewrite.seq2seq.collator import Part
from re3sum.rewrite.seq2seq.constraint_compiler import ConstraintCompiler
from re3sum.rewrite.seq2seq.constraint_processor import ConstraintProcessor
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.network import shift_targets

CPU = torch.device("cpu")


def build_model(archive, rows, templates=2):
    retrieved = RetrievalBatch.for_training(archive, archive, Candidates.from_rows(np.array(rows)))
    torch.manual_seed(0)
    options = RewriteOptions(embedding=8, hidden=12, least_count=3, templates=templates)
    model = Seq2SeqModel.create_untrained(retrieved.corpus, options).eval()
    return model, model.create_collator(retrieved)


@pytest.fixture(scope="module")
def model_and_collator():
    return build_model(generate_example_records()["train"][:40], (np.arange(40)[:, None] + [1, 2, 3]) % 40)


@torch.no_grad()
def test_decoding_step_by_step_equals_teacher_forcing(model_and_collator):
    model, collator = model_and_collator
    batch = to_device(collator(np.arange(6)), CPU)
    expected, state = model.network.score_targets(batch).log_probs, model.network.start_decoding(batch)
    for step, targets in enumerate(batch.targets.T):
        log_probs, state = model.network.decode_step(state, shift_targets(batch.targets)[:, None, : step + 1])
        is_target = targets != PAD
        torch.testing.assert_close(log_probs.exp().sum(dim=2)[:, 0], torch.ones(6))
        torch.testing.assert_close(
            log_probs[:, 0].gather(1, targets[:, None])[is_target, 0], expected[is_target, step]
        )


@torch.no_grad()
def test_padding_gets_no_attention_and_changes_nothing(model_and_collator):
    model, collator = model_and_collator
    shortest = np.argsort(collator.lengths)[:1]
    unpadded, padded = (
        to_device(collator(rows), CPU) for rows in (shortest, np.append(shortest, np.arange(40)))
    )
    first, second = model.network.score_targets(unpadded), model.network.score_targets(padded)
    steps, words = first.attention.shape[1:]
    assert second.attention.shape[2] > words and not second.attention[0, :, words:].any()
    torch.testing.assert_close(second.log_probs[0, :steps], first.log_probs[0])


@torch.no_grad()
def test_sentence_attention_scales_whole_sentences(model_and_collator):
    model, collator = model_and_collator
    batch = to_device(collator(np.arange(1)), CPU)
    before = model.network.score_targets(batch).attention[0, 0]
    model.network.copy_attention.sentences.bias += 50
    ratios = model.network.score_targets(batch).attention[0, 0] / before
    model.network.copy_attention.sentences.bias -= 50
    by_sentence = [ratios[batch.sentences[0] == sentence_id] for sentence_id in batch.sentences.unique()]
    assert all(torch.allclose(ratio, ratio[0], rtol=1e-3) for ratio in by_sentence)
    assert ratios.max() > 1.1 * ratios.min()


def test_a_sequence_is_query_source_and_templates():
    archive = make_records(["Oil rose. Tin fell.", "Gold rose."], ["Oil <OX> up", "Gold up"], ["Why?", ""])
    _, collator = build_model(archive, [[1, -1], [0, -1]])
    batch = collator(np.arange(1))
    assert batch.parts[0].tolist() == [Part.QUERY] * 2 + [Part.SOURCE] * 6 + [Part.FIRST_TEMPLATE] * 2
    assert batch.sentences[0].tolist() == [0, 0, 1, 1, 1, 2, 2, 2, 3, 3]
    # The code in brackets is neither in the vocabulary nor in the input, so it is dropped with them.
    assert batch.targets[0].tolist() == [batch.outputs[0, 2], batch.outputs[0, 9], END]


def test_without_templates_the_batch_is_independent_of_retrieval():
    archive = generate_example_records()["train"][:10]
    batches = [build_model(archive, np.full((10, 2), row), templates=0)[1](np.arange(10)) for row in (0, 5)]
    assert all(np.array_equal(first, second) for first, second in zip(*batches, strict=True))


def make_processor(size, **overrides):
    """For one text and `size` output ids."""
    no_ids = [[PAD]]
    values = {
        "is_forbidden": [[False] * size],
        "min_lengths": [1],
        "max_lengths": [9],
        "non_final_ids": [PAD],
    }
    values |= (
        dict.fromkeys(
            ["text_ids", "negated_ids", "negative_ids", "opening_ids", "closing_ids", "boosted_ids"], no_ids
        )
        | overrides
    )
    no_repeat_ngram_size = values.pop("no_repeat_ngram_size", 2)
    return ConstraintProcessor(
        **{name: torch.tensor(value) for name, value in values.items()},
        no_repeat_ngram_size=no_repeat_ngram_size,
    )


def find_masked_ids(prefix, **overrides):
    log_probs = torch.zeros(1, 1, 9)
    make_processor(9, **overrides).process_logits(
        log_probs, torch.tensor([[[END, *prefix]]]), torch.tensor([0])
    )
    return set((log_probs[0, 0] == MASKED_LOG_PROB).nonzero()[:, 0].tolist()) - {PAD}


@torch.no_grad()
def test_a_wide_beam_equals_exhaustive_search(model_and_collator):
    model, collator = model_and_collator
    batch = to_device(collator(np.arange(1)), CPU)
    words = batch.outputs[0, :3].tolist()
    size = model.output_size + batch.outputs.shape[1]
    processor = make_processor(
        size, is_forbidden=[[output not in words for output in range(size)]], max_lengths=[3]
    )
    result = run_beam_search(model.network, batch, processor, beam_size=30, n_best=5)
    allowed = [
        hypothesis
        for size in (1, 2, 3)
        for hypothesis in product(words, repeat=size)
        if np.diff(hypothesis).all()
    ]
    log_probs = {
        hypothesis: model.network.score_targets(
            batch._replace(targets=torch.tensor([[*hypothesis, END]]))
        ).log_probs.sum()
        for hypothesis in allowed
    }
    expected = sorted(allowed, key=lambda hypothesis: -log_probs[hypothesis] / (len(hypothesis) + 1))[:5]
    assert [tuple(row[row != PAD].tolist()) for row in result.outputs[0]] == expected
    torch.testing.assert_close(
        result.log_probs[0], torch.stack([log_probs[hypothesis] for hypothesis in expected])
    )


@torch.no_grad()
def test_the_compaction_interval_does_not_change_the_hypotheses(model_and_collator, monkeypatch):
    model, collator = model_and_collator
    batch = collator(np.arange(12))
    processor = ConstraintCompiler(model)(
        batch, collator.batch, np.arange(len(batch.lengths)), True
    ).to_device(CPU)
    monkeypatch.setattr(model.network.bias, "data", 7.0 * (torch.arange(model.output_size) == END))
    results = []
    for interval in (1, 4, 999):
        monkeypatch.setitem(beam_search._COMPACTION_INTERVALS, "cpu", interval)
        outputs, log_probs, _ = run_beam_search(model.network, to_device(batch, CPU), processor, 3, 40)
        is_valid = log_probs > MASKED_LOG_PROB / 2
        results.append(([row[row != PAD].tolist() for row in outputs[is_valid]], log_probs[is_valid]))
    assert not is_valid.all()  # So a text that continued after it finished would add hypotheses.
    for hypotheses, log_probs in results[1:]:
        assert hypotheses == results[0][0]
        torch.testing.assert_close(log_probs, results[0][1])


@torch.no_grad()
def test_steps_between_compactions_do_not_synchronise_with_the_host(model_and_collator, monkeypatch):
    """A meta tensor has no values, so every operation that would wait for a GPU raises an error."""
    (model, collator), device = model_and_collator, torch.device("meta")
    batch = collator(np.arange(3))
    processor = ConstraintCompiler(model)(
        batch, collator.batch, np.arange(len(batch.lengths)), True
    ).to_device(device)
    monkeypatch.setitem(beam_search._COMPACTION_INTERVALS, "meta", 999)
    processor = SimpleNamespace(max_length=4, process_logits=processor.process_logits)
    result = run_beam_search(deepcopy(model.network).to(device), to_device(batch, device), processor, 2, 6)
    assert result.outputs.shape == (3, 6, 5)


@pytest.mark.parametrize(
    ("prefix", "text", "no_repeat_ngram_size", "expected_ids"),
    [
        ([5], [5, 6], 3, {5}),
        ([5], [5, 5], 3, set()),
        ([5, 5], [5, 5], 3, {5}),
        ([5, 6, 5], [7], 4, {5, 6}),
        ([5, 6, 7, 5], [7], 2, {5, 6}),
        ([5, 6, 7, 5], [7], 3, {5}),
        ([5, 6, 7, 8, 5, 6], [7], 3, {6, 7}),
    ],
)
def test_repeated_ngrams_are_masked(prefix, text, no_repeat_ngram_size, expected_ids):
    assert find_masked_ids(prefix, text_ids=[text], no_repeat_ngram_size=no_repeat_ngram_size) == expected_ids


def test_end_is_masked_after_a_non_final_word():
    assert END in find_masked_ids([6, 5], non_final_ids=[5])
    assert END not in find_masked_ids([5, 6], non_final_ids=[5])


def test_a_negated_word_needs_a_preceding_negative():
    assert 7 in find_masked_ids([5], negated_ids=[[7]], negative_ids=[[8]])
    assert 7 not in find_masked_ids([8, 5], negated_ids=[[7]], negative_ids=[[8]])


def test_a_boosted_word_is_boosted_until_it_is_in_the_prefix():
    log_probs = torch.zeros(1, 1, 9)
    make_processor(9, boosted_ids=[[5, 7]]).process_logits(
        log_probs, torch.tensor([[[END, 5, 6]]]), torch.tensor([0])
    )
    assert (log_probs[0, 0] > 0).nonzero()[:, 0].tolist() == [7]


@pytest.mark.parametrize(("prefix", "expected_ids"), [([5], {8}), ([7, 5], {END}), ([7, 6, 8, 5], {8})])
def test_a_bracket_is_closed_only_after_it_is_opened_and_before_the_end(prefix, expected_ids):
    assert find_masked_ids(prefix, opening_ids=[[7]], closing_ids=[[8]]) == expected_ids | {5}


def test_brackets_must_pair_up_only_where_they_do_in_the_archive_and_the_text():
    sources = ["the fair (in May) moves to the park", "step 1) of the fair moves to the park"] * 3
    model, collator = build_model(make_records(sources, ["fair (May) > park"] * 6), np.full((6, 1), -1))
    assert "(" in model.statistics.paired_brackets and "<" not in model.statistics.paired_brackets
    processor = ConstraintCompiler(model)(collator(np.arange(2)), collator.batch, np.arange(2), True)
    assert [set(row) - {PAD} for row in processor.closing_ids.tolist()] == [
        {model.vocabulary.get_ids([")"])[0]},
        set(),
    ]
