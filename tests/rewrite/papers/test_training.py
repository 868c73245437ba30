"""The papers' models on synthetic tasks with known solutions."""

import numpy as np
import pytest
import torch

from re3sum.neural.options import TrainOptions
from re3sum.neural.weights import load_metadata
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.model import PaperModel
from re3sum.rewrite.papers.rewriter import PaperRewriter
from re3sum.rewrite.papers.scaling import scale_learning_rate, scale_sizes
from re3sum.rewrite.papers.sentences import SentenceSpans
from re3sum.rewrite.papers.skip_thought import pretrain_skip_thought
from re3sum.rewrite.papers.training import (
    create_joint_reranker,
    create_separate_reranker,
    initialize_weights,
    select_training_templates,
    train_paper_model,
)
from re3sum.rewrite.registry import create_generator
from tests.paper_models import collate_rows, make_retrieval_batch, make_settings

COLOURS, ANIMALS = ["red", "blue", "green"], ["cat", "dog", "owl"]
WORDS = [consonant + vowel + "x" for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def sample_rows(row_count):
    """(colour, another colour, animal, any animal, 0 or 1) per row."""
    rng = np.random.default_rng(row_count)
    return [
        (*rng.permutation(COLOURS)[:2], *rng.choice(ANIMALS, 2), rng.integers(2)) for _ in range(row_count)
    ]


def make_reordering_task(row_count):
    """The summary is the source's two variable words, reversed."""
    rows = sample_rows(row_count)
    sources = [f"{'so ' * flag}the {colour} one is a {animal}" for colour, _, animal, _, flag in rows]
    return make_retrieval_batch(sources, [f"{animal} {colour}" for colour, _, animal, _, _ in rows])


def make_template_task(row_count):
    """The animal is only in the template with the source's colour, which has rank 1 in half of the rows."""
    rows = sample_rows(row_count)
    templates = [f"{colour} {animal}" for colour in COLOURS for animal in ANIMALS]
    summaries = [f"{colour} {animal}" for colour, _, animal, _, _ in rows]
    candidate_rows = [
        [templates.index(summary), templates.index(f"{other_colour} {other_animal}")][:: 1 - 2 * flag]
        for summary, (_, other_colour, _, other_animal, flag) in zip(summaries, rows, strict=True)
    ]
    return make_retrieval_batch(
        [f"it is {row[0]}" for row in rows], summaries, None, templates, candidate_rows
    )


def make_query_task(row_count):
    """The query selects the sentence that is the summary."""
    rows, queries = sample_rows(row_count), ["colour", "animal"] * (row_count // 2)
    summaries = [row[2 * (index % 2)] for index, row in enumerate(rows)]
    return make_retrieval_batch([f"{row[0]} . {row[2]}" for row in rows], summaries, queries)


def make_single_source_task(row_count):
    """Only the query varies, and it reaches the decoder only through the sentence attention."""
    queries = ["colour", "animal"] * (row_count // 2)
    return make_retrieval_batch(["red . cat"] * row_count, ["red", "cat"] * (row_count // 2), queries)


def train_and_summarize(settings, retrieved, test_batch, directory, epochs, rate):
    options = TrainOptions(epochs=epochs, batch=24, optimiser="adam", rate=rate, average=False)
    torch.manual_seed(0)
    model, reranker = PaperModel.create_untrained(retrieved.corpus, settings.rewrite), None
    if settings.rerank.model == "joint":
        reranker = create_joint_reranker(model, settings.rerank.loss)
    train_paper_model(model, reranker, retrieved, None, options, directory)
    if settings.rerank.model == "bilinear":
        reranker = create_separate_reranker(model.vocabulary, settings.rewrite, settings.rerank.loss, None)
        reranker.fit_network(retrieved, None, options, directory / "reranker")
    if reranker:
        test_batch = test_batch.sort_by_scores(reranker.score_candidates(test_batch))
    predictions = create_generator(PaperRewriter(model)).generate_summaries(test_batch, settings.decode)
    return [prediction.text for prediction in predictions]


@pytest.mark.parametrize(
    ("preset", "recipe", "make_task"),
    [
        ("seq2seq", "paper", make_reordering_task),
        ("re3sum", "paper", make_template_task),
        ("re3sum", "scaled", make_template_task),
        ("re3sum-pipeline", "paper", make_template_task),
        ("nema", "paper", make_query_task),
        ("kimura-1", "scaled", make_query_task),
        ("kimura-2", "scaled", make_query_task),
        ("kimura-3", "paper", make_single_source_task),
    ],
)
def test_preset_learns_a_task_that_needs_its_mechanism(preset, recipe, make_task, tmp_path):
    size, rate = (64, 0.012) if make_settings(preset).rewrite.model == "re3sum" else (32, 0.008)
    settings = make_settings(
        preset, recipe, dropout=0, input_dropout=0, layers=1, embedding=size, hidden=size
    )
    test_batch = make_task(40)
    summaries = train_and_summarize(settings, make_task(240), test_batch, tmp_path, 9, rate)
    assert summaries == test_batch.texts["summary"].to_pylist()


@pytest.mark.parametrize(("preset", "epochs"), [("re3sum", 40), ("kimura-3", 25)])
def test_network_overfits_200_random_pairs(preset, epochs, tmp_path):
    """No summary word is in its source, so the only solution is memorization."""
    rng = np.random.default_rng(0)
    sources = [" ".join(rng.choice(WORDS[:50], 3, replace=False)) for _ in range(200)]
    summaries = [" ".join(rng.choice(WORDS[50:], 2, replace=False)) for _ in range(200)]
    retrieved = make_retrieval_batch(sources, summaries)
    settings = make_settings(preset, "scaled", dropout=0, input_dropout=0, embedding=48, hidden=48)
    actual = train_and_summarize(settings, retrieved, retrieved, tmp_path, epochs, 0.02)
    assert np.mean(np.array(actual) == summaries) >= 0.95


@pytest.mark.parametrize("preset", ["seq2seq", "nema"])
def test_copy_loss_generalizes_to_words_that_no_summary_has(preset, tmp_path):
    def make_task(row_count, words):
        rng = np.random.default_rng(row_count)
        rows = [rng.choice(words, 3, replace=False) for _ in range(row_count)]
        return make_retrieval_batch([" ".join(row) for row in rows], [f"{row[1]} {row[2]}" for row in rows])

    settings, test_batch = make_settings(preset, "scaled", embedding=32, hidden=32), make_task(20, WORDS[60:])
    summaries = train_and_summarize(settings, make_task(240, WORDS[:60]), test_batch, tmp_path, 8, 0.01)
    assert summaries == test_batch.texts["summary"].to_pylist()


def test_reranker_learns_a_planted_ranking_on_held_out_rows(tmp_path):
    """The reference is the source's first two words. Of 8 candidates, only the planted one contains both."""

    def make_task(row_count):
        rng = np.random.default_rng(row_count)
        rows, best_columns = (
            [rng.permutation(WORDS[:24]) for _ in range(row_count)],
            rng.integers(8, size=row_count),
        )
        templates = [
            " ".join(row[2 * ((column - best_column) % 8) :][:2])
            for row, best_column in zip(rows, best_columns, strict=True)
            for column in range(8)
        ]
        sources, summaries = ([" ".join(row[:length]) for row in rows] for length in (6, 2))
        candidate_rows = np.arange(8 * row_count).reshape(-1, 8).tolist()
        return make_retrieval_batch(sources, summaries, None, templates, candidate_rows), best_columns

    (retrieved, _), (test_batch, expected) = make_task(600), make_task(100)
    settings = make_settings("re3sum-pipeline", "scaled", embedding=32, hidden=64)
    torch.manual_seed(0)
    vocabulary = PaperModel.create_untrained(retrieved.corpus, settings.rewrite).vocabulary
    reranker = create_separate_reranker(vocabulary, settings.rewrite, settings.rerank.loss, None)
    reranker.fit_network(retrieved, None, settings.train.model_copy(update={"epochs": 5}), tmp_path / "state")
    assert np.mean(reranker.score_candidates(test_batch).argmax(axis=1) == expected) >= 0.9


def test_max_template_has_the_highest_rouge_and_then_the_lowest_retrieval_rank():
    retrieved = Candidates.from_rows(np.array([[5, 6, 7], [8, -1, -1], [-1, -1, -1]]))
    reranked = retrieved.sort_by_scores(np.array([[0.1, 0.2, 0.3]] * 3))
    rouge = np.array([[0.5, 0.5, 0.1], [0, 0, 0], [0, 0, 0]])
    assert select_training_templates(reranked, rouge, "max").rows[:, 0].tolist() == [6, 8, -1]


@pytest.mark.parametrize(
    ("model", "hidden", "row_count", "expected_sizes", "expected_rate"),
    [
        ("re3sum", 0, 2, (96, 128), 0.008),
        ("nema", 0, 15_000, (96, 64), 0.008),
        ("re3sum", 0, 3_800_000, (384, 512), 0.002),
        ("re3sum", 100, 60_000, (192, 100), 0.008),
    ],
)
def test_automatic_sizes_grow_with_the_archive(model, hidden, row_count, expected_sizes, expected_rate):
    options = RewriteOptions(model=model, embedding=0, hidden=hidden)
    scaled = scale_sizes(options, row_count)
    assert (scaled.embedding, scaled.hidden) == expected_sizes
    assert scale_learning_rate(TrainOptions(rate=0.008), options, row_count).rate == expected_rate


def test_skip_thought_predicts_adjacent_sentences_and_transfers_to_any_vocabulary(tmp_path):
    sources = [f"{colour} . {animal} ." for colour, animal in zip(COLOURS, ANIMALS, strict=True)] * 4
    options = make_settings("kimura-1", sentence_epochs=25, hidden=32).rewrite
    retrieved = make_retrieval_batch(sources, ["owl"] * 12)
    pretrain_skip_thought(retrieved, options, 0, None, tmp_path, tmp_path / "checkpoint")
    # A decoder that ignored the sentence vector would have a loss of ln(3) on the first of its three tokens.
    assert load_metadata(tmp_path)["history"][-1]["train"] < np.log(3) / 3

    sentence_vectors = []
    for summary in ("owl", "cat"):  # Two vocabularies in different orders.
        retrieved = make_retrieval_batch(sources, [summary] * 12)
        model = PaperModel.create_untrained(retrieved.corpus, options)
        initialize_weights(model, None, tmp_path)
        batch = collate_rows(model, retrieved)
        sentence_vectors.append(model.network.reader(batch, SentenceSpans.from_batch(batch)))
    torch.testing.assert_close(*sentence_vectors)


def test_tournament_keeps_the_better_of_two_sampled_templates():
    torch.manual_seed(0)
    candidates = Candidates.from_rows(np.tile([0, 1, 2, -1], (4_000, 1)))
    rouge = np.tile([0.1, 0.2, 0.3, 0.9], (4_000, 1))
    counts = np.bincount(select_training_templates(candidates, rouge, "tournament").rows[:, 0])
    first_two_probability = 6 / 11 * 3 / 5 + 3 / 11 * 6 / 8
    np.testing.assert_allclose(
        counts / 4_000, [0, first_two_probability, 1 - first_two_probability], atol=0.03
    )
