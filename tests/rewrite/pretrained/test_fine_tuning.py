"""Fine-tuning, and both decoding engines."""

import json
import shutil

import pytest
import torch
from transformers import (
    T5Config,
    T5ForConditionalGeneration,
)

from re3sum import Summarizer
from re3sum.rewrite.pretrained import engines, model_files
from re3sum.rewrite.pretrained.engines import SearchOptions
from re3sum.rewrite.pretrained.rewriter import PretrainedRewriter
from re3sum.rewrite.pretrained.smoothing import smooth_activations
from re3sum.text.words import tokenize_text
from tests.rewrite.pretrained.samples import FIRMS, PAIRS, SETTINGS, TEXT, make_batch, make_prompt


@pytest.fixture(scope="module")
def trained(t5, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    copy = shutil.copytree(t5, directory / "base")
    settings = {"rewrite.base_model": str(copy), "train.epochs": 9, "train.batch": 8, "train.rate": 0.015}
    settings["rewrite.frozen"] = 0  # Its word vectors are random.
    Summarizer.train(
        PAIRS * 4,
        PAIRS[:3],
        PAIRS[3:6],
        work=directory / "work",
        preset="pretrained",
        settings=SETTINGS | settings,
    )
    return directory / "work"


def test_fine_tuning_learns_the_archives_style(trained):
    summaries = Summarizer.load(trained).summarize([text for text, _ in PAIRS])
    names_and_codes = [summary.text.split()[::2] for summary in summaries]
    assert names_and_codes == [reference.split()[::2] for _, reference in PAIRS]


def test_every_command_works_and_an_export_needs_no_base(trained, pipeline, tmp_path):
    work = shutil.copytree(trained, tmp_path / "work")
    assert json.loads(pipeline("compare", "--json", work=work).stdout)["perplexity"] < 3
    assert json.loads(pipeline("templates", "--json", work=work).stdout.splitlines()[0])["candidates"]
    (tmp_path / "more.jsonl").write_text(json.dumps({"source": "Oak shuts a farm", "summary": "OAK SHUTS"}))
    pipeline("add", tmp_path / "more.jsonl", work=work)
    cli_summary = pipeline("summarize", "--text", TEXT, work=work).stdout.strip()
    pipeline("export", tmp_path / "export", work=work)
    shutil.rmtree(work)
    shutil.rmtree(trained.parent / "base")

    exported, texts = Summarizer.load(tmp_path / "export"), [TEXT, "The firm Oak buys a farm for 9", TEXT * 3]
    batch_results = exported.summarize(texts, explain=True)
    assert batch_results[0].text == cli_summary
    assert batch_results == [exported.summarize(text)[0] for text in texts]
    assert not {word.key for word in tokenize_text(batch_results[1].text)} & {firm.lower() for firm in FIRMS}


@pytest.mark.parametrize("beam", [1, 3])
def test_both_engines_score_alike_and_respect_search_options(beam, trained):
    directory = next(trained.glob("models/*/rewriter"))
    rewriter = PretrainedRewriter.load(directory)
    adapter = rewriter.model.adapter
    float_engine = engines.TorchEngine(model_files.open_model(directory / engines.TUNED_DIRECTORY), adapter)
    prompts = [
        make_prompt(rewriter.model, make_batch([text])).ids for text in (TEXT, PAIRS[11][0] + " it said")
    ]
    search_options, banned_ids = [SearchOptions(beam, 1, 12, 6)] * 2, tuple(adapter.encode("buys", {}))
    expected = [nbest[0] for nbest in float_engine.search(prompts, search_options)]
    for engine in (float_engine, engines.Int8Engine(directory / engines.INT8_DIRECTORY, adapter)):
        nbest_lists = engine.search(prompts, search_options)
        # Rounding may swap two similarly likely hypotheses, so the float model scores the best.
        end = [adapter.tokenizer.eos_token_id]
        log_probs = float_engine.score_pairs(
            [(prompt, nbest[0].ids + end) for prompt, nbest in zip(prompts, nbest_lists, strict=True)]
        )
        assert log_probs == pytest.approx([best.log_prob for best in expected], abs=0.5)
        last = nbest_lists[0][-1]
        assert last.log_prob == pytest.approx(engine.score_pairs([(prompts[0], last.ids + end)])[0], abs=0.05)
        (constrained,) = engine.search(prompts[:1], [SearchOptions(beam, 10, 12, 6, (banned_ids,))])
        assert all(
            10 <= len(hypothesis.ids) <= 12 and banned_ids[0] not in hypothesis.ids
            for hypothesis in constrained
        )


@pytest.mark.parametrize("activation", ["relu", "gated-gelu"])
def test_smoothing_keeps_the_function_and_the_embedding(activation, model):
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 2, "num_heads": 2, "vocab_size": 9}
    network = T5ForConditionalGeneration(
        T5Config(feed_forward_proj=activation, decoder_start_token_id=0, **sizes)
    )
    engine, pairs = (
        engines.TorchEngine(network, model.adapter),
        [([3, 4, 5, 1], [6, 7, 1]), ([8, 1], [3, 1])],
    )
    before, embedding = engine.score_pairs(pairs), network.shared.weight.clone()
    smooth_activations(network, lambda: engine.score_pairs(pairs[:1]))
    assert engine.score_pairs(pairs) == pytest.approx(before, abs=1e-3)
    assert torch.equal(network.shared.weight, embedding) and not torch.equal(
        network.lm_head.weight, embedding
    )


def test_int8_results_do_not_depend_on_the_batch(trained, monkeypatch):
    monkeypatch.setattr(engines, "get_thread_count", lambda: 1)
    rewriter = PretrainedRewriter.load(next(trained.glob("models/*/rewriter")))
    texts = [source + " it said" * (index % 4) for index, (source, _) in enumerate(PAIRS[:12])]
    prompts = [make_prompt(rewriter.model, make_batch([text])).ids for text in texts]
    search_options = [SearchOptions(3, 1 + 9 * (index % 5 == 0), 12, 6) for index in range(len(texts))]
    engine = engines.Int8Engine(next(trained.glob("models/*/rewriter/int8")), rewriter.model.adapter)
    for prompt, options, batch_results in zip(
        prompts, search_options, engine.search(prompts, search_options), strict=True
    ):
        (individual_results,) = engine.search([prompt], [options])
        assert [hypothesis.ids for hypothesis in batch_results] == [
            hypothesis.ids for hypothesis in individual_results
        ]
        assert batch_results[0].log_prob == pytest.approx(individual_results[0].log_prob, abs=1e-3)


@pytest.mark.parametrize("converts", [True, False])
def test_bart_trains_on_two_pairs_and_reads_past_its_positions(converts, bart, tmp_path, monkeypatch, caplog):
    if not converts:
        monkeypatch.setattr(engines, "_MAX_INT8_ERROR", -1)
    pairs, settings = (
        [(TEXT * 20, "Birch buys " * 50), PAIRS[0]],
        SETTINGS | {"rewrite.base_model": str(bart)},
    )
    summarizer = Summarizer.train(pairs, work=tmp_path, preset="pretrained", settings=settings)
    assert any(tmp_path.glob("models/*/rewriter/int8")) == converts == ("more slowly" not in caplog.text)
    assert summarizer.summarize(TEXT * 30, "why " * 200)[0].text
