import base64
import html
import json
import re

import pytest

from re3sum import Summarizer
from re3sum.pipeline.results import Results
from re3sum.reporting.assessment import assess_quality, assess_templates, suggest_next_steps
from re3sum.settings.schema import Settings


def test_report_is_self_contained_and_has_the_run_scores(pipeline, work):
    pipeline("report", work=work)
    page, comparison = (work / "report.html").read_text(), Results.open(work).read_comparison()
    for value in (
        comparison["alone"]["first"]["rouge1"],
        comparison["recall"]["rewritten"]["random"]["rouge2"],
        comparison["without_near_copies"]["alone"]["first"]["rouge1"],
        comparison["perplexity"],
    ):
        assert f"<td>{value:.2f}</td>" in page
    for phrase in ("LEN_DIF", "NEW_NE", "Reranker: loss", "Rewriter: loss", "correlation", "model-written"):
        assert phrase in page
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(link.startswith("data:") for link in links)
    assert [b"<svg" in base64.b64decode(link.partition(",")[2]) for link in links[1:]] == [True] * 6
    assert page.count("<article") == 9
    assert str(work) not in page


def test_text_is_escaped_and_removed_pairs_are_excluded(pipeline, small_files, tiny, tmp_path):
    for split, path in small_files.items():
        rows = list(map(json.loads, path.read_text().splitlines()))
        for number, row in enumerate(rows):
            row["source"] += " <NWA> <script>"
            row["summary"] += f" <b>{split}{number}"
        path.write_text("\n".join(map(json.dumps, rows)))
    work = tmp_path / "work"
    summarizer = Summarizer.train(**small_files, work=work, settings=tiny)
    page = pipeline("report", "-o", "-", work=work).stdout
    assert "&lt;NWA&gt; &lt;script&gt;" in page
    assert not re.search("<(NWA|script|b)>", page)

    def find_pair_numbers(page):
        return re.findall(r"<b>train(\d+)", html.unescape(re.sub("</?mark>", "", page)))

    pair_number = find_pair_numbers(page)[0]
    summarizer.remove(json.loads(small_files["train"].read_text().splitlines()[int(pair_number)])["id"])
    updated_page = pipeline("report", "-o", "-", work=work).stdout
    assert "None, or removed" in updated_page
    assert find_pair_numbers(updated_page).count(pair_number) < find_pair_numbers(page).count(pair_number)


@pytest.mark.parametrize(
    "name",
    [
        "example/test.jsonl",
        "pipeline.toml",
        "last-run.json",
        "journal.jsonl",
        "cache/eval-test/*/outputs.parquet",
        "../link.html",
    ],
)
def test_output_cannot_overwrite_inputs_or_work_files(pipeline, work, name):
    (work.parent / "link.html").symlink_to(work / "current-model.json")
    path = next(work.glob(name), work / name)
    original_bytes = path.exists() and path.read_bytes()
    assert "Choose" in pipeline("report", "-o", path, work=work, code=2).output
    assert (path.exists() and path.read_bytes()) == original_bytes


def test_directory_without_results_is_an_input_error(pipeline, tmp_path):
    assert "holds no results" in pipeline("report", work=tmp_path, code=2).output


@pytest.mark.parametrize(
    ("scores", "lead", "expected_verdict"),
    [
        ([100.0] * 29, "other", "too few"),
        ([100.0] * 40, "road closed", "No. It is not measurably better than the text's opening."),
        ([40.0] * 40, "road open", "No."),
        ([80.0] * 28 + [0.0] * 12, "other", "Yes"),
        ([80.0] * 27 + [0.0] * 13, "other", "As a draft"),
        ([50.0] * 16 + [20.0] * 24, "other", "As a draft"),
        ([50.0] * 15 + [20.0] * 25, "other", "Only as a suggestion"),
    ],
)
def test_quality_verdict_follows_scores_and_baselines(scores, lead, expected_verdict):
    row = {"lead": lead, "rerank_template": "unrelated", "references": ["road closed"]}
    outputs = {name: [value] * len(scores) for name, value in row.items()} | {"rouge1": scores}
    assert expected_verdict in assess_quality(outputs).verdict


@pytest.mark.parametrize(
    ("template_count", "difference", "p_value", "expected_verdict"),
    [(3, 2.0, 0.01, "Yes"), (3, 2.0, 0.2, "Not measurably"), (3, -2.0, 0.01, "No,"), (0, 0, 1, "reads no")],
)
def test_template_verdict_follows_paired_test(template_count, difference, p_value, expected_verdict):
    gain = {"difference": difference, "p_value": p_value, "interval": [difference - 1, difference + 1]}
    settings = Settings.from_flat({"rewrite.templates": template_count})
    assert expected_verdict in assess_templates({"gain_over_random": gain, "rows": 30}, settings).verdict


def test_next_steps_depend_on_the_run():
    def suggest_steps(row_count, rouge1, pair_count, dev_losses, dense):
        comparison = {"rows": row_count, "split": "dev", "near_copies": 20}
        comparison["rewritten"] = {"rerank": {"rouge1": rouge1}}
        comparison["intervals"] = {"rewritten": {"rerank": {"rouge1": [rouge1 - 5, rouge1 + 5]}}}
        history = [{"epoch": epoch, "dev": loss} for epoch, loss in enumerate(dev_losses, 1)]
        settings = Settings.from_flat({"retrieval.dense": dense})
        return " ".join(suggest_next_steps(comparison, settings, pair_count, history))

    weak_run = suggest_steps(40, 30, 200, [2, 1], dense=False)
    strong_run = suggest_steps(900, 90, 5_000, [1, 1], dense=True)
    for phrase in ("25.0 to 35.0", "near-copies", "more pairs", "epochs=4", "dense=true", "pretrained"):
        assert phrase in weak_run and phrase not in strong_run
    assert "pipeline add" in strong_run
