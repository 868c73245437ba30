"""The papers' presets through the CLI. All data is invented and model-written."""

import json

import pytest

from re3sum import Summarizer
from re3sum.settings.presets import PRESETS, resolve_preset
from re3sum.storage.project import Project
from tests.tiny_encoder import make_tiny_encoder

PAPER_PRESETS = ["seq2seq", "re3sum", "re3sum-pipeline", "nema", "kimura-1", "kimura-2", "kimura-3"]
SMALL_SETTINGS = {
    "rewrite.embedding": 8,
    "rewrite.hidden": 8,
    "train.epochs": 1,
    "rewrite.sentence_epochs": 1,
}
TWO_PAIRS = [
    ("The ferry stops on Monday. A bus runs instead.", "Ferry stops"),
    ("The library opens late. Staff are in training.", "Library opens late"),
]


def read_rows_with_queries(small_files):
    rows = [json.loads(line) for line in small_files["train"].read_text().splitlines()[:14]]
    return [
        row | {"source": f"{row['source']} Ask at the desk.", "query": "what changes" * (index % 3 > 0)}
        for index, row in enumerate(rows)
    ]


def parse_executed_steps(result):
    return [line.split(":")[0] for line in result.stderr.splitlines() if ": running" in line]


@pytest.mark.parametrize("preset", PAPER_PRESETS)
def test_every_command_works(preset, pipeline, small_files, tmp_path):
    work, rows = tmp_path / "work", read_rows_with_queries(small_files)
    for split, split_rows in {"train": rows[:10], "dev": rows[10:12], "test": rows[12:]}.items():
        small_files[split].write_text("".join(json.dumps(row) + "\n" for row in split_rows))
    files = [argument for split, path in small_files.items() for argument in (f"--{split}", path)]
    pipeline("run", *files, "--preset", preset, work=work, settings=SMALL_SETTINGS)

    comparison = json.loads(pipeline("compare", "--json", work=work).stdout)
    assert comparison["rewritten"].keys() == {"random", "first", "rerank", "max", "optimal"}
    assert comparison["perplexity"] > 1
    ranking = json.loads(pipeline("templates", "--json", work=work).stdout.splitlines()[0])
    scores = [candidate["score"] for candidate in ranking["candidates"]]
    assert scores and scores == sorted(scores, reverse=True)
    pipeline("add", small_files["dev"], work=work)
    pipeline("export", tmp_path / "export", work=work)
    cli_output = pipeline(
        "summarize", "--text", rows[13]["source"], "--query", "what changes", work=work
    ).stdout

    exported = Summarizer.load(tmp_path / "export")
    texts = [rows[13]["source"], "Zyx", "", "Qwerty uiop. " * 30]
    summaries = exported.summarize(texts, ["what changes", "", "why", "why"], explain=True)
    assert summaries[0].text == cli_output.strip()
    assert [bool(summary.text) for summary in summaries] == [True, True, False, True]
    assert summaries[1].text == exported.summarize("Zyx")[0].text
    assert not any("unk" in summary.text.lower() for summary in summaries)
    assert sum(summaries[0].explanation.written[0].attention) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("preset", ["re3sum", "re3sum-pipeline", "kimura-3"])
def test_preset_trains_on_two_pairs(preset, tmp_path):
    summarizer = Summarizer.train(TWO_PAIRS, work=tmp_path, preset=preset, settings=SMALL_SETTINGS)
    words = summarizer.summarize("Pool shuts early today")[0].text.lower().split()
    assert words and set(words) <= {"pool", "shuts", "early", "today"}


def test_joint_training_is_one_step_unless_no_template_is_read(pipeline, tmp_path):
    Summarizer.train(TWO_PAIRS, work=tmp_path, preset="re3sum", settings=SMALL_SETTINGS)
    assert [path.name for path in tmp_path.glob("cache/train-*")] == ["train-joint"]
    result = pipeline("run", work=tmp_path, settings={"rewrite.templates": 0})
    assert {"train-reranker", "train-rewriter"} <= set(parse_executed_steps(result))


