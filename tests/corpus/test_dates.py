import pytest

from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import convert_pairs
from re3sum.errors import InputError


def parse_date_values(values):
    return convert_pairs(
        [{"text": "a", "title": "b", "day": value} for value in values], Layout(date="day")
    ).dates


@pytest.mark.parametrize(
    "values",
    [
        ["2024-02-01", "2024-02-14T01:00+02:00"],
        ["01/02/2024", "13/02/2024"],
        ["2/1/2024", "2/13/2024"],
        ["01.02.2024", "2024/02/13"],
        ["1 Feb 2024", "13 Feb 2024"],
        [45323, 45335.5],
        [1706745600, 1707782400000],
    ],
)
def test_dates(values):
    assert parse_date_values(values).astype("datetime64[D]").astype(str).tolist() == [
        "2024-02-01",
        "2024-02-13",
    ]


def test_ambiguous_dates_are_rejected():
    with pytest.raises(InputError, match="row 2: '01/02/2024' could be day or month first"):
        parse_date_values(["03/03/2024", "01/02/2024"])
    with pytest.raises(InputError, match="row 2: cannot read 'soon'"):
        parse_date_values(["13/02/2024", "soon"])
