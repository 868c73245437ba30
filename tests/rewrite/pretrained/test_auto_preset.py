"""The `auto` and `lora` presets. All pairs are invented and model-written."""

import logging
import tomllib

import pytest
import torch
from safetensors.torch import load_file

from re3sum import Summarizer
from re3sum.corpus.example import generate_example_records
from re3sum.corpus.records import make_records
from re3sum.pipeline import auto_preset, rewriter_choice
from re3sum.pipeline.archive_profile import ArchiveProfile
from re3sum.pipeline.proposals import Hardware, rank_proposals
from re3sum.pipeline.rewriter_choice import DevCheck
from re3sum.storage.project import Project
from tests.rewrite.pretrained.samples import PAIRS, SETTINGS, TEXT

LAPTOP = Hardware(thread_count=2, supports_bfloat16=True, has_gpu=False)
HEADLINES = ArchiveProfile(pair_count=1_500, text_length=30, summary_length=8, novelty=0.7, is_english=True)
PASSED = DevCheck(row_count=50, rouge=40, baseline_rouge=25, sound_fraction=0.9)


def read_project_file(work):
    return tomllib.loads((work / "pipeline.toml").read_text())


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ["lora", "default"]),
        ({"pair_count": 20}, ["lora", "default"]),
        ({"pair_count": 15_000}, ["default", "lora"]),
        ({"pair_count": 15_000, "summary_length": 20}, ["lora", "default"]),
        ({"novelty": 0.3}, ["default", "lora"]),
        ({"novelty": 0.3, "summary_length": 20}, ["lora", "default"]),
        ({"is_english": False}, ["default"]),
        ({"is_english": False, "text_length": 0, "summary_length": 0}, ["default"]),
    ],
)
def test_proposals_follow_the_archive(changes, expected):
    assert [proposal.preset for proposal in rank_proposals(HEADLINES._replace(**changes), LAPTOP)] == expected


def test_slower_hardware_trains_on_a_smaller_sample():
    profile = HEADLINES._replace(pair_count=20_000, text_length=300, summary_length=25)
    machines = [LAPTOP._replace(supports_bfloat16=False), LAPTOP, LAPTOP._replace(has_gpu=True)]
    sizes = [rank_proposals(profile, machine)[0].overrides.get("rewrite.pairs") for machine in machines]
    assert sizes[0] < sizes[1] < profile.pair_count and sizes[2] is None


def test_profile_measures_novelty_and_language():
    def profile_pairs(pairs):
        return ArchiveProfile.from_archive(make_records(*map(list, zip(*pairs, strict=True))))

    formulaic = profile_pairs(
        [(f"Tool{n} has a flaw{n} in it.", f"Tool{n} Flaw{n} Alert") for n in range(20)]
    )
    free = profile_pairs(
        [(f"Der Rat{n} tagt heute im Rathaus.", f"Sitzung{n} beginnt{n}") for n in range(20)]
    )
    assert formulaic == (20, 6, 3, 0.5, True)
    assert (free.novelty, free.is_english) == (1, False)


