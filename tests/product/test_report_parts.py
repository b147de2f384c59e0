"""Thinning, the workbook, and the wording of options."""

import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from retentate.core.options import as_flag, as_keyword, option, reworded, worded
from retentate.core.thinning import outline, zoom_levels
from retentate.report.workbook import xlsx_bytes
from retentate.workbench.pages import as_label
from tests.product.test_browser import year_of_hours


@pytest.mark.parametrize("seed", range(20))
def test_thinning_keeps_every_peak(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.exponential(size=rng.integers(5000, 50_000)).round(seed % 5 + 2))
    y = rng.normal(size=len(x))
    peaks = np.searchsorted(x, [0.1, 1, 3])
    y[peaks] = 50, -50, 40
    assert set(peaks) <= set(kept := outline(x, y, 100))
    assert len(kept) <= 302
    rows, zooms = zoom_levels(x, y, 100, 4000)
    assert len(rows) <= 4000
    assert rows[zooms == 1].tolist() == kept.tolist()


def test_a_workbook_keeps_types_and_runs_nothing():
    texts = ["=SUM(A1)", "<b>&\x0b", None]
    table = pd.DataFrame(
        {
            "=name": texts,
            "value": [0.1 + 0.2, np.inf, np.nan],
            "flag": [True, False, True],
            "when": pd.to_datetime(["2025-03-04 05:06:07", None, "1999-12-31 00:00:00"]),
        }
    )
    book = openpyxl.load_workbook(io.BytesIO(xlsx_bytes({"one": table, "none": table[:0]})))
    assert list(book["one"].values) == [
        tuple(table.columns),
        ("=SUM(A1)", 0.1 + 0.2, True, datetime.datetime(2025, 3, 4, 5, 6, 7)),
        ("<b>&", None, False, None),
        (None, None, True, datetime.datetime(1999, 12, 31)),
    ]
    assert "f" not in {cell.data_type for row in book["one"] for cell in row}
    assert book["none"].max_row == 1


def test_a_results_workbook_has_units_and_dates(client):
    result = client.flux.plant(year_of_hours()[:2000], time="time", flux="flux", pressure="tmp")
    sheets = pd.read_excel(io.BytesIO(result.report_file("tables.xlsx")), None)
    assert list(sheets) == list(result.tables)
    assert sheets["history"].time[1] == pd.Timestamp("2025-01-01 01:00")
    assert list(sheets["sample_readings"]) == ["time (min)", "tmp (bar)", "flux (LMH)", "state"]
    assert sheets["history"]["tmp (bar)"].tolist() == result.tables["history"]["tmp (bar)"].tolist()


@pytest.mark.parametrize("wording", [as_keyword, as_label])
def test_a_stored_message_is_worded_as_a_fresh_one_would_be(wording):
    message = (
        f"'a --from b' isn't used. Give {option('start')} or {option('area', '3 cm2')}, "
        f"say {option('polarity', 'dark')}, and {option('temperature')} sets another."
    )
    assert reworded({"notes": [worded(message, as_flag)]}, wording) == {
        "notes": [worded(message, wording)]
    }


def test_the_workbench_names_an_analysis_by_its_title_and_leaves_other_code():
    message = f"Use `flux size` with {option('area')}, or `retentate rsm fit`. Call it `flux`."
    expected = "Use “Size a filter” with “Area”, or “Fit an experiment”. Call it `flux`."
    assert worded(message, as_label) == reworded(worded(message, as_flag), as_label) == expected
    assert "`flux size` with --area" in worded(message, as_flag)


def test_each_reader_gets_their_own_name_for_an_option(client):
    result = client.flux.plant(year_of_hours()[:500], time="time", flux="flux", pressure="tmp")
    assert "With no <code>temperature</code>," in result.page()
    assert "With no --temperature," in result.worded(as_flag).page()
    assert "With no “Temperature”," in result.worded(as_label).page()
