import pytest

from re3sum.errors import InputError
from re3sum.neural.vector_files import load_word_vectors


def test_tabs_decomposed_accents_and_white_space_words(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_bytes("\n3 2\n\xa0 7 8\ncafe\u0301\t1\t2\noil 3 4\n".encode())
    assert load_word_vectors(str(path))(["oil", "café", "7"]).tolist() == [[3, 4], [1, 2], [0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tin 1 2\noil nan 2\n", "line 2.*not finite"),
        ("tin 1 2\noil 1e99 2\n", "line 2.*not finite"),
        ("tin 1 2\noil 1,5 2\n", "line 2.*'1,5'"),
        ("My vectors\noil 1\n", "line 1.*'vectors'"),
        ("oil " + "1 " * 500_000, "limit of 1,000,000"),
    ],
    ids=["nan", "overflow", "decimal-comma", "title", "long-line"],
)
def test_invalid_line_is_rejected_with_its_cause(tmp_path, content, message):
    (tmp_path / "vectors.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        load_word_vectors(str(tmp_path / "vectors.txt"))(["oil"])
