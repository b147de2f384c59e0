"""A clean plant log and a clean balance log, and the ways in which each is really written."""

import io

import numpy as np
import openpyxl
import pandas as pd

from retentate.core.table import Table
from retentate.data_ingest.domain.reader import read_table
from retentate.declared.options import ReadOptions

STAMP = "%Y-%m-%d %H:%M:%S"


def read(content, needed=(), **options):
    """Reads a file as an analysis gets it, which is through the store."""
    data = content if isinstance(content, bytes) else content.encode()
    table = read_table(data, "log.csv", ReadOptions(**options), needed)
    return Table.from_parquet(table.to_parquet())


def plant(seed, start="2025-06-14", step_min=30, count=400):
    """The resistance rises by 2.4% a day."""
    rng = np.random.default_rng(seed)
    days = np.arange(count) * step_min / 1440
    return pd.DataFrame(
        {
            "time": pd.Timestamp(start) + pd.to_timedelta(np.arange(count) * step_min, "min"),
            "flux (LMH)": rng.normal(60, 0.3, count).round(1),
            "tmp (bar)": (0.5 * (1 + 0.024 * days) * rng.normal(1, 0.005, count)).round(3),
        }
    )


def csv(frame, **options):
    return frame.to_csv(index=False, **{"date_format": STAMP} | options)


def tall(frame):
    rows = frame.melt("time", var_name="tag", value_name="value")
    rows["unit"] = rows.tag.str.extract(r"\((.*)\)")
    return rows.assign(tag=rows.tag.str.split().str[0].str.upper())[
        ["tag", "time", "value", "unit"]
    ]


def with_rows_between(frame, rng, cells):
    """Adds rows that hold no reading of TMP, so that all the clean ones remain."""
    extra = frame.iloc[np.sort(rng.choice(len(frame) - 1, len(cells), replace=False))].astype(
        object
    )
    extra["time"] = pd.to_datetime(extra.time) + pd.Timedelta("7min")
    extra["tmp (bar)"] = cells
    return (
        pd.concat([frame.astype({"tmp (bar)": object}), extra])
        .astype({"time": "datetime64[us]"})
        .sort_values("time")
    )


def overlapping(frame, rng):
    first, second = np.sort(rng.choice(np.arange(20, len(frame) - 20), 2, replace=False))
    return [frame[:second], frame[first:]]


def own_rows(frame, rng):
    late = frame[["time", "tmp (bar)"]].assign(
        time=frame.time + pd.Timedelta(seconds=rng.integers(1, 90))
    )
    return pd.concat([frame[["time", "flux (LMH)"]], late])


def own_clocks(frame, rng):
    """The TMP's export starts earlier, so that no row holds one moment."""
    earlier = frame[:5].assign(time=frame.time[:5] - pd.Timedelta("30D"))
    right = pd.concat([earlier, frame])[["time", "tmp (bar)"]].reset_index(drop=True)
    return csv(pd.concat([frame[["time", "flux (LMH)"]], right], axis=1))


