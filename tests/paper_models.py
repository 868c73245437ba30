"""Small papers' models and batches for tests. All data is invented and model-written."""

import numpy as np
import torch
from torch import nn

from re3sum.corpus.records import make_records
from re3sum.neural.devices import to_device
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.papers.model import PaperModel
from re3sum.settings.presets import resolve_preset
from re3sum.settings.schema import Settings

NETWORK_PRESETS = ["seq2seq", "re3sum", "nema", "kimura-1", "kimura-2", "kimura-3"]


def make_settings(preset, recipe="paper", **rewrite_options):
    options = {"recipe": recipe, "embedding": 16, "hidden": 16, "least_count": 2} | rewrite_options
    overrides = {f"rewrite.{name}": value for name, value in options.items()}
    return Settings.from_flat(resolve_preset(preset, overrides))


def make_retrieval_batch(sources, summaries, queries=None, templates=("none",), candidate_rows=None):
    archive = make_records(["text"] * len(templates), list(templates))
    candidates = Candidates.from_rows(np.array(candidate_rows or [[0]] * len(sources)))
    return RetrievalBatch.for_training(make_records(sources, summaries, queries), archive, candidates)


def make_random_model(preset, retrieved, **rewrite_options):
    """With weights large enough for a wrong equation to exceed the tests' tolerances."""
    torch.manual_seed(0)
    model = PaperModel.create_untrained(retrieved.corpus, make_settings(preset, **rewrite_options).rewrite)
    for weight in model.network.parameters():
        nn.init.normal_(weight, std=0.4)
    return model.eval()


def collate_rows(model, retrieved, rows=(0, 1, 2)):
    return to_device(model.create_collator(retrieved)(np.array(rows)), torch.device("cpu"))
