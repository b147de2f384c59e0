"""A column of any type as numbers, as models take it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Floats
from retentate.core.calendar import DAY_MIN
from retentate.core.errors import InputError
from retentate.core.names import listed, quoted
from retentate.core.table import Column, Table

MAX_LEVELS = 30  # a column with more labels names rows, and is no category
# The number that a spreadsheet gives the first day of 1970.
SERIAL_OF_1970 = 25_569
_CONTROL = re.compile(r"[\t\n\v\f\r\x1c-\x1f]+")  # as a word processor's soft line break


@dataclass(frozen=True)
class Encoded:
    """`values` holds numbers, minutes since 1970 or midnight, or indices into `levels`.

    An empty cell is NaN. Timestamps are on their own clock, whose offset is `time_zone`.
    """

    name: str
    values: Floats
    unit: str = ""
    levels: tuple[str, ...] = ()
    is_timestamp: bool = False
    time_zone: str = ""

    def numbers_of(self, texts: Sequence[str]) -> Floats:
        return level_numbers(self.name, self.levels, texts)


def level_numbers(name: str, levels: Sequence[str], texts: Sequence[str]) -> Floats:
    """Returns each text's index in `levels`, or raises InputError."""
    numbers = {level_key(level): number for number, level in enumerate(levels)}
    try:
        return np.array([numbers[level_key(text)] for text in texts], dtype=float)
    except KeyError as error:
        raise InputError(
            f"{quoted(name)} has no level {quoted(error.args[0])}, only {listed(levels)}."
        ) from None


def level_key(label: str) -> str:
    """Labels that differ only in letter case or spacing are one level."""
    # The apostrophe is the guard that our own CSV files put before a formula sign.
    plain = re.sub(r"^'(?=\s*[=+\-@])", "", unicodedata.normalize("NFKC", label))
    return " ".join(plain.casefold().split())


def labels(column: Column) -> pa.Array:
    text = column.values.cast(pa.string())
    return text if column.written is None else pc.coalesce(column.written, text)


def encode(table: Table, wanted: str) -> Encoded:
    """A text or true/false column is categorical."""
    name, column = table.find(wanted), table.column(wanted)
    if column.type == "number":
        return Encoded(name, table.numbers(name), column.unit)
    if column.type not in ("timestamp", "clock"):
        return encode_levels(table, name, MAX_LEVELS)
    minutes = column.values.cast(pa.int64()).to_numpy(zero_copy_only=False) / 60e6
    if column.type == "clock":
        known = np.isfinite(minutes)
        minutes[known] = unwrapped(minutes[known]) if known.any() else []
        return Encoded(name, minutes, "min")
    zone = column.values.type.tz or ""
    if offset := zone and datetime.strptime(zone, "%z").utcoffset():
        minutes += offset.total_seconds() / 60
    return Encoded(name, minutes, is_timestamp=True, time_zone=zone)


def encode_levels(table: Table, wanted: str, max_levels: int | None = None) -> Encoded:
    """Treats any column as labels, numbered in the order in which they first appear."""
    name = table.find(wanted)
    coded = labels(table.columns[name]).dictionary_encode()
    spellings: list[str] = coded.dictionary.to_pylist()
    firsts: dict[str, tuple[int, str]] = {}
    numbers = [firsts.setdefault(level_key(text), (len(firsts), text))[0] for text in spellings]
    if max_levels and len(firsts) > max_levels:
        raise InputError(
            f"{table.describe(name)} has {len(firsts):,} different labels, and a "
            f"categorical column can have at most {max_levels}."
        )
    values = np.array([*numbers, np.nan])[coded.indices.fill_null(len(numbers)).to_numpy()]
    return Encoded(
        name, values, levels=tuple(_CONTROL.sub(" ", text) for _, text in firsts.values())
    )


def unwrapped(minutes: Floats) -> Floats:
    """Counts on past midnight, past 12:59 on a 12-hour clock, and past 59:59 on a stopwatch."""
    low, high = minutes.min(), minutes.max()
    if high > DAY_MIN:
        return minutes
    period = 60.0 if high < 60 else 720.0 if low >= 60 and high < 780 else DAY_MIN
    steps = np.diff(minutes, prepend=minutes[0])
    turns = (steps < -period / 2) if np.median(steps) >= 0 else -1 * (steps > period / 2)
    # A timer that starts again is a new run, unless its last step suits the rest. Only a clock's
    # readings may break off for a night.
    if period < DAY_MIN or minutes[0] == 0:
        usual = np.abs(steps[turns == 0]).max()
        turns = turns * (period - np.abs(steps) <= 2 * usual)
    return np.asarray(minutes + period * np.cumsum(turns))
