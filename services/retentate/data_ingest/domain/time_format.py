"""Times in a form that the user spells out."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from retentate.core.encoding import labels
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import Column, Table
from retentate.data_ingest.domain.cells import Cells, from_microseconds
from retentate.data_ingest.domain.clock_changes import zoned
from retentate.data_ingest.domain.times import TIME_NAME

_EPOCH = datetime.datetime(1970, 1, 1)
_STRPTIME_EPOCH = datetime.datetime(1900, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)


def formatted_times(table: Table, names: Sequence[str], form: str) -> dict[str, Column]:
    """Reads the columns among `names` that are mostly in this form, as strptime defines it."""
    if len(form) > 100:
        raise InputError(f"{option('time_format')} may have at most 100 characters.")
    codes = set(re.findall(r"%(.)", form))
    has_date = bool(codes & set("djcx"))
    if has_date and not codes & set("Yycx"):
        raise InputError(
            f"{option('time_format')} {quoted(form)} has no year, so the length of February is unknown. "
            "Add the year to the file."
        )
    as_text = {n: replace(table.columns[n], values=labels(table.columns[n])) for n in names}
    texts = table.with_columns(as_text)
    found = []
    for name in (name for name in names if table.columns[name].type in ("text", "number")):
        sample = Cells.of(texts, name).sample().to_pylist()
        if 2 * sum(_parsed(cell, form) is not None for cell in sample) > len(sample):
            found.append(name)
    if not found:
        raise InputError(
            f"No column of {table.source} has times like {option('time_format')} {quoted(form)}. Write it "
            "with %Y, %m, %d, %H, %M, %S and %f, as in '%d.%m.%Y %H-%M-%S'."
        )
    # A form of bare digits can fit readings too.
    found = [name for name in found if re.search(TIME_NAME, name)] or found[:1]
    return {name: _column(Cells.of(texts, name), form, has_date=has_date) for name in found}


def _parsed(text: str, form: str) -> datetime.datetime | None:
    try:
        return datetime.datetime.strptime(text, form)
    except (ValueError, re.error):
        return None


def _column(cells: Cells, form: str, *, has_date: bool) -> Column:
    coded = pc.dictionary_encode(cells.text)
    wall_us, offset_min = np.full((2, len(coded.dictionary) + 1), np.nan)
    for index, text in enumerate(coded.dictionary):
        if moment := _parsed(text.as_py(), form):
            start = _EPOCH if has_date else _STRPTIME_EPOCH
            wall_us[index] = (moment.replace(tzinfo=None) - start) // _MICROSECOND
            if (offset := moment.utcoffset()) is not None:
                offset_min[index] = offset.total_seconds() / 60
    index = coded.indices.fill_null(len(coded.dictionary)).to_numpy()
    wall_us, offset_min = wall_us[index], offset_min[index]
    if (unreadable := cells.present & np.isnan(wall_us)).any():
        raise cells.fault(unreadable, f"which is not like {option('time_format')} {quoted(form)}.")
    if has_date and np.isfinite(offset_min).any():
        return zoned(wall_us - offset_min * 60e6, offset_min)
    return Column(from_microseconds(wall_us, "timestamp" if has_date else "clock"))
