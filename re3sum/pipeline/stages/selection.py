"""The steps that prepare hypothesis selection: fetching the entailment model, and calibrating on dev."""

import shutil
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from re3sum.neural.batches import sample_evenly
from re3sum.pipeline.stages.rewrite import open_generator, select_templates
from re3sum.pipeline.stages.tables import find_scorable_rows
from re3sum.pipeline.steps import StepContext
from re3sum.progress import log
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.options import DEFAULT_ENTAILMENT_MODEL, DecodeOptions
from re3sum.rewrite.selection.calibration import MIN_DEV_ROWS
from re3sum.rewrite.selection.fitting import fit_selection, fit_thresholds
from re3sum.rewrite.selection.labels import LabelModel
from re3sum.rewrite.seq2seq.rewriter import Seq2SeqRewriter
from re3sum.storage.tables import read_candidates, read_table

_THRESHOLD_ROWS, _LABEL_ROWS = 300, 1_000
# The row count and the options for calibration. They are fixed, so that `decode` never changes the model.
_SEQ2SEQ_BUDGET, _OTHER_BUDGET = (2_000, DecodeOptions()), (200, DecodeOptions(beam=4))
_PROMPTED_BUDGET = 100, DecodeOptions(beam=1)


def fetch_entailment_model(context: StepContext) -> None:
    from re3sum.neural.entailment import METADATA_FILE

    name, directory = context.get_model_name("entailment.model"), context.directory / "entailment"
    if Path(name, METADATA_FILE).exists():  # Already converted, as in another model's directory.
        shutil.copytree(name, directory, dirs_exist_ok=True)
        return
    from re3sum.neural.entailment_export import export_entailment_model

    export_entailment_model(DEFAULT_ENTAILMENT_MODEL if name == "auto" else name, directory)


def calibrate_selection(context: StepContext) -> None:
    generator = open_generator(context)
    archive, dev = read_table(context.inputs["archive"]), read_table(context.inputs["dev"])

    def sample_batch(split: str, texts: pa.Table, max_count: int) -> tuple[RetrievalBatch, list[str]]:
        rows = find_scorable_rows(texts)
        rows = rows[sample_evenly(len(rows), max_count)]
        sample, candidates = texts.take(rows), read_candidates(context.inputs[f"{split} candidates"])[rows]
        candidates = select_templates(generator, sample, archive, candidates)
        return RetrievalBatch.for_inference(sample, archive, candidates), sample["summary"].to_pylist()

    labels = LabelModel()
    if generator.rewriter.template_count:
        labels = LabelModel.fit_weights(*sample_batch("train", archive, _LABEL_ROWS))
    if (row_count := len(find_scorable_rows(dev))) < MIN_DEV_ROWS:
        log.warning(
            f"The confidence is uncalibrated: dev has {row_count} rows, and fitting needs {MIN_DEV_ROWS}."
        )
        thresholds = fit_thresholds(*sample_batch("train", archive, _THRESHOLD_ROWS), generator.verifier)
        calibration = replace(thresholds, labels=labels)
    else:
        thresholds = fit_thresholds(*sample_batch("dev", dev, _THRESHOLD_ROWS), generator.verifier)
        max_count, options = (
            _SEQ2SEQ_BUDGET if isinstance(generator.rewriter, Seq2SeqRewriter) else _OTHER_BUDGET
        )
        if context.settings.rewrite.model == "prompted":
            max_count, options = _PROMPTED_BUDGET
        generator = replace(generator, calibration=replace(thresholds, labels=labels))
        calibration = fit_selection(generator, *sample_batch("dev", dev, max_count), options)
    calibration.save(context.directory / "calibration.json")
