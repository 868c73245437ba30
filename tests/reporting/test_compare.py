import csv
import json
import shutil

import numpy as np
import pytest

from re3sum.pipeline.results import Results
from re3sum.reporting import comparison_tables
from re3sum.storage.tables import read_table

METRICS = {"rouge1", "rouge2", "rougeL"}


def compare_as_json(pipeline, *arguments, work=None):
    return json.loads(pipeline("compare", "--json", *arguments, work=work).stdout)


def read_rouge_by_id(work):
    outputs = read_table(Results.open(work).evaluation / "outputs.parquet")
    return dict(zip(outputs["id"].to_pylist(), outputs["rouge1"].to_pylist(), strict=True))


def test_json_keeps_its_contract(pipeline, example_work):
    comparison = compare_as_json(pipeline, work=example_work)
    for table in ("alone", "rewritten"):
        assert list(comparison[table]) == ["random", "first", "rerank", "max", "optimal"]
        assert all(scores.keys() == METRICS for scores in comparison[table].values())
    assert comparison["baselines"]["lead"].keys() == METRICS
    assert comparison["rewritten"]["rerank"]["rouge1"] == pytest.approx(
        np.mean([*read_rouge_by_id(example_work).values()])
    )
    assert sum(group["count"] for group in comparison["by_length"]) == comparison["rows"]


@pytest.mark.parametrize("format_name", ["text", "markdown", "csv", "latex"])
def test_show_option_adds_tables(pipeline, example_work, format_name):
    comparison = compare_as_json(pipeline, work=example_work)
    plain, full = (
        pipeline("compare", "--format", format_name, *flags, work=example_work).stdout
        for flags in ((), ("--show", "all"))
    )
    assert f"{comparison['alone']['first']['rouge1']:.2f}" in plain
    assert full.startswith(plain)
    for phrase in (
        "Perplexity",
        "R-2 recall",
        "Words in the text",
        f"{comparison['recall']['baselines']['lead']['rougeL']:.2f}",
    ):
        assert phrase in full.removeprefix(plain)
    assert ("NEW\\_NE" if format_name == "latex" else "NEW_NE") in full


def test_runs_are_paired_by_id_and_other_rows_are_refused(pipeline, small_files, tiny, tmp_path, monkeypatch):
    first, second, test = tmp_path / "first", tmp_path / "a,b_c|d", small_files["test"]
    files = [argument for split, path in small_files.items() for argument in (f"--{split}", path)]
    pipeline("run", *files, work=first, settings=tiny | {"train.epochs": 3})
    shutil.copytree(first, second)
    lines = test.read_text().splitlines()

    def rerun(lines, **settings):
        test.write_text("\n".join(lines))
        pipeline("run", work=second, settings=settings)

    rerun(lines[::-1], **{"decode.beam": 1, "decode.guard": False})
    first_run, second_run = compare_as_json(pipeline, "--against", second, first, work=first)["runs"]
    differences = [read_rouge_by_id(second)[name] - value for name, value in read_rouge_by_id(first).items()]
    assert first_run["against_first"] is None
    assert second_run["rouge1"] == pytest.approx(np.mean([*read_rouge_by_id(second).values()]))
    assert second_run["against_first"]["rouge1"]["difference"] == pytest.approx(np.mean(differences))
    assert second_run["changed_settings"] == {"decode.beam": [8, 1], "decode.guard": [True, False]}
    assert second_run["changed_splits"] == []
    assert "No score is shown" in pipeline("compare", "--against", second, work=first).stdout
    monkeypatch.setattr(comparison_tables, "MIN_ROW_COUNT", 8)
    outputs = {
        name: pipeline("compare", "--against", second, "--format", name, work=first).stdout
        for name in ("csv", "latex", "markdown")
    }
    assert list(csv.reader(outputs["csv"].splitlines()))[2][0] == f"{second} (default)"
    assert "a,b\\_c|d" in outputs["latex"]
    assert "a,b_c\\|d" in outputs["markdown"]

    assert "in decode.beam (1, not 8), decode.guard (False, not True)." in outputs["markdown"]

    small_files["dev"].write_text(small_files["dev"].read_text().partition("\n")[2])
    rerun(lines)
    assert "its dev rows" in pipeline("compare", "--against", second, work=first).stdout

    rerun(lines[1:])
    assert "are in only one" in pipeline("compare", "--against", second, work=first, code=2).output
    rerun([json.dumps(json.loads(lines[0]) | {"summary": "Another"}), *lines[1:]])
    assert "the reference of" in pipeline("compare", "--against", second, work=first, code=2).output


def test_folds_are_pooled(pipeline, small_files, tiny, tmp_path):
    fold_1, fold_2, fold_copy = (tmp_path / name for name in ("one", "two", "other"))
    for fold, work in enumerate((fold_1, fold_2), 1):
        pipeline(
            "run",
            "--train",
            small_files["train"],
            work=work,
            settings=tiny | {"data.folds": 2, "data.fold": fold},
        )
    pooled, rouge = (
        compare_as_json(pipeline, "--pool", fold_2, fold_1),
        read_rouge_by_id(fold_1) | read_rouge_by_id(fold_2),
    )
    assert pooled["rows"] == len(rouge) == 60
    assert pooled["rewritten"]["rerank"]["rouge1"] == pytest.approx(np.mean([*rouge.values()]))
    assert [fold["fold"] for fold in pooled["folds"]] == [1, 2]
    assert "2 of 2 folds" in pipeline("compare", "--pool", fold_2, "--show", "all", work=fold_1).stdout

    shutil.copytree(fold_1, fold_copy)
    assert "both fold 1" in pipeline("compare", "--pool", fold_1, fold_copy, code=2).output
    pipeline("run", work=fold_copy, settings={"decode.beam": 1})
    assert "differ in decode.beam" in pipeline("compare", "--pool", fold_2, fold_copy, code=2).output
    assert len(compare_as_json(pipeline, "--pool", "--against", fold_1, fold_copy)["runs"]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--against"], "Name other work directories"),
        (["WORK"], "Name other work directories"),
        (["--against", "WORK"], "only one run"),
        (["--against", "nowhere"], "holds no results"),
        (["--against", "nowhere", "--show", "recall"], "for one run"),
        (["--pool", "WORK"], "no test scores of a fold"),
    ],
)
def test_invalid_arguments_are_reported(pipeline, example_work, arguments, message):
    resolved_arguments = [example_work if argument == "WORK" else argument for argument in arguments]
    assert message in pipeline("compare", *resolved_arguments, work=example_work, code=2).output
