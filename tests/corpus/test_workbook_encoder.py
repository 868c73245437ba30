from datetime import UTC, date, datetime

import pytest
from openpyxl import load_workbook

from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import stream_texts
from re3sum.corpus.writing import open_writer
from re3sum.errors import InputError


def write_workbook(path, *batches):
    with open_writer(path) as writer:
        for rows in batches:
            writer.write(rows)
    return load_workbook(path).active


def test_strings_round_trip_as_text_cells(tmp_path):
    notes = ["=1+1", "#N/A", "007", " padded ", "a\r\nb\x01", "_x0001_", "_x005F_", "😀", "'quoted"]
    rows = [{"id": str(index), "text": "A text.", "=note": note} for index, note in enumerate(notes)]
    sheet = write_workbook(tmp_path / "out.xlsx", rows)
    assert {cell.data_type for row in sheet for cell in row} == {"s"}
    assert sheet["C2"].quotePrefix
    (batch,) = stream_texts([str(tmp_path / "out.xlsx")], Layout(), 100)
    assert batch.columns == rows


def test_values_keep_their_type_unless_a_cell_would_change_them(tmp_path):
    naive, aware = datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 2, tzinfo=UTC)
    values = [naive, 1.5, True, float("nan"), 2**60, aware, date(1850, 1, 1), ["a"]]
    expected = [naive, 1.5, True, None, str(2**60), aware.isoformat(), "1850-01-01", '["a"]']
    sheet = write_workbook(tmp_path / "out.xlsx", [dict(zip("abcdefgh", values, strict=True))])
    assert [cell.value for cell in sheet[2]] == expected


def test_rows_that_need_review_are_highlighted_across_late_columns(tmp_path):
    batches = [{"summary": "a", "needs_review": True}], [{"summary": "b", "needs_review": False, "late": 1}]
    sheet = write_workbook(tmp_path / "out.xlsx", *batches)
    assert [[cell.fill.fill_type for cell in row] for row in sheet["A2:C3"]] == [["solid"] * 3, [None] * 3]


def test_a_cell_over_the_limit_is_refused_and_not_truncated(tmp_path):
    with pytest.raises(InputError, match="Row 2, column 'text': 32,768 characters"):
        write_workbook(tmp_path / "out.xlsx", [{"text": "a" * 32_767}, {"text": "a" * 32_768}])
    assert not list(tmp_path.iterdir())
