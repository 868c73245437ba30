"""`pipeline summarize` and the Python interface."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from re3sum import InputError, Summarizer
from re3sum.cli import summarize as command

TEXTS = [
    "A substation fault cut the electricity to 160 households in Yarrelcombe on Friday.",
    "",
    "Quarncombe's weekly market will resume in July with 60 traders.",
]
READERS = {
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False),
    "jsonl.gz": lambda path: pd.read_json(path, lines=True, dtype=False),
    "json": lambda path: pd.read_json(path, dtype=False),
    "csv": lambda path: pd.read_csv(path, dtype=str, keep_default_na=False),
    "tsv": lambda path: pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False),
    "parquet": pd.read_parquet,
}


@pytest.fixture(scope="module")
def summarizer(example_work):
    return Summarizer.load(example_work)


@pytest.fixture(scope="module")
def expected(summarizer):
    return [summary.text for summary in summarizer.summarize(TEXTS)]


@pytest.fixture
def summarize(pipeline, example_work, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda arguments, **options: pipeline(
        "summarize", *arguments.split(), work=example_work, **options
    )


@pytest.mark.parametrize("extension", READERS)
def test_each_format_keeps_the_rows_and_the_other_columns(summarize, expected, extension, monkeypatch):
    monkeypatch.setattr(command, "_BATCH_SIZE", 2)
    input_frame = pd.DataFrame({"code": ["007", "NA", "x,y"], "Text": TEXTS, "summary": ["old", "", "older"]})
    input_frame.to_csv("in.csv", index=False)
    summarize(f"in.csv -o out.{extension}")
    output_frame = READERS[extension](f"out.{extension}")
    assert list(output_frame["summary"]) == expected
    assert [row_id[:6] for row_id in output_frame["id"]] == ["row-1-", "row-2-", "row-3-"]
    assert (
        output_frame[["code", "Text", "input_summary"]].to_numpy().tolist() == input_frame.to_numpy().tolist()
    )


def test_plain_lines_standard_input_and_a_directory(summarize, expected, tmp_path, read_rows):
    assert summarize("--format txt", stdin="\n".join(TEXTS)).stdout.splitlines() == expected
    rows = read_rows(summarize("-", stdin=json.dumps({"ID": "a", "text": TEXTS[0]})).stdout)
    assert [(row["id"], row["summary"]) for row in rows] == [("a", expected[0])]
    assert summarize("-", stdin="").stdout == ""
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_text(TEXTS[2])
    assert [(row["id"], row["summary"]) for row in read_rows(summarize("texts").stdout)] == [
        ("a.txt", expected[2])
    ]


def test_rows_are_written_before_the_input_ends(summarize, tmp_path, monkeypatch, read_rows):
    monkeypatch.setattr(command, "_BATCH_SIZE", 2)
    (tmp_path / "in.jsonl").write_text(f"{json.dumps({'text': TEXTS[0]})}\n" * 2 + "{broken\n")
    result = summarize("in.jsonl", code=2)
    assert len(read_rows(result.stdout)) == 2 and "line 3" in result.stderr
    summarize("in.jsonl -o out.jsonl", code=2)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


@pytest.mark.parametrize("column", ["summary", "Headline"])
def test_fill_writes_only_the_blank_summaries(summarize, expected, column):
    pd.DataFrame({"id": [*"abc"], "text": TEXTS, column: ["Mine", "", " "]}).to_csv("in.csv", index=False)
    filled = ["Mine", "", expected[2]]
    summarize("in.csv --fill -o out.csv")
    assert list(READERS["csv"]("out.csv")[column]) == filled
    assert summarize("in.csv --fill --format txt").stdout.splitlines() == filled


def test_fill_keeps_the_lines_of_an_aligned_file(summarize, expected, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    (tmp_path / "b.txt").write_text("Mine\n\n\n")
    assert summarize("source=a.txt summary=b.txt --fill --format txt").stdout == f"Mine\n\n{expected[2]}\n"


def test_templates_come_from_a_column_or_the_option(summarize, read_rows):
    pd.DataFrame({"text": [TEXTS[0]] * 2, "like": ["Lights Out", ""]}).to_csv("in.csv", index=False)
    rows = read_rows(summarize("in.csv --template-column like --template Darkness").stdout)
    assert [[template["summary"] for template in row["templates"]] for row in rows] == [
        ["Lights Out"],
        ["Darkness"],
    ]
    message = summarize("in.csv --template-column lik", code=2).stderr
    assert "--template-column COLUMN" in message and "data.template" not in message


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "-"])
@pytest.mark.parametrize("names", [{}, {"id": "key", "source": "story", "summary": "gold"}])
def test_scoring_the_output_scores_the_summaries(
    summarize, pipeline, small_work, result_of, read_rows, output, names
):
    rows = pd.DataFrame(read_rows(small_work / "test.jsonl")).rename(columns=names)
    rows.to_csv("test.csv", index=False)
    settings = {f"data.{field}": name for field, name in names.items()}
    stdout = pipeline("summarize", "test.csv", "-o", output, work=small_work, settings=settings).stdout
    settings.pop("data.source", None)
    scores = json.loads(
        pipeline("score", output, "test.csv", "--json", settings=settings, stdin=stdout).stdout
    )
    stage_scores = [row["rouge1"] for row in result_of(small_work, "eval-test", "outputs.parquet")]
    assert scores["rouge1"] == pytest.approx(np.mean(stage_scores)) and scores["rouge1"] < 99


@pytest.mark.parametrize(
    "name",
    [
        "test.jsonl",
        "train.jsonl",
        "journal.jsonl",
        "last-run.json",
        "models/*/archive.parquet",
        "cache/prepare/*/test.parquet",
    ],
)
def test_the_output_is_never_an_input_or_a_part_of_the_work_directory(small_work, pipeline, name):
    output = next(small_work.glob(name), small_work / name)
    result = pipeline("summarize", small_work / "test.jsonl", "-o", output, work=small_work, code=2)
    assert "Choose another name" in result.stderr


@pytest.mark.parametrize(
    "texts",
    [
        pd.Series([TEXTS[0], np.nan, TEXTS[2]], index=["columns", 0, 0]),
        pd.Series([TEXTS[0], pd.NA, TEXTS[2]], index=[9, 5, 1], dtype="string"),
        pa.array([TEXTS[0], None, TEXTS[2]]),
        np.array(TEXTS),
        pd.DataFrame({"desk": "news", "text": [TEXTS[0], None, TEXTS[2]]}),
        iter(TEXTS),
    ],
)
def test_any_array_like_of_texts_is_accepted(summarizer, expected, texts):
    assert [summary.text for summary in summarizer.summarize(texts, [None] * 3)] == expected


def test_invalid_python_arguments_raise_input_error(summarizer, example_work):
    assert summarizer.summarize([]) == summarizer.templates([]) == []
    for arguments in ([pd.DataFrame({"unknown": TEXTS})], [[1]], [None], [TEXTS, ["one query"]]):
        with pytest.raises(InputError):
            summarizer.summarize(*arguments)
    with pytest.raises(InputError, match="part of the trained model"):
        Summarizer.load(example_work, {"retrieval.k1": 1})
    assert Summarizer.load(example_work, {"decode": {"beam": 1}}).settings.decode.beam == 1


def test_train_accepts_a_dataframe_and_the_cli_reuses_its_cache(
    small_files, read_rows, tiny, steps_run, tmp_path, caplog
):
    frame = pd.DataFrame(read_rows(small_files["train"])[:20]).rename(columns={"source": "story"})
    frame["id"], frame.index = range(100, 120), [5] * 20
    frame.iloc[3, 2] = np.nan
    work, test = tmp_path / "work", pd.DataFrame({"story": TEXTS})
    trained = Summarizer.train(frame, test=test, work=work, settings=tiny | {"data.source": "story"})
    assert "Left out 1 of 20 rows" in caplog.text and len(trained) == 18
    assert trained.templates(frame["story"].iloc[0])[0][0].id.startswith("1")
    assert steps_run(work) == []

    # Added pairs may have the archive's column names, the usual ones or some of each.
    trained.add(pd.DataFrame({"story": ["One."], "title": ["1"]}))
    trained.add({"text": text, "summary": "2"} for text in ["Two."])
    assert [summary.text for summary in trained.summarize(["One.", "Two."])] == ["1", "2"]


def test_a_column_called_summary_may_hold_the_texts(tiny, tmp_path):
    rows = pd.read_csv(io.StringIO("summary,title\nThe café opens.,Café Opens\n"))
    settings = tiny | {"data.source": "summary", "data.encoding": "utf-16"}
    templates = Summarizer.train(rows, work=tmp_path, settings=settings).templates("café")[0]
    assert [(template.source, template.summary) for template in templates] == [
        ("The café opens.", "Café Opens")
    ]
