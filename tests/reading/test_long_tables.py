"""A long table is judged by samples and shapes, and must read as if each cell had been looked at."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentate.client.contents import path_contents
from retentate.core.errors import InputError
from retentate.core.table import Column, Table
from retentate.data_ingest.domain import balances, limits, numbers, times
from retentate.data_ingest.domain.cells import MISSING, STATUS, Cells
from retentate.data_ingest.domain.reader import read_table
from retentate.data_ingest.domain.shapes import Shapes
from retentate.data_ingest.domain.text_bytes import matching
from retentate.declared.options import ReadOptions

ROWS, FAR = 20_000, 17_321  # no sample takes that row
TIMES = pd.date_range("2025-06-13", periods=ROWS, freq="s")
FLUX = np.random.default_rng(0).normal(60, 5, ROWS).round(4)
CELLS = {
    "time": list(TIMES.strftime("%Y-%m-%d %H:%M:%S")),
    "local": list(TIMES.strftime("%d.%m.%Y %H:%M:%S")),
    "flux": list(map(str, FLUX)),
    "comma": [str(value).replace(".", ",") for value in FLUX],
    "reading": [f"S D {row / 100:10.2f} g" for row in range(ROWS)],
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1 << 15)


def read_with(name, cell):
    own = [*CELLS[name][:FAR], cell, *CELLS[name][FAR + 1 :]]
    text = f"{name};n\n" + "".join(f"{cell};1\n" for cell in own)
    return read_table(text.encode(), "log.csv", ReadOptions())


@pytest.mark.parametrize(
    ("name", "cell", "cause"),
    [
        ("flux", "6o.1", "not a number"),
        ("flux", "60..1", "not a number"),
        ("flux", "+inf", "not a number"),
        ("flux", "60,1", "other rows have a decimal point"),
        ("flux", "1e999", "too large"),
        ("comma", "60.1", "other rows have a decimal comma"),
        ("time", "2025-06-31 04:48:41", "not a date"),
        ("time", "2025-06-13 04:48:41Z", "has a time zone"),
        ("local", "13.06.2025 04:61:41", "not a time of day"),
        ("local", "06.13.2025 04:48:41", "not a date in the order"),
        ("reading", "S D 173.21 kg", "other rows are in g"),
    ],
)
def test_a_bad_cell_far_down_is_named(small_blocks, name, cell, cause):
    where = re.escape(f"Row {FAR + 2} of log.csv has {cell!r}")
    with pytest.raises(InputError, match=f"{where}.*{cause}"):
        read_with(name, cell).column(name)


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("flux", "NaN", np.nan),
        ("flux", "-", np.nan),
        ("flux", "Bad Input", np.nan),
        ("flux", " 7.5 ", 7.5),
        ("flux", "−7.5", -7.5),
        ("flux", "1,234.5", 1234.5),
        ("comma", "1.234,5", 1234.5),
    ],
)
def test_an_unusual_cell_far_down_leaves_the_others_as_they_are(small_blocks, name, cell, value):
    expected = np.where(np.arange(ROWS) == FAR, value, FLUX)
    np.testing.assert_array_equal(read_with(name, cell).numbers(name), expected)


def test_cells_that_grow_longer_and_line_ends_that_change_lose_nothing(small_blocks):
    notes = ["a" * (1 + 300 * (row > FAR)) for row in range(ROWS)]
    ends = ["\r" if row % 2 else "\n" for row in range(ROWS)]
    text = "note,flux\n" + "".join(map("{},{}{}".format, notes, FLUX, ends))
    table = read_table(text.encode(), "log.csv", ReadOptions())
    assert table.column("note").values.to_pylist() == notes
    np.testing.assert_array_equal(table.numbers("flux"), FLUX)


def test_a_large_file_goes_in_chunks_and_comes_back_whole(client, tmp_path):
    values = np.random.default_rng(1).normal(60, 5, (ROWS, 25)).round(4)
    values[::7, 3] = np.nan
    log = pd.DataFrame(values).add_prefix("tag").assign(time=TIMES, train="A", open=True)
    log.to_csv(file := tmp_path / "large.csv", index=False)
    assert isinstance(path_contents(file).data, Path)
    item = client.data.upload(file)
    assert client.data.read(item, "original") == file.read_bytes()
    back = client.data.frame(item).reset_index(drop=True)
    pd.testing.assert_frame_equal(back, log, check_dtype=False, check_exact=True)


def test_a_log_that_grows_while_it_is_sent_goes_as_it_was(tmp_path):
    (file := tmp_path / "log.csv").write_bytes(before := b"1,2\n" * 300_001)
    with path_contents(file).opened() as (size, chunks), file.open("ab", buffering=0) as logger:
        logger.write(b"3,")
        assert (size, b"".join(chunks)) == (len(before), before)


def cells_of(text):
    table = Table("", {"x": Column(pa.array(text, pa.string()))}, np.arange(len(text)))
    return Cells.of(table, "x")


def test_no_word_for_a_gap_ends_in_a_digit():
    assert not cells_of([word.upper() for word in MISSING]).present.any()


@given(st.lists(st.from_regex(r"[-+]?[0-9.,]{1,6}(e-?\d)?|[-+.1eEinfax_]{1,4}", fullmatch=True)))
def test_bare_numbers_are_what_the_grammar_makes_of_them(text):
    for cells in map(cells_of, [text, *([cell] for cell in text)]):
        if bare := numbers.bare_numbers(cells):
            slow = numbers.NumberCells.recognise(cells, any_word_is_a_mark=False)
            assert bare == (slow.typed("", "")[0], slow.evident_mark)


PIECES = ["S D ", "N1 ", "T", " g", "°C", "-", "+", ".", ",", ":", " ", "E", "999999", "[2]", "pm"]
TEXT = st.lists(st.sampled_from([*PIECES, *"0123456789", "13.06.2025 ", "10:20"])).map("".join)


@given(st.lists(st.none() | TEXT, min_size=2))
def test_a_pattern_finds_in_shapes_what_it_finds_in_cells(text):
    cells = Cells(None, "x", pa.array(text, pa.string())[1:])
    for pattern in (STATUS, balances.FAULT, *numbers._GRAMMARS.values()):
        assert (cells.shapes.matching(pattern) == matching(cells.text, pattern)).all()
    for shapes, pattern in (
        (cells.shapes, f"^{balances.LINE}$"),
        (cells.shapes, numbers._WITH_UNIT),
        (Shapes.of(cells.text), times._MOMENT),
    ):
        found = pc.extract_regex(cells.text, pattern).to_pylist()
        for name, group in shapes.groups(pattern).items():
            expected = [(row and row[name]) or None for row in found]
            assert group.text.to_pylist() == expected
            if name in ("first", "second", "fraction"):
                assert group.whole_numbers.tolist() == [int(own or 0) for own in expected]