def test_skip_thought_is_pretrained_once_for_both_models_that_use_it(pipeline, tmp_path):
    Summarizer.train(TWO_PAIRS, work=tmp_path, preset="kimura-1", settings=SMALL_SETTINGS)
    steps = parse_executed_steps(pipeline("run", "--preset", "kimura-3", work=tmp_path))
    assert "train-rewriter" in steps and "skip-thought" not in steps
    assert not parse_executed_steps(pipeline("run", work=tmp_path, settings={"rewrite.layers": 3}))


def test_skip_thought_is_skipped_if_no_text_has_two_sentences(tmp_path, caplog):
    pairs = [(text.partition(".")[0], summary) for text, summary in TWO_PAIRS]
    summarizer = Summarizer.train(pairs, work=tmp_path, preset="kimura-1", settings=SMALL_SETTINGS)
    metadata = json.loads(next(tmp_path.glob("cache/skip-thought/*/skip-thought/model.json")).read_text())
    assert metadata["history"] == [] and summarizer.summarize("The pool shuts")[0].text


def test_export_includes_the_dense_sentence_encoder(tmp_path):
    encoder = make_tiny_encoder(tmp_path / "encoder")
    settings = SMALL_SETTINGS | {"rewrite.sentences": "dense", "retrieval.model": str(encoder)}
    trained = Summarizer.train(TWO_PAIRS, work=tmp_path / "work", preset="kimura-1", settings=settings)
    trained.export(tmp_path / "export")
    encoder.rename(tmp_path / "moved")
    text = "The pool shuts. It leaks. Repairs take a week."
    assert (
        Summarizer.load(tmp_path / "export").summarize(text)[0].text == trained.summarize(text)[0].text != ""
    )


@pytest.mark.parametrize(
    ("preset", "setting", "remedy"),
    [
        ("nema", "rewrite.templates=1", "rewrite.templates=0"),
        ("re3sum", "rewrite.model=default", "bilinear"),
        ("default", "rewrite.hidden=0", "at least 4"),
    ],
)
def test_incompatible_settings_are_rejected(preset, setting, remedy, pipeline, tmp_path):
    result = pipeline(
        "run", "--example", "--preset", preset, "--set", setting, work=tmp_path / "work", code=2
    )
    assert remedy in result.stderr and not (tmp_path / "work").exists()


@pytest.mark.parametrize("preset", PAPER_PRESETS)
def test_paper_recipe_restores_the_preset_and_overrides_win(preset):
    overrides = {"rewrite.recipe": "paper"}
    assert resolve_preset(preset, overrides) == PRESETS[preset] | overrides
    values = resolve_preset(preset, {"rewrite.hidden": 50})
    assert (values["rewrite.hidden"], values["rewrite.copy_loss"]) == (50, True)


def test_bilinear_reranker_is_listwise_under_any_preset_and_leaves_the_rewriter_unchanged():
    values = resolve_preset("default", {"rerank.model": "bilinear"})
    assert values["rerank.loss"] == "listwise" and "rewrite.hidden" not in values
    assert resolve_preset("default", {}) == {}


@pytest.mark.parametrize(
    ("content", "expected_recipe"),
    [
        ('format = 1\npreset = "re3sum"', "paper"),
        ('format = 1\n[rerank]\nmodel = "bilinear"', "paper"),
        ('format = 1\npreset = "default"', "scaled"),
        ('format = 2\npreset = "re3sum"', "scaled"),
    ],
)
def test_format_1_project_keeps_the_paper_recipe_until_it_is_reset(content, expected_recipe, tmp_path):
    (tmp_path / "pipeline.toml").write_text(content)
    for values, expected in (({"decode.beam": 2}, expected_recipe), ({"rewrite.recipe": ""}, "scaled")):
        Project.open(tmp_path).apply_changes({}, None, values).save()
        assert Project.open(tmp_path).resolve_settings().rewrite.recipe == expected


@pytest.mark.parametrize("preset", ["re3sum-pipeline", "kimura-3"])
def test_automatic_sizes_are_stored_with_the_model(preset, tmp_path):
    Summarizer.train(TWO_PAIRS, work=tmp_path, preset=preset, settings={"train.epochs": 1})
    path = next(tmp_path.glob("cache/train-rewriter/*/rewriter/model.json"))
    assert json.loads(path.read_text())["options"]["embedding"] == 96
