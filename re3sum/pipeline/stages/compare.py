"""`eval`: the five template types alone and rewritten, the baselines, and the papers' statistics."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from re3sum.corpus.records import build_search_texts
from re3sum.eval.example_choices import compare_example_choices
from re3sum.eval.faithfulness import compute_faithfulness_metrics
from re3sum.eval.quality import compute_statistics, group_by_length
from re3sum.eval.rouge import METRICS, Scores, score
from re3sum.eval.significance import interval, paired_test
from re3sum.eval.span_errors import find_span_errors
from re3sum.pipeline.inference import score_candidates
from re3sum.pipeline.stages.tables import find_scorable_rows, read_texts_and_archive
from re3sum.pipeline.steps import StepContext
from re3sum.retrieval import template_types
from re3sum.retrieval.batch import RetrievalBatch, compute_true_rouge
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.duplicates import mask_near_copies
from re3sum.retrieval.template_types import TEMPLATE_TYPES
from re3sum.rewrite.base import SupportsPerplexity
from re3sum.storage.tables import read_candidates, read_table, write_table
from re3sum.text.excerpts import count_words, extract_excerpts, extract_lead

_BASELINES = ("lead", "query_extract")
_ORACLES = ("max", "optimal")
_LENGTH_SAMPLE_SIZE = 10_000
_LABEL_SAMPLE_SIZE = 100_000  # Archived pairs that are searched for labels, such as tickers.


def compare_templates(context: StepContext) -> None:
    texts, archive = read_texts_and_archive(context)
    rows = find_scorable_rows(texts)
    comparison: dict[str, Any] = {
        "split": context.split,
        "rows": len(rows),
        "unscored": len(texts) - len(rows),
    }
    if len(rows):
        texts, reranked = texts.take(rows), read_candidates(context.inputs["candidates"])[rows]
        predictions = read_table(context.inputs["summaries"])
        verdicts = (
            read_table(path)[0]
            if (path := context.inputs.get("verdicts"))
            else pa.nulls(len(predictions), pa.bool_())
        )
        predictions = predictions.append_column("is_contradicted", verdicts).take(rows)
        comparison |= _evaluate_rows(context, texts, archive, reranked, predictions)
    (context.directory / "comparison.json").write_text(json.dumps(comparison, indent=1))


def _evaluate_rows(
    context: StepContext, texts: pa.Table, archive: pa.Table, reranked: Candidates, predictions: pa.Table
) -> dict[str, Any]:
    # Imported here, so that `compute_metrics` can pool folds without loading torch.
    from re3sum.pipeline.stages.prompted import iterate_example_variants
    from re3sum.pipeline.stages.rewrite import generate_predictions, open_generator
    from re3sum.rewrite.prompted.rewriter import PromptedRewriter

    generator, summaries = open_generator(context), predictions["summary"].to_pylist()
    rewriter = generator.rewriter
    columns = {name: texts[name] for name in ("id", "source", "query")} | {
        "reference": texts["summary"],
        "summary": summaries,
        **{
            name: predictions[name]
            for name in ("confidence", "needs_review", "review_reasons", "is_contradicted")
        },
        "rouge1": score(summaries, texts["references"].to_pylist()).f1("rouge1"),
        "near_copy": mask_near_copies(texts, archive, reranked.rows, context.settings.retrieval.near_copy),
        "predicted_rouge": reranked.scores[:, 0],
        "template_rouge": compute_true_rouge(texts, archive, reranked.rows[:, :1])[:, 0],
    }
    for system, candidates in _build_candidate_lists(context, texts, archive, reranked).items():
        top_rows = columns[f"{system}_row"] = candidates.rows[:, 0]
        columns[f"{system}_template"] = (
            archive["summary"].take(pa.array(top_rows, mask=top_rows < 0)).fill_null("")
        )
        system_predictions = generate_predictions(
            generator, texts, archive, candidates, context.settings.decode, system in _ORACLES
        )
        columns[f"{system}_summary"] = (
            summaries
            if system == "rerank" or not rewriter.template_count
            else [prediction.text for prediction in system_predictions]
        )
    if isinstance(rewriter, PromptedRewriter) and rewriter.template_count:
        for name, candidates in iterate_example_variants(texts, archive, reranked, rewriter.template_count):
            variant = generate_predictions(generator, texts, archive, candidates, context.settings.decode)
            is_own = name == rewriter.options.selection
            columns[f"{name}_summary"] = summaries if is_own else [prediction.text for prediction in variant]
    outputs = pa.table(
        columns | build_baselines(texts, archive) | _count_span_errors(summaries, texts, archive)
    )
    write_table(outputs, context.directory / "outputs.parquet")
    perplexity = None
    if isinstance(rewriter, SupportsPerplexity):
        perplexity = rewriter.compute_perplexity(RetrievalBatch.for_training(texts, archive, reranked))
    model_metrics = {"perplexity": perplexity, "confidence_calibrated": generator.calibration.is_fitted}
    return compute_metrics(outputs, texts["references"].to_pylist()) | model_metrics


def _count_span_errors(summaries: list[str], texts: pa.Table, archive: pa.Table) -> dict[str, np.ndarray]:
    sample = archive[:: len(archive) // _LABEL_SAMPLE_SIZE + 1]
    sources, archive_sources = (build_search_texts(table).to_pylist() for table in (texts, sample))
    counts = {f"{error_type}_spans": np.zeros(len(texts), np.int32) for error_type in ("unsupported", "cut")}
    for error in find_span_errors(summaries, sources, sample["summary"].to_pylist(), archive_sources):
        counts[f"{error.kind}_spans"][error.row_index] += 1
    return counts


def compute_metrics(outputs: pa.Table, references: list[list[str]]) -> dict[str, Any]:
    """Return every metric that can be computed from `outputs.parquet`."""
    columns = {
        "alone": {system: f"{system}_template" for system in TEMPLATE_TYPES},
        "rewritten": {system: f"{system}_summary" for system in TEMPLATE_TYPES},
        "baselines": {name: name for name in _BASELINES if name in outputs.column_names},
    }
    scores = {
        table: {system: score(outputs[name].to_pylist(), references) for system, name in systems.items()}
        for table, systems in columns.items()
    }

    def map_scores(function: Any) -> dict[str, Any]:
        return {
            table: {system: function(system_scores) for system, system_scores in systems.items()}
            for table, systems in scores.items()
        }

    model_scores, sources = scores["rewritten"]["rerank"], outputs["source"].to_pylist()
    is_near_copy, lengths = outputs["near_copy"].to_numpy(), list(map(count_words, sources))
    confidence_order = np.argsort(-outputs["confidence"].to_numpy(), kind="stable")
    groups = zip(*(group_by_length(lengths, model_scores.f1(name)) for name in METRICS[:3]), strict=True)
    gain = paired_test(model_scores.f1("rouge1"), scores["rewritten"]["random"].f1("rouge1"))

    def compute_group_interval(group: dict[str, Any]) -> tuple[float, float]:
        is_in_group = np.clip(lengths, group["shortest"], group["longest"]) == lengths
        return interval(model_scores.f1("rouge1")[is_in_group])

    return map_scores(Scores.headline) | {
        "oracles": _ORACLES,
        "scoring": model_scores.settings.signature,
        "intervals": map_scores(
            lambda system_scores: {name: interval(system_scores.f1(name)) for name in METRICS[:3]}
        ),
        "recall": map_scores(
            lambda system_scores: {name: float(system_scores.recall(name).mean()) for name in METRICS[:3]}
        ),
        "recall_intervals": map_scores(lambda system_scores: interval(system_scores.recall("rouge1"))),
        "examples": compare_example_choices(outputs, references),
        "gain_over_random": gain._asdict(),
        "statistics": {
            name: compute_statistics(outputs[column].to_pylist(), sources, outputs["reference"].to_pylist())
            for name, column in (("template", "rerank_template"), ("summary", "summary"))
        },
        "by_length": [
            rouge1
            | {
                "rouge2": rouge2["mean"],
                "rougeL": rouge_l["mean"],
                "interval": compute_group_interval(rouge1),
            }
            for rouge1, rouge2, rouge_l in groups
        ],
        "by_confidence": [
            float(model_scores.f1("rouge1")[half].mean())
            for half in np.array_split(confidence_order, 2)
            if len(half)
        ],
        "faithfulness": compute_faithfulness_metrics(outputs),
        "near_copies": int(is_near_copy.sum()),
        "without_near_copies": None
        if is_near_copy.all()
        else map_scores(lambda system_scores: _compute_masked_f1(system_scores, ~is_near_copy)),
        "intervals_without_near_copies": None
        if is_near_copy.all()
        else map_scores(lambda system_scores: interval(system_scores.f1("rouge1")[~is_near_copy])),
    }


def _compute_masked_f1(scores: Scores, mask: np.ndarray) -> dict[str, float]:
    return replace(scores, table=scores.table[mask]).headline()


def _build_candidate_lists(
    context: StepContext, texts: pa.Table, archive: pa.Table, reranked: Candidates
) -> dict[str, Candidates]:
    from re3sum.rerank.registry import load_reranker

    random_candidates = template_types.select_random(
        len(texts), len(archive), reranked.rows.shape[1], context.settings.train.seed
    )
    # The rewriter reads predicted scores, so the random templates need them too.
    if "reranker" in context.inputs:
        reranker = load_reranker(context.inputs["reranker"], context.settings.rerank.model, context.loader)
        random_candidates = replace(
            random_candidates,
            scores=score_candidates(
                reranker, RetrievalBatch.for_inference(texts, archive, random_candidates)
            ),
        )
    return {
        "random": random_candidates,
        "first": template_types.select_first(reranked),
        "rerank": reranked,
        "max": template_types.select_max_oracle(texts, archive, reranked),
        "optimal": template_types.select_optimal_oracle(texts, archive, reranked),
    }


def build_baselines(texts: pa.Table, archive: pa.Table) -> dict[str, list[str]]:
    """Each baseline has the mean length of the archive's summaries."""
    sample = archive["summary"][:: len(archive) // _LENGTH_SAMPLE_SIZE + 1].to_pylist()
    word_count = max(round(np.mean([count_words(summary) for summary in sample])), 1)
    sources, queries = texts["source"].to_pylist(), texts["query"].to_pylist()
    baselines = {"lead": [extract_lead(source, word_count) for source in sources]}
    if any(queries):
        baselines["query_extract"] = [
            extract_lead(text, word_count)
            for text in extract_excerpts(sources, queries, max(2 * word_count, 40))
        ]
    return baselines
