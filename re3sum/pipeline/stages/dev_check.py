"""`check-dev`: the measurements by which the `auto` preset checks its choice."""

import json

import numpy as np

from re3sum.eval.rouge import score
from re3sum.eval.significance import paired_test
from re3sum.neural.batches import sample_evenly
from re3sum.pipeline.model_steps import DEV_CHECK_FILE
from re3sum.pipeline.stages.compare import build_baselines
from re3sum.pipeline.stages.rewrite import generate_predictions, open_generator
from re3sum.pipeline.stages.tables import find_scorable_rows, read_texts_and_archive
from re3sum.pipeline.steps import StepContext
from re3sum.rewrite.selection.calibration import MIN_DEV_ROWS
from re3sum.storage.tables import read_candidates

_MAX_ROWS = {"default": 200, "pretrained": 80}
_DEFECT_REASONS = frozenset(
    ("contradicts_text", "not_entailed", "constraint_violation", "extractive_fallback")
)


def check_rewriter(context: StepContext) -> None:
    dev, archive = read_texts_and_archive(context)
    rows, options = find_scorable_rows(dev), context.settings.decode
    results: dict[str, float] = {"row_count": len(rows)}
    if len(rows) >= MIN_DEV_ROWS:
        rows = rows[sample_evenly(len(rows), _MAX_ROWS[context.settings.rewrite.model])]
        dev, candidates = dev.take(rows), read_candidates(context.inputs["candidates"])[rows]
        generator = open_generator(context)

        def compute_rouge(summaries: list[str]) -> np.ndarray:
            return score(summaries, dev["references"].to_pylist()).f1("rouge1")

        predictions, without_templates = (
            list(generate_predictions(generator, dev, archive, candidates, variant))
            for variant in (options, options.model_copy(update={"templates": False}))
        )
        rouge = compute_rouge([prediction.text for prediction in predictions])
        gain = paired_test(rouge, compute_rouge([prediction.text for prediction in without_templates]))
        baselines = [
            *build_baselines(dev, archive).values(),
            archive["summary"].take(candidates.rows[:, 0].clip(0)).to_pylist(),
        ]
        results = {
            "row_count": len(rows),
            "rouge": float(rouge.mean()),
            "baseline_rouge": max(float(compute_rouge(summaries).mean()) for summaries in baselines),
            "sound_fraction": sum(_DEFECT_REASONS.isdisjoint(item.review_reasons) for item in predictions)
            / len(rows),
            "template_gain": gain.difference,
            "template_p_value": gain.p_value,
        }
    (context.directory / DEV_CHECK_FILE).write_text(json.dumps(results))
