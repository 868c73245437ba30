"""Invented, model-written pairs for the tests of the pretrained preset."""

import numpy as np

from re3sum.corpus.records import make_records
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.constraints.source_context import SourceContextBuilder

FIRMS = ["Alder", "Birch", "Cedar", "Elm"]
PAIRS = [
    (
        f"The firm {firm} said that it {verb} a {asset} for {number} dollars.",
        f"{firm} {verb} <{asset}>".upper(),
    )
    for number, (firm, verb, asset) in enumerate(
        (firm, verb, asset)
        for firm in FIRMS
        for verb in ("buys", "sells")
        for asset in ("farm", "mine", "ship")
    )
]
WORDS = sorted({word for text, _ in PAIRS for word in text.split() if word.isalpha()})
WORDS += ["summarize:", "like:", "follow:", "question:"]
SETTINGS = {"retrieval.near_copy": 1, "retrieval.dense": False, "rerank.model": "none", "train.epochs": 1}
TEXT = "The firm Birch said that it buys a mine for 3 dollars."


def make_batch(sources, summaries=None, queries=None, templates=()):
    rows = np.tile(np.arange(len(templates)) if templates else [-1], (len(sources), 1))
    archive = make_records(["text"] * len(templates), list(templates))
    return RetrievalBatch.for_training(
        make_records(sources, summaries, queries), archive, Candidates.from_rows(rows)
    )


def make_prompt(model, batch):
    return model.create_prompt(SourceContextBuilder(batch, 3).build_context(0))
