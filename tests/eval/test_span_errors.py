import pytest

from re3sum.eval.span_errors import count_span_errors, find_span_errors


@pytest.mark.parametrize(
    ("source", "summary", "expected"),
    [
        ("an offer of £3.1 billion", "£3.1 Deal", "cut"),
        ("it costs £10–12m", "£10 Facelift", "cut"),
        ("a rise of .75%", "Up 75%", "cut"),
        ("for US$12m", "$12m Deal", "unsupported"),
        ("1 200 homes", "200 Homes", "cut"),
        ("a loss of 5 mln dlrs", "LOSS 5 MLN", "cut"),
        ("a 5 mln Hong Kong dlr loan", "5 MLN DLR LOAN", "cut"),
        ("£35 more", "Up 35%", "unsupported"),
        ("he is fifty five", "a 50-year-old", "unsupported"),
        ("in 2024-01", "2001 Sale", "unsupported"),
        ("github.com/vole/web-kit has a flaw", "Vole/Web-kit Flaw", "cut"),
        ("github.com/vole/web-kit has a flaw", "Vole Flaw", "cut"),
        ("src/cmd/go/a.go src/go/build/b.go", "cmd/go/build: fix", "unsupported"),
        ("max_size is wrong", "fix min_size", "unsupported"),
        ("an offer of £3.1 billion", "£3.1 Billion Deal", None),
        ("up to 5 from 6 percent", "UP TO 5 PCT", None),
        ("the third quarter of 1987/1988", "3RD QTR 1987/88", None),
        ("100 mln U.S. dlrs", "100 MLN U.S. DLR BOND", None),
        ("src/net/http/server.go", "net/http: fix", None),
        ("a 32bits field", "32-bit Field", None),
        ("an x86-based relay", "x86 Relay", None),
    ],
)
def test_error_kind(source, summary, expected):
    assert [error.kind for error in find_span_errors([summary], [source])] == ([expected] if expected else [])


def test_archive_label_is_no_error_unless_archive_sources_have_it():
    arguments = ["net/http: fix 2 crashes"], ["It fixes two crashes."], ["net/http: fix flaw"]
    assert count_span_errors(*arguments, ["A flaw."]) == {
        "unsupported_spans": 0,
        "cut_spans": 0,
        "span_count": 2,
    }
    assert count_span_errors(*arguments, ["A flaw in net/http."])["unsupported_spans"] == 1
