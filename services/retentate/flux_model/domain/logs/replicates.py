"""Splits files into separate runs, and names each."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats, Integers
from retentate.core.encoding import encode_levels
from retentate.core.errors import InputError
from retentate.core.names import listed, quoted, split_suffix
from retentate.core.roles import RUN_COLUMN, words_of
from retentate.core.table import Table
from retentate.core.table_files import is_table_file
from retentate.declared.options import PermeateLogOptions
from retentate.flux_model.domain.logs.timeline import Timeline
from retentate.membrane.series import resolution

MAX_RUNS = 500  # in one call, which bounds its time
_MEAN = r"\b(mean|av(era)?ge?|median|total|mittel\w*|moyenne)\b"
_SPREAD = r"\b(std|stdev|s ?d|sem?|deviation|error)\b"
_WAY = r"(?i)up|down|[ia][ns]c|de[cs]|forward|back|reverse|(un)?load"


@dataclass(frozen=True)
class Replicate:
    """One run's rows, and how to read them.

    Attributes:
        label: Its value in the column that is compared, or empty.
        folder: The folder that held its file, or empty.
        file, column: For one of a file's several columns of runs, that file's name and its own.
    """

    name: str
    label: str
    folder: str
    table: Table
    options: PermeateLogOptions
    file: str = ""
    column: str = ""


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Says which of several runs or phases an error is about, unless `what` is empty."""
    try:
        yield
    except InputError as error:
        if not what:
            raise
        raise InputError(f"{what}: {error.template}") from None


def replicates_in(
    tables: Sequence[Table], options: PermeateLogOptions, group: str, by: str = ""
) -> list[Replicate]:
    """A run is one file, one label, one start of the clock, or one column of a wide table."""
    found = [run for table in tables for run in _in_table(table, options, group, by, len(tables))]
    if len(found) > MAX_RUNS:
        raise InputError(
            f"There are {len(found):,} runs, but the limit is {MAX_RUNS}. Give fewer runs."
        )
    qualifiers: list[Callable[[Replicate], str]] = [
        lambda r: r.label,
        lambda r: r.folder,
        lambda r: r.file,
        _stem,
    ]
    for qualifier in qualifiers:
        counts = Counter(run.name for run in found)
        found = [
            replace(run, name=f"{qualifier(run)} {run.name}".strip())
            if len(counts) < len(found) and qualifier(run) not in run.name
            else run
            for run in found
        ]
    counts, seen = Counter(run.name for run in found), Counter[str]()
    for index, run in enumerate(found):
        seen[run.name] += 1
        if counts[run.name] > 1:
            found[index] = replace(run, name=f"{run.name} {seen[run.name]}")
    return sorted(found, key=lambda run: (run.label, run.name))


def run_columns(table: Table, taken: Sequence[str], *, is_timed: bool = True) -> list[str]:
    """Returns the columns whose names say that they tell runs apart.

    With no clock to show where a run starts, any text does so, but for the way up or down.
    """
    taken = [table.find(name) for name in taken if name and table.has(name)]
    found = []
    for name, column in table.columns.items():
        is_label = not is_timed and column.type == "text" and not column.values.null_count
        if name not in taken and (is_label or RUN_COLUMN.fullmatch(name)):
            levels = encode_levels(table, name).levels
            most = len(table.rows) / 3 if is_timed else len(table.rows) / (2 - is_label)
            if 1 < len(levels) <= most and not all(re.match(_WAY, level) for level in levels):
                found.append(name)
    return found


def labels_of(table: Table, name: str) -> tuple[Integers, tuple[str, ...]]:
    """Returns each row's label. An empty cell has the one above it, as merged cells leave it."""
    if not name:
        return np.zeros(len(table.rows), dtype=np.int64), ("",)
    column = encode_levels(table, name)
    known = np.isfinite(column.values)
    if not known.any():
        raise InputError(f"{table.describe(name)} is empty.")
    above = np.maximum.accumulate(np.where(known, np.arange(len(known)), known.argmax()))
    return column.values[above].astype(np.int64), column.levels


def _is_file(path: PurePosixPath) -> bool:
    """A sheet's name may hold a dot too. A DataFrame arrives as an Arrow file."""
    return is_table_file(path.name) or path.suffix == ".arrow"


def _stem(run: Replicate) -> str:
    return PurePosixPath(run.table.source).stem


