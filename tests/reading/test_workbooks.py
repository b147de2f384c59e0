"""One table in each kind of workbook, several runs in one file, and the files that are left out."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from odf import opendocument, table

from retentate.core.errors import InputError
from retentate.simulate.micrographs import write_batch
from tests.reading import forms
from tests.reading.forms import csv, read

HEADER = ["time", "P (bar)", "Rejection (%)"]
ROWS = [[datetime.datetime(2025, 3, 1, hour), 1.234, 0.955] for hour in (0, 8)]


def xls():
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    for row, cells in enumerate([HEADER, *ROWS]):
        for column, code in enumerate(["yyyy-mm-dd hh:mm", "General", "0.0%"]):
            sheet.write(row, column, cells[column], xlwt.easyxf(num_format_str=code))
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods():
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Data")
    kinds = [("date", "datevalue"), ("float", "value"), ("percentage", "value")]
    for cells in [HEADER, *ROWS]:
        sheet.addElement(row := table.TableRow())
        for cell, (kind, key) in zip(cells, kinds, strict=True):
            kind, key = ("string", "stringvalue") if cells is HEADER else (kind, key)
            value = cell.isoformat() if kind == "date" else cell
            row.addElement(table.TableCell(valuetype=kind, **{key: value}))
    book.spreadsheet.addElement(sheet)
    book.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [xls(), ods(), forms.workbook([HEADER, *ROWS], ["yyyy-mm-dd hh:mm", "General", "0.0%"])],
    ids=["xls", "ods", "xlsx"],
)
def test_every_kind_of_workbook_is_read_as_it_is_shown(data):
    found = read(data)
    assert found.column("time").values.to_pylist() == [row[0] for row in ROWS]
    assert (found.numbers("P", "bar")[0], found.numbers("Rejection", "%")[0]) == (1.234, 95.5)


def test_a_stray_cell_far_away_is_refused_and_harms_nothing():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["BXX1048576"] = "t", 1
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="too large"):
        read(file.getvalue())


@pytest.mark.parametrize("layout", ["sheets", "side by side", "side by side, stored first"])
def test_the_runs_in_one_file_are_compared(client, tmp_path, layout):
    rng, runs = np.random.default_rng(0), {}
    for membrane, rate_per_min in (("PES 0.1", 0.1), ("PVDF", 0.25)):
        for number in (1, 2, 3):
            minutes = np.arange(0, 60 + 2 * number, 2.0)
            flux = 150 / np.sqrt(1 + rate_per_min * minutes) * rng.normal(1, 0.003, len(minutes))
            runs[f"{membrane}-{number}"] = pd.DataFrame({"time (min)": minutes, "flux (LMH)": flux})
    if layout == "sheets":
        with pd.ExcelWriter(data := tmp_path / "runs.xlsx") as writer:
            pd.DataFrame({"Notes": ["Rig 2"]}).to_excel(writer, sheet_name="About", index=False)
            for name, run in runs.items():
                run.to_excel(writer, sheet_name=name, index=False)
    else:
        rows = csv(pd.concat(runs.values(), axis=1))
        (data := tmp_path / "runs.csv").write_text(",,".join(runs) + ",\n" + rows)
    data = client.data.upload(data).name if "stored" in layout else data
    headline = client.flux.compare(data, time="time", flux="flux").summary["headline"]
    assert (
        "After 60 min, this share of the first flux is left: PES 0.1 38% and PVDF 25%" in headline
    )


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("kind", ["data", "batches"])
def test_no_file_is_skipped_without_a_word(client, tmp_path, kind, is_zipped):
    write_batch(folder := tmp_path / "mixed", [2], images=1, shape=(64, 64))
    image = next(folder.rglob("*.png")).name
    for name in ("log.csv", "notes.txt", "report.pdf", ".DS_Store"):
        (folder / name).write_text(csv(forms.plant(0)) if name == "log.csv" else "Ask the lab")
    if is_zipped:
        with zipfile.ZipFile(tmp_path / "mixed.zip", "w") as archive:
            for path in folder.rglob("*"):
                archive.write(path, path.relative_to(folder))
    notes = " ".join(getattr(client, kind).upload(f"{folder}{'.zip' * is_zipped}").notes)
    named = ["notes.txt", "report.pdf", image if kind == "data" else "log.csv"]
    assert [name for name in [*named, "DS_Store"] if name in notes] == named


def test_a_log_beside_a_report_is_read_and_the_report_is_not(client, tmp_path):
    frame, options = forms.plant(0), {"time": "time", "flux": "flux", "pressure": "tmp"}
    client.flux.plant(frame, **options).write(tmp_path / "logs/june")
    (tmp_path / "logs/first.csv").write_text(csv(frame[:100]))
    (tmp_path / "logs/june/second.csv").write_text(csv(frame[100:]))
    item = client.data.upload(tmp_path / "logs")
    assert (item.description[:22], len(item.notes)) == ("400 rows and 3 columns", 1)
