"""Calendar dates, in any order that the column itself or the user settles."""

import datetime
import re

import numpy as np
import pyarrow as pa

from retentate.core.arrays import Floats
from retentate.core.options import option
from retentate.data_ingest.domain.cells import Cells

# English, German, French and Spanish, by their first letters.
_MONTH_STEMS = (
    *("jan|ene|jän", "feb|fév", "mar|mär|mrz", "apr|avr|abr", "may|mai", "jun|juin", "jul|juil"),
    *("aug|aoû|ago", "sep", "oct|okt", "nov", "dec|dez|déc|dic"),
)
_MONTH = rf"(?:{'|'.join(_MONTH_STEMS)})[a-zéû]{{0,7}}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:\d{4}|\d{2})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? +)?"
DATE = (
    rf"{_WEEKDAY}(?:\d{{4}}[-/.] ?\d{{1,2}}[-/.] ?\d{{1,2}}\.?|\d{{1,2}}[-/.]\d{{1,2}}[-/.]{_YEAR}"
    rf"|{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}|{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}"
    rf"|\d{{4}}[-/ ]{_MONTH}[-/ ]\d{{1,2}}|\d{{4}}[年년] ?\d{{1,2}}[月월] ?\d{{1,2}}[日일])"
)
_EPOCH = datetime.date(1970, 1, 1)


def days_since_1970(cells: Cells, dates: pa.Array, order: str) -> Floats:
    """Reads the date part of each cell, all in one order. Null gives NaN."""
    coded = dates.dictionary_encode()
    texts: list[str] = coded.dictionary.to_pylist()
    positions = coded.indices.fill_null(len(texts)).to_numpy()
    readings: list[Floats] = [
        np.array([_day(text, candidate) for text in texts])
        for candidate in ([order] if order else _possible_orders(texts))
    ]
    valid = [days for days in readings if not np.isnan(days).any()]
    if not valid:
        invalid = (np.append(np.isnan(days), False)[positions] for days in readings)
        how = f"in the order {order}" if order else "in the order of the other rows"
        raise cells.fault(min(invalid, key=np.count_nonzero), f"which is not a date {how}.")
    for other in valid[1:]:
        if (differs := other != valid[0]).any():
            raise cells.fault(
                np.append(differs, False)[positions],
                "where the order of day and month is ambiguous. Say which with "
                f"{option('date_order', 'dmy')} (day first), mdy (month first) or ymd (year first).",
            )
    return np.asarray(np.append(valid[0], np.nan).take(positions))


def _possible_orders(texts: list[str]) -> list[str]:
    """A two-digit year is taken to come last, unless the last field changes most, like a day."""
    fields = [re.findall(r"\d+", text) for text in texts]
    last_changes_most = len({row[-1] for row in fields}) > len({row[0] for row in fields})
    return ["dmy", "mdy", "ymd"] if last_changes_most else ["dmy", "mdy"]


def _day(text: str, order: str) -> float:
    fields = re.findall(r"\d+", text)
    months = [n for n, stem in enumerate(_MONTH_STEMS, 1) if re.search(stem, text, re.IGNORECASE)]
    if months:
        year_first = len(fields[0]) == 4
        fields, order = [*fields, str(months[0])], "ydm" if year_first else "dym"
    elif len(fields[0]) == 4:
        order = "ymd"
    year, month, day = (int(fields[order.index(part)]) for part in "ymd")
    if year < 100:
        year += 2000 if year < 70 else 1900
    try:
        return float((datetime.date(year, month, day) - _EPOCH).days)
    except ValueError:
        return np.nan
