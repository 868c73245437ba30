"""The prompted rewriter's prompts, replies, example selection and constraint, without a language model."""

import numpy as np
import pytest

from re3sum.corpus.records import make_records
from re3sum.errors import InputError
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.constraints.faithfulness import OpenVocabularyConstraint
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.prompted.base import Choice
from re3sum.rewrite.prompted.example_selection import order_by_coverage
from re3sum.rewrite.prompted.options import PromptOptions
from re3sum.rewrite.prompted.prompts import PromptBuilder, is_misplaced_copy
from re3sum.text.words import parse_word

STATISTICS = TargetStatistics(2, 4, 8, 1.0, 5, 2, True, [])
SUMMARIES = ("Mill Lane closed", "Quay Road reopens")


def count_tokens(messages):
    return sum(len(message["content"]) // 4 for message in messages)


def build_prompt(source="A road has closed.", summaries=SUMMARIES, budget=3_000, query="", **options):
    examples = [
        {"source": f"News {index} from Mill Lane. " * 8, "query": "", "summary": summary}
        for index, summary in enumerate(summaries)
    ]
    builder = PromptBuilder(PromptOptions(**options), STATISTICS, count_tokens)
    return builder.build_prompt({"source": source, "query": query}, examples, budget)


def list_contents(prompt, role):
    return [message["content"] for message in prompt.messages if message["role"] == role]


def test_best_example_is_next_to_the_text():
    prompt = build_prompt(query="Which road?", instruction="Use British spelling.")
    assert [message["role"] for message in prompt.messages] == ["system", *["user", "assistant"] * 2, "user"]
    assert list_contents(prompt, "assistant") == list(SUMMARIES[::-1])
    assert prompt.messages[0]["content"].endswith("Use British spelling.")
    assert "A road has closed.\n</text>\n<question>Which road?" in prompt.messages[-1]["content"]


def test_worst_example_is_dropped_before_the_text_is_reduced():
    full = build_prompt()
    prompt = build_prompt(budget=count_tokens(full.messages) + full.max_output_tokens - 1)
    assert list_contents(prompt, "assistant") == [SUMMARIES[0]] and not prompt.is_input_truncated


@pytest.mark.parametrize("sentence", ["Road {} has closed. ", "道路{}が閉鎖された。"])
def test_long_text_is_reduced_and_keeps_examples(sentence):
    prompt = build_prompt("".join(map(sentence.format, range(400))), budget=500)
    assert count_tokens(prompt.messages) + prompt.max_output_tokens <= 500
    assert prompt.is_input_truncated and SUMMARIES[0] in list_contents(prompt, "assistant")


def test_oversized_word_gets_no_prompt_and_oversized_instruction_is_an_error():
    assert build_prompt("x" * 5_000, budget=500) is None
    with pytest.raises(InputError, match=r"prompt\.instruction"):
        build_prompt(instruction="Be brief. " * 300, budget=500)


@pytest.mark.parametrize(
    "token", ["</text>", "</TEXT >", "<|im_start|>", "<start_of_turn>", "[/INST]", "<｜User｜>", "<think>"]
)
def test_control_tokens_in_texts_are_split_and_restored(token):
    prompt = build_prompt(f"Before {token} after", (f"Old {token} pair",), query=f"Why {token} here?")
    contents = "".join(message["content"] for message in prompt.messages)
    assert f" {token} " not in contents and contents.replace("\u200b", "").count(f" {token} ") == 3
    assert (
        prompt.extract_summary(Choice(list_contents(prompt, "assistant")[0], None, True))
        == f"Old {token} pair"
    )


@pytest.mark.parametrize(
    ("summaries", "reply", "is_complete", "expected"),
    [
        (
            SUMMARIES,
            '<think>Hm.</think>\nHere is the summary:\n\n"Road shut."\nAnything else?',
            True,
            "Road shut",
        ),
        (SUMMARIES, "**Summary:** Road shut in the U.S.", True, "Road shut in the U.S."),
        (SUMMARIES, "<think>Still thinking", True, ""),
        (SUMMARIES, "Road shut after", False, ""),
        (SUMMARIES, "Road shut\nIt was", False, "Road shut"),
        (("It shut.", "It opened."), "The road shut.", True, "The road shut."),
        (("- One\n- Two", "- Three"), "- Road shut\n- Bus late", True, "- Road shut\n- Bus late"),
        (("Title: A", "Title: B"), "Title: Road shut", True, "Title: Road shut"),
        (("MILL LANE <MLL> SHUT", "QUAY OPENS"), "Road shut", True, "ROAD SHUT"),
        (("NHKが会見", "JRが運休"), "iPhoneを発売", True, "iPhoneを発売"),
    ],
)
def test_summary_is_extracted_in_the_format_of_the_examples(summaries, reply, is_complete, expected):
    assert build_prompt(summaries=summaries).extract_summary(Choice(reply, None, is_complete)) == expected


def test_capitals_are_shown_in_the_case_of_the_source():
    prompt = build_prompt(summaries=("MILL LANE <MLL> SHUT", "QUAY OPENS"))
    assert list_contents(prompt, "assistant")[-1] == "Mill Lane <MLL> shut"


@pytest.mark.parametrize(
    ("summary", "source", "expected"),
    [
        ("Bridge closed", "The fair is on Sunday.", True),
        ("Bridge closed", "Police have closed a bridge.", False),
        ("Weekly notice", "The fair is on Sunday.", False),  # Its own text does not support it either.
    ],
)
def test_copy_of_an_example_needs_similar_support(summary, source, expected):
    example = {"source": "The bridge is closed.", "query": "", "summary": summary}
    assert is_misplaced_copy(summary, {"source": source, "query": ""}, [example]) is expected


def test_set_selection_skips_repeated_wording():
    summaries = ["bridge closed", "bridge closed", "flood warning", "cake sale"]
    archive = make_records(list("abcd"), summaries)
    texts = make_records(["A flood warning has closed the bridge.", "Few candidates."])
    rows, scores = np.array([[0, 1, 3, 2], [2, -1, -1, -1]]), np.array([[0.5, 0.5, 0.4, 0.4], [0.5, 0, 0, 0]])
    batch = RetrievalBatch.for_inference(texts, archive, Candidates.from_rows(rows, scores))
    assert order_by_coverage(batch, 2).tolist() == [[0, 3, 1, 2], [0, 1, 2, 3]]
    assert order_by_coverage(batch, 1).tolist() == [[0, 1, 2, 3]] * 2


def test_only_lower_case_words_of_a_cased_archive_are_open_vocabulary():
    cased, uncased = (OpenVocabularyConstraint(["ssa"], names, {}, ["ssa"]) for names in (["quay"], []))
    words = ["reopens", "Marlpike", "quay", "seven", "ssa", "max_len"]
    assert [cased.needs_support(parse_word(word)) for word in words] == [False, *[True] * 5]
    assert uncased.needs_support(parse_word("marlpike"))
