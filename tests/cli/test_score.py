import gc
import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from re3sum.cli.score import score
from re3sum.errors import InputError


@pytest.fixture(autouse=True)
def _write_sample_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines("hyp.txt", "oil price rises", "gold falls")
    write_lines("ref.txt", "oil prices rise", "gold is down today")
    write_lines(
        "ref.jsonl", {"id": "a", "summary": "oil prices rise"}, {"id": "b", "summary": "gold is down today"}
    )


def write_lines(name, *rows, encoding="utf-8"):
    lines = [row if isinstance(row, str) else json.dumps(row) for row in rows]
    Path(name).write_text("".join(line + "\n" for line in lines), encoding)


def invoke_score(arguments, **options):
    result = CliRunner().invoke(score, arguments, catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def read_scores(arguments, **options):
    return json.loads(invoke_score(arguments + " --json", **options))


ROUGE_1 = pytest.approx((100 + 100 / 3) / 2)  # Of hyp.txt against ref.txt.


def test_json_has_the_scores_with_their_settings():
    result = read_scores("hyp.txt ref.txt")
    assert (result["rouge1"], result["rouge2"], result["rougeL"]) == (ROUGE_1, 50, ROUGE_1)
    assert (result["recall"]["rouge1"], result["precision"]["rouge1"]) == (62.5, 75)
    assert result["interval"]["rouge2"] == [0, 100]
    assert result["settings"] == "stem:porter|bytes:all|refs:best"
    assert gc.isenabled()


def test_the_table_shows_scores_and_settings():
    lines = invoke_score("hyp.txt ref.txt --no-stem --bytes 75 --seed 3").splitlines()
    assert lines[1].split() == ["ROUGE-1", "33.33", "29.17", "41.67", "33.33", "to", "33.33"]
    assert lines[-1] == "Settings: stem:no|bytes:75|refs:best|seed:3"


def test_references_come_from_every_file_and_column():
    write_lines("more.jsonl", {"references": ["tin", "zinc"]}, {"references": ["lead", "gold falls"]})
    result = read_scores("hyp.txt ref.txt more.jsonl")
    assert (result["rouge1"], result["exact_match"]) == (100, 50)
    assert read_scores("hyp.txt ref.txt more.jsonl --combine pooled")["recall"]["rouge1"] == pytest.approx(
        100 * (3 / 5 + 3 / 7) / 2
    )


def test_rows_are_matched_by_id_where_both_files_have_ids():
    write_lines("hyp.csv", "id,summary", "b,gold falls", "a,oil price rises")
    assert read_scores("hyp.csv ref.jsonl")["rouge1"] == ROUGE_1
    assert read_scores("hyp.csv ref.jsonl --set data.id=none")["rouge1"] == 0
    assert read_scores("hyp.csv ref.jsonl --against hyp.txt")["against"]["rouge1"]["score"] == ROUGE_1


def test_the_paired_test_uses_the_chosen_measure():
    test = read_scores("hyp.txt ref.txt --against ref.txt --measure recall")["against"]["rouge1"]
    assert test == {"score": 100, "difference": -37.5, "interval": [-75, 0], "p_value": 1}
    assert "-33.33" in invoke_score("hyp.txt ref.txt --against ref.txt")


def test_columns_encoding_and_standard_input():
    write_lines("both.csv", "guess,house", "café opens,café shuts", encoding="cp1252")
    options = "--set data.summary=house --set data.encoding=cp1252"
    assert read_scores(f"both.csv both.csv --hyp-column guess {options}")["rouge1"] == 50
    assert read_scores("- ref.txt", input="oil price rises\ngold falls\n")["rouge1"] == ROUGE_1


def test_an_empty_hypothesis_scores_0_even_beside_its_references():
    write_lines("out.jsonl", *({"summary": text, "references": ["oil prices rise"]} for text in ("", "gold")))
    assert read_scores("out.jsonl ref.txt")["rouge1"] == pytest.approx(100 * (0 + 2 / 5) / 2)


def test_rows_without_a_reference_are_skipped_and_counted():
    write_lines("gaps.txt", "oil prices rise", "", "", "")
    result = read_scores("hyp.txt gaps.txt")
    assert (result["rouge1"], result["rows"], result["unscored"]) == (100, 1, 1)
    assert "1 more skipped" in invoke_score("hyp.txt gaps.txt")


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (["one"], "bad ref.txt", "ref.txt has 2 rows but bad has 1"),
        (["1", "2", "3"], "hyp.txt ref.txt --against bad", "bad has 3 rows but ref.txt has 2"),
        ([{"id": "a", "summary": "x"}], "bad ref.jsonl", "bad lacks 1 of the ids in ref.jsonl, first 'b'"),
        ([{"id": key, "summary": "x"} for key in "abc"], "bad ref.jsonl", "ref.jsonl lacks 1 .* 'c'"),
        ([{"id": "a", "summary": "x"}] * 2, "bad ref.jsonl", "already used"),
        ([{"references": ["x", "y"]}] * 2, "bad ref.txt", "Name the hypotheses first"),
        ([], "bad ref.txt", "bad has no rows"),
        (["", ""], "hyp.txt bad", "every reference is empty"),
        ([], "absent.txt ref.txt", "absent.txt"),
        ([], "- -", "Only one file"),
        ([], "hyp.txt ref.txt --set train.epochs=1", "data.summary, data.id, data.encoding"),
        ([], "hyp.txt ref.txt --bytes 0", "byte limit is 0"),
    ],
)
def test_invalid_input_names_its_cause(rows, arguments, message):
    write_lines("bad", *rows)
    with pytest.raises(InputError, match=message):
        invoke_score(arguments)


def test_importing_the_command_loads_nothing_heavy():
    program = "import sys, re3sum.cli.score; print({'numpy', 'pyarrow'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
