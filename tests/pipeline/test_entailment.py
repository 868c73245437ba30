"""The entailment, calibration and judge steps, with a tiny local NLI model. All texts are model-written."""

import json
import shutil

import pytest

from re3sum import Summarizer
from re3sum.errors import InputError
from re3sum.neural.entailment import EntailmentModel
from re3sum.neural.entailment_export import TorchEntailmentModel, export_entailment_model
from re3sum.pipeline.graph import make_graph
from re3sum.rewrite.options import DEFAULT_ENTAILMENT_MODEL
from re3sum.rewrite.selection.calibration import Calibration
from re3sum.rewrite.selection.verification import ClaimVerifier
from re3sum.storage.bundle import Bundle
from re3sum.storage.project import Project
from tests.tiny_entailment import make_tiny_entailment_model

TEXT = "The annual fair in Quarnwick has been cancelled because the showground is waterlogged."
NEGATED_TEXT = f"It is not true that t{TEXT[1:]}"


@pytest.fixture(scope="module")
def verified_run(example_work, tmp_path_factory, pipeline):
    """A copy of the example with a verifier and a judge added, and the log of that run."""
    directory = tmp_path_factory.mktemp("entailment")
    work = shutil.copytree(example_work, directory / "work")
    settings = {
        f"entailment.{name}": make_tiny_entailment_model(directory / name)
        for name in ("model", "judge_model")
    }
    return work, pipeline("run", work=work, settings=settings).stderr


def test_adding_a_verifier_recalibrates_without_retraining(verified_run):
    _, log = verified_run
    assert "calibrate: running" in log and "train-rewriter: cached" in log


def test_export_verifies_summaries_unless_disabled(verified_run, tmp_path):
    Summarizer.load(verified_run[0]).export(tmp_path / "export")
    plain, negated = Summarizer.load(tmp_path / "export").summarize([TEXT, NEGATED_TEXT])
    assert (plain.text, plain.needs_review) == ("Washout Scuppers Quarnwick Fair", False)
    assert (
        negated.text.lower().startswith("it is not true") and "hypothesis_rejected" in negated.review_reasons
    )
    (unverified,) = Summarizer.load(tmp_path / "export", {"decode.entailment": False}).summarize(NEGATED_TEXT)
    assert unverified.text == plain.text


def test_cli_reports_review_reasons(verified_run, pipeline):
    arguments, work = ("summarize", "--text", NEGATED_TEXT), verified_run[0]
    row = json.loads(pipeline(*arguments, "--json", work=work).stdout)
    assert row["needs_review"] is True and "extractive_fallback" in row["review_reasons"]
    assert "needs review: hypothesis_rejected" in pipeline(*arguments, work=work).stderr


def test_compare_reports_faithfulness(verified_run, pipeline):
    comparison = json.loads(pipeline("compare", "--json", work=verified_run[0]).stdout)
    metrics = comparison["faithfulness"]["all"]
    assert (metrics["judged_rows"], metrics["contradiction_rate"], metrics["cut_spans"]) == (40, 0, 0)
    assert comparison["confidence_calibrated"]
    assert "% contradicted" in pipeline("compare", work=verified_run[0]).stdout


def test_unsupported_language_is_detected(verified_run):
    model = EntailmentModel.load(Bundle.open(verified_run[0]).get_path("entailment"))
    assert model.supports_language(TEXT)
    assert not model.supports_language("Der Stadtrat hat beschlossen, die Gebühren zu senken.")
    assert not model.supports_language("市議会は月曜日に料金の引き下げを決めた。")


def test_too_few_dev_rows_are_reported(small_work, pipeline):
    assert not Summarizer.load(small_work).confidence_calibrated
    assert "uncalibrated" in pipeline("summarize", "--text", TEXT, work=small_work).stderr
    assert not json.loads(pipeline("compare", "--json", work=small_work).stdout)["confidence_calibrated"]


@pytest.mark.parametrize(
    ("settings", "expected_steps"),
    [
        ({}, {"entailment-model", "judge-test"}),
        ({"entailment.judge_model": "none"}, {"entailment-model"}),
        ({"entailment.model": "none"}, set()),
        ({"retrieval.dense": False}, set()),
        ({"retrieval.model": "."}, set()),
        ({"retrieval.dense": False, "entailment.model": "."}, {"entailment-model"}),
    ],
)
def test_auto_downloads_only_if_the_encoder_is_downloaded(tmp_path, small_files, settings, expected_steps):
    project = Project(tmp_path, "default", {"train": [str(small_files["train"])]}, settings)
    step_names = list(make_graph(project).steps)
    assert {*step_names} & {"entailment-model", "judge-test"} == expected_steps
    assert step_names[0] == "prepare"  # Invalid input is refused before a download.


def test_unsuitable_models_are_rejected(tmp_path, small_work, pipeline):
    with pytest.raises(InputError, match="whose labels are negative, positive"):
        export_entailment_model(
            str(make_tiny_entailment_model(tmp_path / "sentiment", ("negative", "positive"))), tmp_path
        )
    with pytest.raises(InputError, match=r"--set entailment\.model=none"):
        export_entailment_model(str(small_work), tmp_path)
    settings = dict.fromkeys(("entailment.model", "entailment.judge_model"), tmp_path / "sentiment")
    assert "cannot judge" in pipeline("run", work=small_work, settings=settings, code=None).stderr


def test_default_model_separates_true_titles_from_denied_ones():
    try:
        verifier = ClaimVerifier(TorchEntailmentModel(DEFAULT_ENTAILMENT_MODEL, "entailment.model"))
    except InputError:
        pytest.skip("the default entailment model cannot be downloaded")
    for source, verbs, title in [
        (
            "Vole Relay {} a buffer overflow vulnerability.",
            ("contains", "does not contain"),
            "Vole Relay Buffer Overflow Vulnerability",
        ),
        ("Ombrey Corp said its profit {} last year.", ("rose", "fell"), "OMBREY <OMB> PROFIT RISES"),
    ]:
        true, false = (verifier.verify_summary(source.format(verb), title) for verb in verbs)
        assert true.contradiction_log_odds < Calibration.flag_log_odds < false.contradiction_log_odds
