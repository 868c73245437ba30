"""A finished run, opened so that its models can be timed on its own rows."""

from dataclasses import replace
from pathlib import Path

from measuring import time_call

from re3sum.neural.training import train_model
from re3sum.pipeline.results import Results
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.papers.training import create_training_task
from re3sum.rewrite.registry import create_generator, load_generator
from re3sum.rewrite.seq2seq.objective import create_rewriter_task
from re3sum.rewrite.seq2seq.rewriter import Seq2SeqRewriter
from re3sum.storage.bundle import Bundle
from re3sum.storage.tables import read_candidates, read_table

BEAM_SIZE = 5


class Trial:
    def __init__(self, work_directory: Path, batch_size: int, scratch_directory: Path) -> None:
        self.batch_size, self.scratch_directory = batch_size, scratch_directory
        self.results, self.bundle = Results.open(work_directory), Bundle.open(work_directory)
        table_directory = self.results.get_directory("prepare")
        self.tables = {
            split: read_table(table_directory / f"{split}.parquet") for split in ("train", "dev", "test")
        }
        # Without the entailment model, which has no counterpart in other toolkits.
        self.generator = load_generator(
            self.bundle.get_path("rewriter"), self.bundle.get_path("calibration.json")
        )
        self.rewriter = self.generator.rewriter

    def load_candidates(self, split: str, stage: str) -> Candidates:
        return read_candidates(self.results.get_directory(f"{stage}-{split}") / "candidates")

    def load_batch(self, split: str, stage: str = "rerank") -> RetrievalBatch:
        return RetrievalBatch.for_training(
            self.tables[split], self.tables["train"], self.load_candidates(split, stage)
        )

    def generate_summaries(self, split: str, rewriter: Seq2SeqRewriter | None = None) -> list[str]:
        options = self.results.settings.decode.model_copy(update={"beam": BEAM_SIZE})
        generator = create_generator(rewriter) if rewriter else self.generator
        return [
            prediction.text for prediction in generator.generate_summaries(self.load_batch(split), options)
        ]

    def time_training(self, row_count: int, epoch_count: int = 1) -> tuple[float, float]:
        """Pairs a second, and the first epoch's loss. This changes the rewriter's weights in memory."""
        model, retrieved = self.rewriter.model, self.load_batch("train")
        is_default = model.options.model == "default"
        task = (
            create_rewriter_task(model, retrieved)
            if is_default
            else create_training_task(model, None, retrieved)
        )

        def train_subset(name: str, max_row_count: int, epochs: int) -> list[dict]:
            options = self.results.settings.train.model_copy(
                update={"epochs": epochs, "batch": self.batch_size}
            )
            subset = replace(task, lengths=task.lengths[:max_row_count])
            return train_model(model, subset, None, options, self.scratch_directory / name, "rewriter")

        train_subset("warmup", 2 * self.batch_size, 1)
        history, seconds = time_call(lambda: train_subset("timed", row_count, epoch_count))
        return len(task.lengths[:row_count]) * epoch_count / seconds, history[0]["train"]
