"""Prompts, tokenisation and constraints, with a scripted engine."""

from dataclasses import replace

import numpy as np
import pytest

from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.pretrained import model_files
from re3sum.rewrite.pretrained.engines import TokenHypothesis
from re3sum.rewrite.pretrained.rewriter import PretrainedRewriter
from re3sum.rewrite.pretrained.tokenizer_adapter import TokenizerAdapter
from re3sum.rewrite.pretrained.training import PromptDataset
from re3sum.rewrite.registry import create_generator
from tests.rewrite.pretrained.samples import PAIRS, TEXT, WORDS, make_batch, make_prompt


class ScriptedEngine:
    """Returns the given summaries for each successive search, then repeats the last ones."""

    def __init__(self, model, *searches):
        self.adapter, self.searches, self.search_options = model.adapter, list(searches), []

    def search(self, prompts, search_options):
        self.search_options += search_options
        texts = self.searches.pop(0) if len(self.searches) > 1 else self.searches[0]
        return [[TokenHypothesis(self.adapter.encode(text, {}), -1.0) for text in texts] for _ in prompts]


def generate_summary(model, engine, batch=None, **options):
    options = DecodeOptions(choice="likeliest", **options)
    return create_generator(PretrainedRewriter(model, engine)).generate_summaries(
        batch or make_batch([TEXT]), options
    )[0]


@pytest.mark.parametrize(
    "text",
    ["Alder <farm> {a}", "Łukasz in 東京 🙂", "a </s> <pad> <unk> b", "qhl qhk qcg stay themselves", "x<y"],
)
def test_arbitrary_text_round_trips_through_tokens(text, model, bart):
    for adapter in (model.adapter, TokenizerAdapter.fit(model_files.open_tokenizer(bart), WORDS)):
        ids = adapter.encode(text, spare_map := {})
        assert not {*ids} & {*adapter.tokenizer.all_special_ids}
        assert adapter.decode(ids, spare_map) == text


def test_only_the_archives_frequent_characters_keep_an_id(model):
    assert model.adapter.archive_map.keys() == {"<"}


def test_a_text_with_more_new_characters_than_spare_ids_is_reported(model, caplog):
    text = "".join(map(chr, range(0x4E00, 0x4E80)))
    assert text.startswith(
        generate_summary(model, ScriptedEngine(model, ["a farm"]), make_batch([text])).text
    )
    assert "too many characters that the model lacks" in caplog.text


def test_dropped_character_is_restored(model):
    assert (
        generate_summary(
            model, ScriptedEngine(model, ["Milo buys"]), make_batch(["Miloš said that it buys a mine"])
        ).text
        == "MILOŠ BUYS"
    )


def test_capitals_are_read_and_learnt_in_the_texts_own_case(model):
    batch = make_batch([TEXT], ["BIRCH <BRC> BUYS MINE"], ["what"], ["ALDER BUYS <FARM>", "BIRCH SELLS"])
    ((prompt, target),) = PromptDataset(model, batch).build_pairs(np.array([0]))
    expected = f"summarize: {TEXT} question: what like: alder buys <farm> like: Birch sells"
    assert model.adapter.decode(prompt, {}) == expected
    assert model.adapter.decode(target, {}) == "Birch buys mine"  # The code has no support.
    chosen_prompt = make_prompt(model, replace(batch, chosen=np.array([True])))
    assert "follow: alder" in model.adapter.decode(chosen_prompt.ids, {})


def test_truncation_keeps_the_query_a_template_and_the_relevant_sentence(model, caplog):
    source = (
        "The firm said that it sells. " * 40 + "Cedar buys a ship. " + "The firm said that it sells. " * 40
    )
    batch, short = (
        make_batch([source], None, ["Cedar"], ["ELM BUYS", "A " * 90]),
        replace(model, max_tokens=48),
    )
    ids = make_prompt(short, batch).ids
    assert len(ids) <= 48
    text = model.adapter.decode(ids, {})
    assert "Cedar buys a ship." in text and text.endswith("question: Cedar like: elm buys")
    generate_summary(short, ScriptedEngine(model, ["Cedar buys"]), batch)
    assert "Reduced 1 of 1 texts" in caplog.text


@pytest.mark.parametrize(
    ("hypotheses", "expected"),
    [
        (["Birch buys 7", "Alder buys", "Birch buys 3"], "BIRCH BUYS 3 DOLLARS"),
        (["Birch <BRC> buys"], "BIRCH BUYS"),
        (["Birch buys 7 mine"], "BIRCH BUYS MINE"),
        (["Birch buys buys a mine a mine"], "BIRCH BUYS A MINE"),
        (["Birch <unk> mine", "Birch mine"], "BIRCH MINE"),
        (["Alder 7", "", "."], TEXT.upper().rstrip(".")),
    ],
)
def test_constraints_accept_repair_or_replace_hypotheses(hypotheses, expected, model):
    batch = make_batch([TEXT], templates=["ALDER BUYS 7"])
    assert generate_summary(model, ScriptedEngine(model, hypotheses), batch).text == expected


def test_a_forbidden_word_is_banned_from_a_second_search(model):
    engine = ScriptedEngine(model, ["Alder buys 37"], ["Birch buys"])
    prediction = generate_summary(model, engine)
    assert prediction.text == "BIRCH BUYS"
    assert {model.adapter.decode(ids, {}) for ids in engine.search_options[1].banned_sequences} == {
        "Alder",
        "37",
    }
    assert (
        prediction.confidence > generate_summary(model, ScriptedEngine(model, ["Birch buys 37"])).confidence
    )


@pytest.mark.parametrize("broken", ["<unk>", "<unk> <unk", "<unk> buys <unk >"])
def test_lone_or_broken_unknown_marker_is_rejected(broken, model):
    batch = make_batch(["The firm UNK said that it buys a mine."])
    assert (
        generate_summary(model, ScriptedEngine(model, [broken, "<unk> buys a mine"]), batch).text
        == "<unk> BUYS A MINE"
    )


def test_the_guard_can_be_switched_off(model):
    assert (
        generate_summary(model, ScriptedEngine(model, ["Alder buys 7"]), guard=False).text == "ALDER BUYS 7"
    )


def test_single_word_is_its_own_summary_and_empty_text_has_none(model):
    generator = create_generator(PretrainedRewriter(model, ScriptedEngine(model, ["Birch buys"])))
    assert [
        prediction.text
        for prediction in generator.generate_summaries(make_batch(["Birch", ""]), DecodeOptions())
    ] == ["Birch", ""]
    assert generator.generate_summaries(make_batch([""]), DecodeOptions())[0].text == ""


def test_rows_are_batched_by_their_tokens_and_then_by_their_summaries(model):
    sources = [*["a farm " * 4] * 3, "xyzzyxyzzyxyzzyxyzzyxyzzyxyzzyxyzzy"]
    batch = make_batch(sources, ["FARM", "FARM FARM FARM FARM", "FARM FARM", "FARM"])
    order = np.argsort(PromptDataset(model, batch).create_task(None).lengths).tolist()
    assert order in ([0, 2, 1, 3], [1, 2, 0, 3])


def test_a_limit_on_the_pairs_takes_an_even_sample(model):
    batch = make_batch(*map(list, zip(*PAIRS, strict=True)))
    task = PromptDataset(model, batch, max_count=3).create_task(None)
    assert len(task.lengths) == 3
    assert task.prepare(np.arange(3), None) == PromptDataset(model, batch).build_pairs(np.array([0, 8, 16]))
    assert len(PromptDataset(model, batch, max_count=99).rows) == len(PAIRS)
