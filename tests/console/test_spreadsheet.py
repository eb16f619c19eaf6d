import csv
import io
from datetime import UTC, datetime

import pytest

from apps.console.shared.spreadsheet import csv_text


def read_back(*cells):
    text = "".join(csv_text(["a"], [cells]))
    assert text.startswith("\ufeff")
    return list(csv.reader(io.StringIO(text[1:], newline="")))[1]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "  =1", "\t1", "\uff1d1"])
def test_text_that_could_be_a_formula_is_marked_as_text(text):
    assert read_back(text) == [f"'{text}"]


def test_everything_else_reads_back_as_it_was():
    noon = datetime(2027, 1, 1, 12, tzinfo=UTC)
    cells = read_back('a,"b"\r\nç', -1.5, None, True, noon)
    assert cells == ['a,"b"\r\nç', "-1.5", "", "yes", "2027-01-01T12:00:00+00:00"]
