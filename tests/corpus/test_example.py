import pyarrow as pa

from re3sum.corpus.example import generate_example_records
from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import convert_pairs


def test_example_is_deterministic_clean_and_unique():
    splits = generate_example_records()
    assert splits == generate_example_records()
    assert {name: len(table) for name, table in splits.items()} == {"train": 600, "dev": 40, "test": 40}
    records = pa.concat_tables(splits.values())
    assert convert_pairs(records, Layout()).records == records
    assert len(set(records["source"].to_pylist())) == len(records)


def test_headlines_need_words_that_only_other_headlines_have():
    splits = generate_example_records()
    training_summary_words = set(" ".join(splits["train"]["summary"].to_pylist()).lower().split())
    for row in splits["test"].to_pylist():
        assert any(
            word not in row["source"].lower()
            for word in training_summary_words & set(row["summary"].lower().split())
        )
