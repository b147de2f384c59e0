"""Gives each of a historian's tags a column, from a tall table or from a clock beside each tag."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Floats, Integers
from retentate.core.encoding import encode_levels, labels, unwrapped
from retentate.core.errors import InputError
from retentate.core.names import listed, matching_columns, quoted, split_suffix
from retentate.core.roles import RUN_COLUMN
from retentate.core.table import Column, Table
from retentate.core.units import convertible, unit_in_header
from retentate.core.wording import counted
from retentate.data_ingest.domain import limits
from retentate.data_ingest.domain.cells import MISSING, Cells, as_microseconds, from_microseconds
from retentate.data_ingest.domain.merging import shared_rows, spread
from retentate.data_ingest.domain.numbers import is_number, plain_numbers
from retentate.data_ingest.domain.quality import QUALITY_NAME, judged, with_verdicts
from retentate.data_ingest.domain.text_bytes import flags, matching
from retentate.data_ingest.domain.times import TIME_NAME, is_clock

_TAG = (
    r"tag.?(name|id|path|index)?|(var|variable|point|signal|item).?(name)?|name|parameter|sensor"
    r"|metric|_field"
)
VALUE_NAME = (
    r"(?i)_?(var|real|tag|v|float|int|string|num|text|analog)?.?value|val|pv|(mess)?wert|valor|valeur"
    r"|значение"
)
_UNIT = r"(eng(ineering)?.?)?units?|uom|eu|einheit|unidad|unité"
_ROW_DETAIL = r".*(id|index|milli.*|millitm|time_ms|quality.*)|marker|column \d+"
_A_TAGS_CLOCK = r"(?i)time|stamp|zeit|^#\d+ |^column \d+"
_NOT_A_TAGS_CLOCK = r"(?i)start|end|stop|begin|finish|from|until|utc|local|sampl|analy|modif|creat"


def by_tag(
    table: Table, needed: Sequence[str], preferred: Sequence[str], good_codes: Sequence[str]
) -> Table:
    """Returns any other table as it is, but for its bad readings. `needed` and `preferred` may name tags."""
    if tall := _from_tall(table, needed, preferred, good_codes):
        return tall
    if good_codes or any(is_clock(table, name) for name in table.columns):
        table = with_verdicts(table, needed, good_codes)
    return _from_own_clocks(table) or table


def _named(table: Table, pattern: str) -> list[str]:
    return [n for n in table.columns if re.fullmatch(pattern, split_suffix(n)[0], re.IGNORECASE)]


def _tag_and_value(
    table: Table, needed: Sequence[str], others: list[str]
) -> tuple[str, list[str]] | None:
    """The header may say which they are. So does asking for a tag that one column lists."""
    tags, values = ([n for n in _named(table, p) if n in others] for p in (_TAG, VALUE_NAME))
    absent = [name for name in needed if not table.has(name)]
    for name in sorted(others, key=lambda name: name not in tags)[:12] if absent else ():
        distinct = pc.unique(labels(table.columns[name])).drop_null()
        if len(distinct) <= limits.MAX_COLUMNS and matching_columns(
            absent[0], distinct.to_pylist()
        ):
            rest = [n for n in others if n != name and n not in _named(table, QUALITY_NAME)]
            numeric = [n for n in rest if _holds_numbers(table, n)]
            return (name, values or numeric) if values or len(numeric) == 1 else None
    if not tags or not values or sum(map(table.has, needed)) > 1:
        return None
    # Any other column of readings shows a wide table, with a remark beside it.
    known = [*values, *_named(table, _ROW_DETAIL), *_named(table, QUALITY_NAME)]
    rest = [n for n in others if n not in known and not RUN_COLUMN.fullmatch(n)]
    is_wide = any(_holds_numbers(table, name) for name in rest if name != tags[0])
    asked_as_it_is = any(matching_columns(name, values) for name in needed)
    return None if is_wide or asked_as_it_is else (tags[0], values)


def _holds_numbers(table: Table, name: str) -> bool:
    if table.columns[name].type != "text":
        return table.columns[name].type == "number"
    sample = Cells.of(table, name).sample().to_pylist()
    return 2 * sum(map(is_number, sample)) > len(sample)


def _from_tall(
    table: Table, needed: Sequence[str], preferred: Sequence[str], good_codes: Sequence[str]
) -> Table | None:
    few_cells = 2_000_000  # a smaller table is stored with all its tags
    times = [
        name for name, column in table.columns.items() if column.type in ("timestamp", "clock")
    ]
    times = (
        times
        or [
            name
            for name, column in table.columns.items()
            if column.problem
            or re.search(TIME_NAME, name)
            or (column.unit and convertible(column.unit, "s"))
        ][:1]
    )
    others = [name for name in table.columns if name not in times]
    if not times or not (found := _tag_and_value(table, needed, others)):
        return None
    tag, values = found
    clock = next((table.find(n) for n in needed if matching_columns(n, times)), times[0])
    moments = _moments(table, clock)
    if moments is None:
        return None
    ignored = [tag, *values, *_named(table, _UNIT), *_named(table, QUALITY_NAME)]
    names = _tag_names(table, tag, moments, [name for name in others if name not in ignored])
    coded = encode_levels(replace(table, columns={tag: Column(names)}), tag)
    titles = list(coded.levels)
    codes = np.where(np.isfinite(moments + coded.values), coded.values, -1)
    codes = codes.astype(np.min_scalar_type(-1 - len(titles)))  # which sort sooner
    order = np.argsort(codes, kind="stable")
    members = np.split(order, np.searchsorted(codes[order], np.arange(len(titles))))[1:]
    told = f"Each of the {counted(len(titles), 'tag')} in column {quoted(tag)} became a column."
    # Tags on their own clocks make a table that is nearly all gaps.
    if needed and len(titles) * len(np.unique(moments)) > max(few_cells, 2 * len(moments)):
        asked = {
            found for name in (*needed, *preferred) for found in matching_columns(name, titles)
        }
        if kept := [index for index, title in enumerate(titles) if title in asked]:
            told = (
                f"Of the {len(titles):,} tags in column {quoted(tag)}, only those in use were kept."
            )
            titles, members = [titles[i] for i in kept], [members[i] for i in kept]
    if len(titles) > limits.MAX_COLUMNS:
        raise InputError(
            f"{table.source} has over {limits.MAX_COLUMNS:,} tags. Export only the tags that you "
            "need."
        )
    has_no_dates = table.columns[clock].type == "clock"
    series = [
        unwrapped(moments[rows] / 60e6) * 60e6 if has_no_dates and len(rows) else moments[rows]
        for rows in members
    ]
    if not sum(map(len, members)):
        return None
    slots, firsts, merged = shared_rows(series, members, table.source)

    columns = {name: table.columns[name].take(firsts) for name in times}
    if has_no_dates:
        columns[clock] = replace(columns[clock], values=from_microseconds(merged, "clock"))
    table = table.with_columns({values[0]: _readings(table, values)})
    table = judged(table, dict.fromkeys(_named(table, QUALITY_NAME), values[:1]), good_codes)
    readings = table.columns[values[0]]
    for title, rows, own_slots in zip(titles, members, slots, strict=True):
        name = " ".join(title.split())[: limits.MAX_HEADER_LENGTH]
        while name in columns:
            name += " (tag)"
        column = spread(table, readings, rows, own_slots, len(firsts))
        columns[name] = _with_unit(table, column, name, rows)
    notes = [told]
    if (codes < 0).any():
        notes.append(
            f"Left out for lack of a tag or a time: {counted((codes < 0).sum(), 'row')}, starting "
            f"with {table.place(int(codes.argmin()))}."
        )
    return replace(table, columns=columns, rows=table.rows[firsts], notes=[*table.notes, *notes])


def _moments(table: Table, name: str) -> Floats | None:
    column = table.columns[name]
    if column.problem:
        raise InputError(column.problem)
    return plain_numbers(table, name) if column.type == "text" else as_microseconds(column)


def _tag_names(table: Table, tag: str, moments: Floats, others: list[str]) -> pa.Array:
    """Where a further column, such as a train's name, tells a tag's rows apart, it joins the name."""
    names = labels(table.columns[tag])

    def distinct(text: pa.Array) -> int:
        pairs = pa.table({"tag": text, "time": moments})
        return len(pairs.group_by(["tag", "time"], use_threads=False).aggregate([]))

    for other in filter(RUN_COLUMN.fullmatch, others):
        longer = pc.binary_join_element_wise(labels(table.columns[other]), names, " ")
        if len(pc.unique(longer)) > len(pc.unique(names)) and not longer.null_count:
            return longer
    count = distinct(names) if others else 0
    for other in others[:12] if count < 0.6 * len(names) else ():
        parts = labels(table.columns[other])
        longer = pc.binary_join_element_wise(parts, names, " ")
        is_label = len(pc.unique(parts)) <= 100 and not re.search(r"(?i)sec|^ms$", other)
        if is_label and distinct(longer) > 1.5 * count:
            return longer
    return names


def _readings(table: Table, values: list[str]) -> Column:
    """There may be a column for each type of value, of which a row fills one."""
    column = table.columns[values[0]]
    if len(values) > 1:
        texts = [labels(table.columns[name]) for name in values]
        filled = (pc.if_else(matching(text, r"(?i)null|\\N"), None, text) for text in texts)
        column = replace(column, values=pc.coalesce(*filled))
    return column


def _with_unit(table: Table, column: Column, name: str, rows: Integers) -> Column:
    unit, problem = unit_in_header(name) or column.unit, column.problem
    for header in _named(table, _UNIT)[:1]:
        units = labels(table.columns[header]).take(rows)
        units = pc.if_else(pc.is_in(pc.utf8_lower(units), pa.array(sorted(MISSING))), None, units)
        if counts := sorted(
            pc.value_counts(units.drop_null()).to_pylist(), key=lambda c: -c["counts"]
        ):
            unit = counts[0]["values"]
            if (odd := flags(pc.not_equal(pc.utf8_lower(units), unit.lower()))).any():
                problem = (
                    f"The unit in {table.place(rows[odd.argmax()])} is "
                    f"{quoted(str(units[odd.argmax()]))}, but other rows of {quoted(name)} are in "
                    f"{quoted(unit)}. Use one unit."
                )
    return replace(column, unit=unit, problem=problem, group="")


def _from_own_clocks(table: Table) -> Table | None:
    """Merges `Time, Flux, Time, TMP`, in which a row's readings are not from one moment."""
    is_time = {name: column.type == "timestamp" for name, column in table.columns.items()}
    runs = [list(names) for _, names in groupby(is_time, is_time.get)]
    clocks, groups = runs[::2], runs[1::2]
    names = [name for run in clocks for name in run]
    if len(groups) < 2 or len(clocks) != len(groups) or not is_time[names[0]]:
        return None
    if len(set(map(len, groups))) > 1 or any(re.search(_NOT_A_TAGS_CLOCK, name) for name in names):
        return None
    moments = [as_microseconds(table.columns[run[-1]]) for run in clocks]
    members = [np.flatnonzero(np.isfinite(own)) for own in moments]
    series = [own[rows] for own, rows in zip(moments, members, strict=True)]
    if not all(re.search(_A_TAGS_CLOCK, run[-1]) for run in clocks) or not all(map(_ticks, series)):
        return None
    homes = {table.columns[name].values.type for name in names}
    if len({home.tz is None for home in homes}) > 1:
        raise InputError(
            f"Of the columns {listed(names)} in {table.source}, only some have a time zone. Write "
            "all times in the same way."
        )
    slots, firsts, merged = shared_rows(series, members, table.source)

    first = table.columns[names[0]]
    clock = replace(first, values=from_microseconds(merged, "timestamp", first.values.type.tz))
    # Any tag's name for its clock gives the merged one.
    shared = dict.fromkeys(re.sub(r"^#\d+ ", "", name) for name in names)
    columns = {
        name: clock for name in [*shared, *names[:1]] if name not in table.columns or is_time[name]
    }
    if not matching_columns("time", [*columns, *table.columns]):
        columns["time"] = clock
    for group, rows, own_slots in zip(groups, members, slots, strict=True):
        for name in group:
            columns[name] = spread(table, table.columns[name], rows, own_slots, len(firsts))
    note = (
        f"Each tag had its own column of times. These {len(groups)} columns were merged into one."
    )
    return replace(table, columns=columns, rows=table.rows[firsts], notes=[*table.notes, note])


def _ticks(moments: Floats) -> bool:
    """Whether times move on from row to row, as a clock does and the date of a cleaning does not."""
    return bool(len(moments) and abs(np.sign(np.diff(moments)).sum()) >= 0.8 * (len(moments) - 1))
