import pytest

from re3sum.text.sentences import split_sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Vole Inc. Relay has a flaw, e.g. In it. Fix it.",
            ["Vole Inc. Relay has a flaw, e.g. In it.", "Fix it."],
        ),
        (
            "Use .NET for approx. 5 days. Ask Dr. J. Tove.",
            ["Use .NET for approx. 5 days.", "Ask Dr. J. Tove."],
        ),
        (
            "It has a flaw in the export\nhandler. Fix it.",
            ["It has a flaw in the export handler.", "Fix it."],
        ),
        (
            "The relay has a flaw that was first reported by\nArvel Foods on Monday.",
            ["The relay has a flaw that was first reported by Arvel Foods on Monday."],
        ),
        (
            "Summary\nThe relay has a flaw in the export handler",
            ["Summary", "The relay has a flaw in the export handler"],
        ),
        ("Changes\n- fix the crash\n- cut the log", ["Changes", "- fix the crash", "- cut the log"]),
        ("chair: we start now\nclerk: yes", ["chair: we start now", "clerk: yes"]),
        ("oil rose . gold fell .", ["oil rose .", "gold fell ."]),
        ("地震があった。被害はない。", ["地震があった。", "被害はない。"]),
        (" \n ", []),
    ],
)
def test_sentence_boundaries(text, expected):
    assert split_sentences(text) == expected