def serials(frame, decimals):
    days = (frame.time - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
    return frame.assign(time=days.round(decimals))


def workbook(rows, formats=()):
    """`formats` has a number format for each column."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for column, code in zip(book.active.columns, formats, strict=False):
        for cell in column:
            cell.number_format = code
    book.save(file := io.BytesIO())
    return file.getvalue()


def in_unit(frame, unit, bar, offset_bar=0):
    converted = frame.assign(**{"tmp (bar)": (frame["tmp (bar)"] + offset_bar) / bar})
    return csv(converted.rename(columns={"tmp (bar)": f"tmp ({unit})"}))


PLANT_FORMS = {
    "status words": lambda f, rng: csv(
        with_rows_between(f, rng, ["Bad Input", "I/O Timeout", "[-11059] No Good Data", "Störung"])
    ),
    "marks": lambda f, rng: csv(
        with_rows_between(f, rng, [-9999, -9999, 32767, -999.25, 1e30, 999, 99.99, "1.#QNAN"])
    ),
    "single impossible readings": lambda f, rng: csv(with_rows_between(f, rng, [87.3, -41.0, 6.1])),
    "overlap": lambda f, rng: csv(pd.concat(overlapping(f, rng))),
    "overlap, later export first": lambda f, rng: csv(pd.concat(overlapping(f, rng)[::-1])),
    "overlap, newest row first": lambda f, rng: csv(pd.concat(overlapping(f, rng))[::-1]),
    "overlap with its header": lambda f, rng: "".join(map(csv, overlapping(f, rng))),
    "exports out of order": lambda f, rng: csv(pd.concat([f[250:], f[:100], f[100:250]])),
    "repeated rows": lambda f, rng: csv(
        pd.concat([f, f.sample(9, random_state=rng)]).sort_values("time")
    ),
    "own rows": lambda f, rng: csv(own_rows(f, rng).sort_values("time")),
    "own rows, tag by tag": lambda f, rng: csv(own_rows(f, rng)),
    "own clocks": own_clocks,
    "tall": lambda f, rng: csv(tall(f).sort_values("time", kind="stable")),
    "tall, tag by tag": lambda f, rng: csv(tall(f)),
    "tall, shuffled": lambda f, rng: csv(tall(f).sample(frac=1, random_state=rng)),
    "tall, newest first": lambda f, rng: csv(tall(f)[::-1]),
    "tall, own clocks": lambda f, rng: csv(tall(own_rows(f, rng)).dropna()),
    "tall, overlap": lambda f, rng: csv(pd.concat(map(tall, overlapping(f, rng)))),
    "tall, other headers": lambda f, rng: csv(
        tall(f).set_axis(["Messstelle", "time", "Zahl", "Einheit"], axis=1), sep=";", decimal=","
    ),
    "tall, with a text tag": lambda f, rng: csv(tall(f.assign(**{"step (-)": "Step 3"}))),
    "tall, a column for each type": lambda f, rng: csv(
        tall(f).assign(intvalue=None, dataintegrity=192).rename(columns={"value": "floatvalue"})
    ),
    "wide, with the date of a cleaning": lambda f, rng: csv(
        f.assign(**{"next CIP time": pd.Timestamp("2025-08-01")}).iloc[:, [0, 1, 3, 2]]
    ),
    "wide, with a sample's result": lambda f, rng: csv(f.assign(Parameter="pH", Value=7.1)),
    "wide, with qualities": lambda f, rng: csv(
        (g := with_rows_between(f, rng, [0.95, 0.95])).assign(
            **{"tmp quality": np.where(g["tmp (bar)"] == 0.95, "Bad", "Good")}
        )
    ),
    "footer": lambda f, rng: csv(f) + "Average,60,0.55\nMax,61,0.6\n",
    "hundredths": lambda f, rng: csv(f, date_format=f"{STAMP} {rng.integers(10, 99)}", sep="\t"),
    "serials": lambda f, rng: csv(serials(f, rng.integers(5, 11))),
    "serials in a workbook": lambda f, rng: workbook(
        [list(f), *serials(f, 12).to_numpy().tolist()]
    ),
    "unix times": lambda f, rng: csv(f.assign(time=f.time.astype("datetime64[s]").astype(int))),
    "kg/cm2": lambda f, rng: in_unit(f, "kg/cm²", 0.980665),
    "head": lambda f, rng: in_unit(f, "ft H2O", 0.0298906692),
    "psia": lambda f, rng: in_unit(f, "psia", 0.0689475729, 1.01325),
    "a difference labelled psia": lambda f, rng: in_unit(f, "psia", 0.0689475729),
}


def weights(seed):
    """Twenty minutes of cake filtration, every ten seconds."""
    rate = np.random.default_rng(seed).uniform(0.5, 20)
    return (8 * rate * (np.sqrt(1 + np.arange(121) / 24) - 1)).round(2)


# Each maker's line for a stable and an unstable weight, and for an overload.
BALANCE_LINES = {
    "Mettler SICS": ("S S {:10.2f} g", "S D {:10.2f} g", "S +"),
    "Mettler PM": ("S  {:9.2f} g", "SD {:9.2f} g", "SI+"),
    "Sartorius 22": ("N     + {:8.2f} g  ", "N     + {:8.2f}    ", "Stat       H"),
    "Sartorius 16": ("+ {:8.2f} g  ", "+ {:8.2f}    ", "      H"),
    "Ohaus": ("{:10.2f} g   N", "{:10.2f} g ? N", "Error 8.3"),
    "Kern": ("M  {:9.2f} g", "   {:9.2f}  ", "Error"),
    "Kern EW": ("+{:7.2f} G S", "+{:7.2f} G U", "Error"),
    "Kern platform": ("ST,GS,+{:7.2f} g", "US,GS,+{:7.2f} g", "OL,GS,+ 9999.99 g"),
    "A&D": ("ST,+{:08.2f}  g", "US,+{:08.2f}  g", "OL,+9999999E+19"),
    "A&D CSV": ("ST,+{:08.2f},  g", "US,+{:08.2f},  g", "OL,+9999999E+19,  g"),
    "A&D DP": ("WT {:+10.2f}  g", "US {:+10.2f}  g", "E"),
}
# A header, and what stands before each line.
CAPTURES = {
    "comma": ("time,reading\n", "{},"),
    "under export details": ("Exported by a logger\nRig,2\n\ntime,reading\n", "{},"),
    "spaces": ("date time reading\n", "2025-03-14 {} "),
    "semicolon": ("time;reading\n", "{};"),
    "tab, no header": ("", "{}\t"),
    "terminal": ("", "[2025-03-14 {}.120] "),
    "time on its own line": ("", "{}\r\n"),
    "no clock": ("", ""),
    "no clock, with a header": ("reading\n", ""),
}