@pytest.mark.parametrize(
    "settings",
    [{"retrieval.dense": False}, {"train.epochs": 5}, {"rewrite.hidden": 64}, {"retrieval.model": "."}],
)
def test_offline_runs_and_rewriter_settings_keep_the_default_preset(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(auto_preset, "run_project", lambda *_: None)
    project = Project.open(tmp_path).apply_changes({}, None, settings)
    assert auto_preset.run_resolving_preset(project, None, False, None).preset == "default"


@pytest.mark.parametrize(
    ("checks", "expected_preset", "uses_templates"),
    [
        ([PASSED], "lora", True),
        ([DevCheck(row_count=3)], "lora", True),
        ([PASSED._replace(template_gain=-1.5, template_p_value=0.05)], "lora", False),
        ([PASSED._replace(template_gain=-1.5, template_p_value=0.6)], "lora", True),
        ([PASSED._replace(sound_fraction=0.5), PASSED._replace(rouge=35)], "default", True),
        ([PASSED._replace(rouge=24), PASSED._replace(sound_fraction=0.3)], "lora", True),
    ],
)
def test_the_check_on_dev_decides(
    checks, expected_preset, uses_templates, small_files, tmp_path, monkeypatch, caplog
):
    remaining = list(checks)
    monkeypatch.setattr(rewriter_choice, "_run_dev_check", lambda _: remaining.pop(0))
    monkeypatch.setattr(ArchiveProfile, "from_archive", lambda _: HEADLINES)
    project = Project.open(tmp_path / "work").apply_changes({"train": [str(small_files["train"])]}, None, {})
    project.work.mkdir()
    assert auto_preset.run_resolving_preset(project, "prepare", False, None).preset == "auto"
    chosen = rewriter_choice.choose_rewriter(Project.open(project.work))
    assert (chosen.preset, chosen.resolve_settings().decode.templates) == (expected_preset, uses_templates)
    assert not remaining
    assert ("No rewriter passed" in caplog.text) == (not checks[-1].is_passed)


@pytest.mark.parametrize("gain", [-1, 1])
def test_recency_is_kept_only_if_it_helps_on_dev(gain, tmp_path, monkeypatch):
    monkeypatch.setattr(
        rewriter_choice, "_run_dev_check", lambda _: PASSED._replace(rouge=PASSED.rouge + gain)
    )
    chosen, _ = rewriter_choice._choose_recency(Project(tmp_path), PASSED)
    assert chosen.resolve_settings().data.recency == (gain > 0)


def test_a_failed_choice_is_replaced_and_the_directory_keeps_the_result(
    bart, steps_run, write_rows, tmp_path, monkeypatch, caplog
):
    """The random base model cannot beat the baselines."""
    caplog.set_level(logging.INFO, "re3sum")
    proposals = rank_proposals(HEADLINES._replace(pair_count=60), LAPTOP)
    proposals[0].overrides.update({"train.epochs": 1, "decode.beam": 1})
    proposals[1].overrides.update({"rewrite.embedding": 32, "rewrite.hidden": 32, "train.epochs": 3})
    monkeypatch.setattr(rewriter_choice, "rank_proposals", lambda *_: proposals)
    records, files = generate_example_records(), []
    for split, row_count in (("train", 60), ("dev", 30), ("test", 2)):
        rows = records[split].select(["source", "summary"])[:row_count].to_pylist()
        files += [f"--{split}", write_rows(tmp_path / f"{split}.jsonl", rows)]
    settings = {"retrieval.dense": False, "rerank.model": "none", "rewrite.base_model": bart}
    steps = steps_run(tmp_path / "work", "rewrite", *files, settings=settings)
    assert (steps.count("train-rewriter"), steps.count("check-dev"), steps.count("rewrite-test")) == (2, 2, 1)
    assert "Rewriter: `lora`, because 60 pairs are too few" in caplog.text and "rows failed" in caplog.text
    assert read_project_file(tmp_path / "work")["preset"] == "default"
    assert steps_run(tmp_path / "work", "rewrite") == []

    # What `auto` set is dropped with its preset, unless the user has set it since.
    project = Project.open(tmp_path / "work").apply_changes({}, None, {"train.epochs": 3})
    assert project.overrides["rewrite.hidden"] == 32
    project.apply_changes({}, "nema", {}).save()
    assert Project.open(project.work).overrides.keys() == {*settings, "train.epochs"}
    assert "automatic" not in read_project_file(project.work)


def test_lora_trains_and_updates_only_the_unfrozen_linear_layers(bart, tmp_path):
    settings = SETTINGS | {"rewrite.base_model": str(bart), "rewrite.frozen": 1, "train.rate": 0.01}
    summarizer = Summarizer.train(PAIRS, work=tmp_path, preset="lora", settings=settings)
    base = load_file(bart / "model.safetensors")
    tuned = load_file(next(tmp_path.glob("models/*/rewriter/tuned/model.safetensors")))
    changed = {name for name in base if not torch.allclose(base[name], tuned[name], atol=1e-3)}
    linear_names = {name for name in base if name.endswith(("proj.weight", "fc1.weight", "fc2.weight"))}
    assert tuned.keys() == base.keys()
    assert "model.decoder.layers.0.fc2.weight" in changed
    assert changed <= {name for name in linear_names if ".decoder." in name}
    assert summarizer.summarize(TEXT)[0].text

    summarizer.add([("Oak shuts a farm", "OAK SHUTS")])
    Summarizer.train(PAIRS, work=tmp_path, settings={"data.incremental": True})
    updated = load_file(next(tmp_path.glob("cache/update-rewriter/*/rewriter/tuned/model.safetensors")))
    name = "model.decoder.layers.0.fc2.weight"
    assert (updated[name] - tuned[name]).norm() > 0 and torch.equal(
        updated["model.shared.weight"], tuned["model.shared.weight"]
    )
