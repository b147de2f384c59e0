"""Cells that the user corrects, or leaves out."""

import pytest

from retentate.core.errors import InputError


def read(client, tmp_path, text, *cells):
    (file := tmp_path / "log.csv").write_text(text, "utf-8")
    return client.data.frame(file, cells=cells)


@pytest.mark.parametrize("value", ["2.5", "2,5"])
@pytest.mark.parametrize("text", ["t;J\n0;1,5\n1;2o\n2;3,5\n", "t,J\n0,1.5\n1,250\n2,3.5\n"])
def test_a_number_takes_either_decimal_mark(client, tmp_path, text, value):
    assert read(client, tmp_path, text, f"3:J={value}").J.tolist() == [1.5, 2.5, 3.5]


def test_times_and_labels_are_corrected_and_the_last_word_wins(client, tmp_path):
    text = "day,kind,J\n2025-01-01,a,1\n2025-0l-02,x,2\n2025-01-03,b,3\n"
    found = read(client, tmp_path, text, "3:day=2025-01-02", "3:kind=b", "4:J=9", "4:J=")
    assert (found.day.dt.day.tolist(), found.kind.tolist()) == ([1, 2, 3], ["a", "b", "b"])
    assert found.J.isna().tolist() == [False, False, True]


def test_a_tag_of_a_tall_table_is_corrected_by_the_row_of_its_time(client, tmp_path):
    rows = [f"2025-01-01 0{h}:00,{tag},{h}" for h in range(6) for tag in ("flux", "tmp")]
    text = "\n".join(["time,tag,value", *rows])
    row = read(client, tmp_path, text).index[2]
    found = read(client, tmp_path, text, f"{row}:tmp=7")
    assert (found.tmp[row], found.flux[row]) == (7, 2)


@pytest.mark.parametrize(
    ("cell", "said"), [("9:J=1", "row 9"), ("2:K=1", "no column 'K'"), ("J=1", "ROW:COLUMN=VALUE")]
)
def test_a_cell_that_is_not_there_is_refused(client, tmp_path, cell, said):
    with pytest.raises(InputError, match=said):
        read(client, tmp_path, "t,J\n0,1\n1,2\n", cell)
