"""Applies the controls to a batch of predictions. Rows that already meet them are not decoded again."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Hypothesis, Prediction, Steering, SupportsScoring, SupportsSteering
from re3sum.rewrite.constraints.base import Violation
from re3sum.rewrite.constraints.checker import SummaryChecker, check_words
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.selection.generator import SummaryGenerator, hide_templates
from re3sum.summarizer.archive_sample import ArchiveSample
from re3sum.summarizer.controls import Controls
from re3sum.summarizer.steering.boundaries import BoundaryModel
from re3sum.summarizer.steering.editing import is_label, list_unmet_controls
from re3sum.summarizer.steering.pool import CandidatePool
from re3sum.summarizer.steering.selection import CandidateSelector
from re3sum.text.words import tokenize_text

_MIN_BEAM, _BEAM_PER_ALTERNATIVE = 16, 5

type StyleFunction = Callable[[str], str]


def apply_controls(
    generator: SummaryGenerator,
    batch: RetrievalBatch,
    options: DecodeOptions,
    predictions: Sequence[Prediction],
    controls: Sequence[Controls],
    style_functions: Sequence[StyleFunction],  # One per text: applies the style rules to a hypothesis.
    archive: ArchiveSample,
) -> list[Prediction]:
    results, rows_by_beam = list(predictions), defaultdict(list)
    for row, (prediction, row_controls) in enumerate(zip(predictions, controls, strict=True)):
        if prediction.text and (
            row_controls.alternatives > 1 or list_unmet_controls(prediction.text, row_controls)
        ):
            # By row, so that a result does not depend on the other texts' controls.
            rows_by_beam[
                max(options.beam, _MIN_BEAM, _BEAM_PER_ALTERNATIVE * row_controls.alternatives)
            ].append(row)
    for beam, rows in rows_by_beam.items():
        selected = _search_rows(
            generator,
            batch.select_rows(np.array(rows)),
            options.model_copy(update={"beam": beam}),
            [predictions[row] for row in rows],
            [controls[row] for row in rows],
            [style_functions[row] for row in rows],
            archive,
        )
        for row, prediction in zip(rows, selected, strict=True):
            results[row] = prediction._replace(explanation=predictions[row].explanation)
    return results


def _search_rows(
    generator: SummaryGenerator,
    batch: RetrievalBatch,
    options: DecodeOptions,
    predictions: Sequence[Prediction],
    controls: Sequence[Controls],
    style_functions: Sequence[StyleFunction],
    archive: ArchiveSample,
) -> Iterator[Prediction]:
    checker, sources = generator.create_checker(batch, options), batch.texts["source"].to_pylist()

    def filter_hypotheses(index: int, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
        valid: dict[str, Hypothesis] = {}
        for hypothesis in hypotheses:
            if not (checked := checker.check_summary(index, hypothesis.text)).violations:
                text = style_functions[index](checked.text)
                valid.setdefault(text, hypothesis._replace(text=text))
        return list(valid.values())

    nbest_lists = generator.generate_hypotheses(batch, options)
    steered_lists = _generate_steered_hypotheses(generator, batch, options, controls)
    pools = []
    for index, prediction in enumerate(predictions):
        precedents = [style_functions[index](pair.summary) for pair in checker.get_context(index).precedents]
        pools.append(
            CandidatePool(
                sources[index],
                prediction.text,
                controls[index],
                filter_hypotheses(index, nbest_lists[index]),
                [hypothesis.text for hypothesis in filter_hypotheses(index, steered_lists[index])],
                BoundaryModel(sources[index], precedents, generator.statistics.non_final_keys, archive),
                style_functions[index],
            )
        )
    log_probs = None
    if isinstance(generator.rewriter, SupportsScoring):
        log_probs = generator.rewriter.score_summaries(
            hide_templates(batch, options), [pool.list_scoring_inputs() for pool in pools]
        )
    threshold = (
        generator.calibration.review_threshold
        if options.review_threshold == "auto"
        else options.review_threshold
    )
    for index, pool in enumerate(pools):
        selector = CandidateSelector(
            pool,
            log_probs[index] if log_probs else None,
            partial(_find_violations, checker, index),
            partial(generator.is_contradicted, sources[index], options=options),
        )
        result = selector.select_prediction(predictions[index])
        if result.confidence < threshold and "low_confidence" not in result.review_reasons:
            result = result._replace(review_reasons=(*result.review_reasons, "low_confidence"))
        yield result


def _find_violations(checker: SummaryChecker, row_index: int, text: str) -> list[Violation]:
    return check_words(checker.constraints, checker.get_context(row_index), tokenize_text(text))[1]


def _generate_steered_hypotheses(
    generator: SummaryGenerator, batch: RetrievalBatch, options: DecodeOptions, controls: Sequence[Controls]
) -> list[Sequence[Hypothesis]]:
    nbest_lists: list[Sequence[Hypothesis]] = [()] * len(batch)
    steering = [
        Steering("" if is_label(control.prefix) else control.prefix, control.require, control.forbid)
        for control in controls
    ]
    rows = np.flatnonzero(list(map(any, steering)))
    if len(rows) and isinstance(generator.rewriter, SupportsSteering):
        steered = generator.rewriter.generate_steered_hypotheses(
            hide_templates(batch.select_rows(rows), options), options, [steering[row] for row in rows]
        )
        for row, nbest in zip(rows, steered, strict=True):
            nbest_lists[row] = nbest
    return nbest_lists
