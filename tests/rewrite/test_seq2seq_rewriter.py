"""The output of a trained default model. All texts are invented and model-written."""

from dataclasses import replace

import numpy as np
import pytest

from re3sum import Summarizer


@pytest.fixture(scope="module")
def summarizer(example_work):
    return Summarizer.load(example_work)


def test_unknown_names_and_numbers_are_copied_as_written(summarizer):
    text = "McAvity Works Ltd. of Zürnau has been sold to a group of investors for £66.3m."
    assert summarizer.summarize(text)[0].text == "McAvity Works Changes Hands in £66.3m Deal"


def test_explanation_gives_origin_and_attention_of_each_word(summarizer):
    text = "The annual fair in Zürnau has been cancelled because the showground is waterlogged."
    summary = summarizer.summarize(text, explain=True)[0]
    read, written = summary.explanation.read, summary.explanation.written
    assert " ".join(word.text for word in written) == summary.text == summarizer.summarize(text)[0].text
    origins = {word.text: word.origin for word in written}
    assert (origins["Zürnau"], origins["Scuppers"]) == ("text", "template")
    copied_word = next(word for word in written if word.text == "Zürnau")
    assert read[int(np.argmax(copied_word.attention))].text == "Zürnau"
    assert sum(copied_word.sentence_attention) == pytest.approx(1, abs=0.01)


def test_out_of_vocabulary_text_shares_a_word_with_its_summary(example_work):
    summarizer = Summarizer.load(example_work)
    model = summarizer._engine.generator.rewriter.model
    model.statistics = replace(model.statistics, requires_overlap=False)
    text = "zzz qqq xxx yyy www vvv uuu ttt"
    assert set(summarizer.summarize(text)[0].text.lower().split()) & set(text.split())