def _in_table(
    table: Table, options: PermeateLogOptions, group: str, by: str, table_count: int
) -> Iterator[Replicate]:
    minutes = Timeline.of(table, options.time).minutes if options.time else None
    columns = (
        [group]
        if group
        else run_columns(
            table, [by, options.time], is_timed=bool(options.time or options.interval_min)
        )
    )
    (labels, label_names), runs = labels_of(table, by), [labels_of(table, name) for name in columns]
    files = _files(table, minutes)
    keys = np.unique(
        np.column_stack([labels, *(codes for codes, _ in runs), files]), axis=0, return_inverse=True
    )[1].ravel()
    if keys.max() >= MAX_RUNS:
        raise InputError(
            f"{table.source} holds {keys.max() + 1:,} runs, but the limit is {MAX_RUNS}. Split the "
            "file, or check which column names the runs."
        )
    readings, table = _readings(table, options)
    for rows in np.split(np.argsort(keys, kind="stable"), np.cumsum(np.bincount(keys))[:-1]):
        path = PurePosixPath(table.locate(rows[0])[0])
        folder = str(path.parent) if path.parent.name else ""
        if table.files and table_count > 1:
            folder = f"{PurePosixPath(table.source).stem} {folder}".strip()
        for part in [rows] if minutes is None else np.split(rows, restarts(minutes[rows])):
            own = table.take(part)
            for column, reading in readings.items():
                if column and not np.isfinite(own.numbers(column)).any():
                    continue
                name = " ".join(
                    filter(
                        None,
                        [
                            *(names[codes[rows[0]]] for codes, names in runs),
                            split_suffix(column)[0],
                        ],
                    )
                )
                file = path.stem if _is_file(path) else path.name
                yield Replicate(
                    name or file,
                    label_names[labels[rows[0]]],
                    folder,
                    own,
                    reading,
                    file * bool(column),
                    split_suffix(column)[0],
                )


def _readings(
    table: Table, options: PermeateLogOptions
) -> tuple[dict[str, PermeateLogOptions], Table]:
    """With no reading named, a table may have a column for each run.

    Returns it with a note of those that are none.
    """
    if not (options.flux or options.mass or options.volume):
        for role, unit in (("flux", "LMH"), ("mass", "g"), ("volume", "mL")):
            names = [
                n
                for n, c in table.columns.items()
                if units.convertible(c.unit, unit) and c.type == "number"
            ]
            if len(names) > 1:
                if summaries := _summaries(table, names):
                    table = table.noting(
                        "These columns were not taken as runs, because they are means or "
                        f"deviations of the others: {listed(summaries)}."
                    )
                return {
                    n: replace(options, **dict[str, Any]({role: n}))
                    for n in names
                    if n not in summaries
                }, table
    return {"": options}, table


def _summaries(table: Table, names: list[str]) -> list[str]:
    """Returns the columns that are named as a mean or a deviation, or are that of the ones before."""
    found, runs = [], list[Floats]()
    for name in names:
        values = table.numbers(name)
        ways = [np.mean(runs, 0), np.std(runs, 0), np.std(runs, 0, ddof=1)] if len(runs) > 1 else []
        margin = max(
            resolution(values[np.isfinite(values)]), 1e-6 * np.nanmax(np.abs(values), initial=0)
        )
        is_derived = any(
            np.isfinite(way - values).sum() > 4 and np.nanmax(np.abs(way - values)) <= 0.6 * margin
            for way in ways
        )
        if is_derived or re.search(f"{_MEAN}|{_SPREAD}", words_of(name)):
            found.append(name)
        else:
            runs.append(values)
    # Where only means were kept, they are the runs.
    return found if runs else [name for name in found if re.search(_SPREAD, words_of(name))]


def _files(table: Table, minutes: Floats | None) -> Integers:
    """Numbers each row's file. Files that continue each other are one, and sheets are not."""
    files = np.searchsorted([offset for _, offset in table.files], table.rows, "left")
    starts = np.diff(files, prepend=files[0]) != 0
    if minutes is not None and starts.any() and is_table_file(table.files[0][0]):
        steps = np.diff(minutes, prepend=minutes[0])
        starts &= ~((steps >= 0) & (steps <= 1.5 * np.nanmedian(steps)))
    return np.cumsum(starts)


def restarts(minutes: Floats) -> Integers:
    """Returns the rows (k,) at which time (n,) goes back by a quarter of a usual run."""
    known = np.flatnonzero(np.isfinite(minutes))
    if not len(steps := np.diff(minutes[known])):
        return known[:0]
    steps *= np.sign(np.median(steps)) or 1
    found = known[1:][steps < -np.quantile(minutes[known] - np.nanmin(minutes), 0.75) / 4]
    # Shuffled rows go back far more often than runs do.
    return found if len(found) < len(known) / 5 else found[:0]


def describe(run: Replicate) -> str:
    return f"Run {quoted(run.name)}"
