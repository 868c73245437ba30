"""Leading labels, as in commit subjects. All pairs are invented and model-written."""

import json
from dataclasses import replace

import numpy as np
import pytest

from re3sum import Summarizer
from re3sum.corpus.records import make_records
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.base import Hypothesis
from re3sum.rewrite.selection.label_features import split_leading_label
from re3sum.rewrite.selection.labels import LabelModel

PACKAGES = [
    f"{group}/{name}" for group in ("net", "image", "text") for name in ("alder", "birch", "elm", "oak")
]
CHANGES = ["close idle files", "avoid a copy", "check the length", "retry on timeout"]
SOURCES = [f"lib/{package}/main.c\nWe now {change}." for package in PACKAGES for change in CHANGES]
SUMMARIES = [f"{package}: {change}" for package in PACKAGES for change in CHANGES]
NEW_SOURCE = "lib/sound/yew/mixer.c lib/sound/yew/queue.c\nWe now avoid a copy."


def build_batch(sources, summaries=SUMMARIES):
    """A text's candidates are the six rows that follow its own index."""
    rows = (np.arange(len(sources))[:, None] + np.arange(1, 7)) % len(SOURCES)
    return RetrievalBatch.for_inference(
        make_records(sources), make_records(SOURCES, summaries), Candidates.from_rows(rows)
    )


@pytest.fixture(scope="module")
def model():
    return LabelModel.fit_weights(build_batch(SOURCES), SUMMARIES)


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ("net/http: close: all", ("net/http", "close: all")),
        ("os, io: retry", ("os, io", "retry")),
        ("Mayor says: no", ("", "Mayor says: no")),
        ("Opens at 9:30", ("", "Opens at 9:30")),
        ("https://example.org moves", ("", "https://example.org moves")),
    ],
)
def test_split_leading_label(summary, expected):
    assert split_leading_label(summary) == expected


def test_an_unseen_label_comes_from_the_paths_and_duplicates_merge(model):
    nbest = [
        Hypothesis("net/oak: avoid a copy", -1),
        Hypothesis("avoid a copy", -2),
        Hypothesis("x: copy", -3),
    ]
    assert model.replace_labels(build_batch([NEW_SOURCE]), [nbest]) == [
        [Hypothesis("sound/yew: avoid a copy", -1), Hypothesis("sound/yew: copy", -3)]
    ]


def test_a_label_that_the_rewriter_copied_from_prose_stays(model):
    nbest_lists = [[Hypothesis("Yewtree: avoid a copy")]]
    assert model.replace_labels(build_batch(["Yewtree now avoids a copy."]), nbest_lists) == nbest_lists


def test_a_chosen_template_and_an_empty_list_are_unchanged(model):
    batch = replace(build_batch([NEW_SOURCE] * 2), chosen=np.array([True, False]))
    nbest_lists = [[Hypothesis("all: avoid a copy")], []]
    assert model.replace_labels(batch, nbest_lists) == nbest_lists


@pytest.mark.parametrize("format_string", ["{change}", "case-{index}: {change}"])
def test_an_archive_without_recurring_labels_gets_no_model(format_string):
    summaries = [format_string.format(index=index, change=CHANGES[0]) for index in range(len(SOURCES))]
    assert LabelModel.fit_weights(build_batch(SOURCES, summaries), summaries) == LabelModel()


def test_a_rewriter_that_is_better_on_dev_keeps_its_labels(model):
    batch, references = build_batch([NEW_SOURCE] * 3), ["sound: avoid a copy"] * 3
    nbest_lists = [[Hypothesis(reference)] for reference in references]
    assert model.replace_labels(batch, nbest_lists) != nbest_lists
    assert model.fit_bonus(batch, nbest_lists, references).replace_labels(batch, nbest_lists) == nbest_lists


def test_the_pipeline_fits_labels_and_stores_no_text(tiny, tmp_path):
    pairs, settings = list(zip(SOURCES, SUMMARIES, strict=True)), tiny | {"train.epochs": 8}
    summarizer = Summarizer.train(pairs, work=tmp_path, settings=settings)
    assert summarizer.summarize(NEW_SOURCE)[0].text.startswith("sound/yew: ")
    stored = json.loads(next(tmp_path.glob("models/*/calibration.json")).read_text())["labels"]
    assert all(isinstance(value, float) for value in [*stored.pop("weights"), *stored.values()])
