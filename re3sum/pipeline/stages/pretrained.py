"""The steps of the `pretrained` preset: fetching the base model, and fine-tuning it."""

from re3sum.pipeline.stages.training_data import load_training_batches
from re3sum.pipeline.steps import StepContext
from re3sum.rewrite.pretrained import model_files
from re3sum.rewrite.pretrained.schedule import choose_dev_row_count
from re3sum.rewrite.pretrained.training import fine_tune


def fetch_base_model(context: StepContext) -> None:
    model_files.fetch_model(context.get_model_name("rewrite.base_model"), context.directory / "base")


def train_pretrained(context: StepContext) -> None:
    settings = context.settings
    max_dev_rows = choose_dev_row_count(bool(settings.rewrite.lora_rank))
    batch, dev = load_training_batches(context, max_dev_rows=max_dev_rows)
    directory, checkpoint = context.directory / "rewriter", context.scratch / "checkpoint"
    fine_tune(batch, dev, settings.rewrite, settings.train, context.inputs["base"], directory, checkpoint)
