"""`judge`: whether a second entailment model finds that a summary contradicts its text."""

import pyarrow as pa

from re3sum.neural.batches import sample_evenly
from re3sum.neural.entailment_export import TorchEntailmentModel
from re3sum.pipeline.steps import StepContext
from re3sum.progress import track_progress
from re3sum.rewrite.options import DEFAULT_JUDGE_MODEL
from re3sum.rewrite.selection.verification import build_claim_pairs
from re3sum.storage.tables import read_table, write_table

_MAX_ROWS = 200
_MAX_CLAIMS = 400  # Bounds the time for summaries of many sentences.


def judge_summaries(context: StepContext) -> None:
    """A verdict is null for a row outside the sample, or in a language that the judge does not support."""
    name = context.get_model_name("entailment.judge_model")
    judge = TorchEntailmentModel(DEFAULT_JUDGE_MODEL if name == "auto" else name, "entailment.judge_model")
    sources = read_table(context.inputs["texts"])["source"]
    summaries = read_table(context.inputs["summaries"])["summary"]
    verdicts: list[bool | None] = [None] * len(sources)
    claim_count = 0
    for row in track_progress(sample_evenly(len(sources), _MAX_ROWS).tolist(), "judging"):
        source, summary = sources[row].as_py(), summaries[row].as_py()
        if claim_count < _MAX_CLAIMS and judge.supports_language(source):
            pairs = list(build_claim_pairs(judge, source, summary))
            verdicts[row] = any(judge.classify_pair(*pair)[1] > 0.5 for pair in pairs)
            claim_count += len(pairs)
    write_table(
        pa.table({"is_contradicted": pa.array(verdicts, pa.bool_())}), context.directory / "verdicts.parquet"
    )
