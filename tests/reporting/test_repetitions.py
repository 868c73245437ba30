"""Scores from few rows, `run --seeds` and `run --folds`."""

import json
import re
from statistics import mean, stdev

import pytest

from re3sum.pipeline.results import Results


def read_comparison(pipeline, work):
    return json.loads(pipeline("compare", "--json", work=work).stdout)


def test_no_score_is_shown_for_few_rows(pipeline, small_work):
    for arguments in (["run"], ["compare"], ["compare", "--show", "all", "--format", "markdown"]):
        stdout = pipeline(*arguments, work=small_work).stdout
        assert "test has 8 scored rows" in stdout and "--folds" in stdout
        assert not re.search(r"\d\.\d", stdout)
    page = pipeline("report", "-o", "-", work=small_work).stdout
    assert "too few scored rows" in page and 'class="scores"' not in page and "it scores" not in page
    result = pipeline("compare", "--json", work=small_work)
    assert json.loads(result.stdout)["rows"] == 8 and "only 8 rows" in result.stderr


def test_every_score_table_has_intervals(pipeline, example_work):
    tables = pipeline("compare", "--show", "all", work=example_work).stdout.split("\n\n")
    score_tables = [table.splitlines() for table in tables if re.search("  ROUGE-1", table.splitlines()[0])]
    assert len(score_tables) == 11
    for header, first_row, *_ in score_tables:
        assert header.endswith("95%") and re.search(r"\d\.\d to \d+\.\d$", first_row)


def test_seeds_are_separate_runs_that_publish_nothing(pipeline, small_work, steps_run, tmp_path):
    published = [(small_work / name).read_text() for name in ("current-model.json", "pipeline.toml")]
    assert steps_run(small_work, "--seeds", 2).count("train-rewriter") == 1
    assert [(small_work / name).read_text() for name in ("current-model.json", "pipeline.toml")] == published
    pipeline("clean", work=small_work)
    comparison = read_comparison(pipeline, small_work)
    scores = [run["rouge1"] for run in comparison["seeds"]]
    assert comparison["spread"]["mean"]["rouge1"] == pytest.approx(mean(scores))
    assert comparison["spread"]["std"]["rouge1"] == pytest.approx(stdev(scores)) and stdev(scores) > 0
    assert "train-rewriter" not in steps_run(small_work, settings={"train.seed": 1})
    comparison = read_comparison(pipeline, small_work)
    assert comparison["rewritten"]["rerank"]["rouge1"] == scores[1] and "seeds" not in comparison


def test_folds_score_every_row_of_a_small_archive(pipeline, small_files, tiny, tmp_path):
    work = tmp_path / "work"
    stdout = pipeline("run", "--train", small_files["train"], "--folds", 2, work=work, settings=tiny).stdout
    assert "F1 on 60 test rows" in stdout and "2 of 2 folds" in stdout and "Mean ± SD" in stdout
    assert pipeline("compare", work=work).stdout == stdout
    assert Results.open(work).read_comparison()["rows"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--folds", 2], "has a dev file"),
        (["--folds", 2, "--seeds", 2], "cannot be combined"),
        (["rerank", "--seeds", 2], "need every stage"),
        (["--seeds", 1], "2<=x"),
    ],
)
def test_invalid_repetitions_are_refused(pipeline, small_work, arguments, message):
    assert message in pipeline("run", *arguments, work=small_work, code=2).output
