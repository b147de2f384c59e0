"""The phases of a log, from a column that names them or else from the flux."""

import re
from dataclasses import dataclass, replace

import numpy as np

from retentate.core import water
from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.names import listed, quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.declared.options import PermeateLogOptions
from retentate.flux_model.domain.logs.replicates import blamed_on, labels_of
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.series import series_from_volume
from retentate.flux_model.domain.logs.timeline import Timeline
from retentate.flux_model.domain.recovery.phases import (
    FOULANT,
    RINSE,
    WATER,
    find_phases,
    flowing_rows,
)

_MAX_PHASES = 200
_WATER = (
    r"water|wasser|h2o|buffer|\b(di|dw|ddw|upw|pwf|cwf|nwp|pbs|jw\d?|milli.?q|mq|pure|baseline)\b"
)
_DIRTY = r"waste|(sea|river|lake|surface|raw|produced|grey|gray|oily|ground|feed|in).?water|foul"
_RINSE = r"rins|wash|flush|cleaning|clean$|\bcip\b|soak|naoh|naocl|relax|pause|compact"
_AFTER = r"after|post|following|before|\bpre\b|rinsed|cleaned|washed"
_AT = r"(?i)phase|step|stage|feed|solution|fluid|medium"


@dataclass(frozen=True)
class PhaseReadings:
    """`permeability` is the flux at 20 °C over the pressure, as far as those are known."""

    kind: str
    label: str
    time_min: Floats
    flux_lmh: Floats
    permeability: Floats


def phase_column(table: Table) -> str:
    """Returns the text column that names water and something else, if there is just one."""
    names = [name for name, c in table.columns.items() if c.type == "text" and re.search(_AT, name)]
    kinds = {
        name: {*map(_kind, labels_of(table, name)[1])}
        for name in names
        if table.columns[name].values.null_count < len(table.rows)
    }
    found = [name for name in kinds if kinds[name] >= {WATER, FOULANT}]
    return found[0] if len(found) == 1 else ""


def found_phases(table: Table, options: PermeateLogOptions) -> tuple[list[PhaseReadings], Table]:
    run = Run(table, options)
    whole = _readings(run)
    phases = [
        PhaseReadings(
            p.kind, "", whole.time_min[p.rows], whole.flux_lmh[p.rows], whole.permeability[p.rows]
        )
        for p in find_phases(np.log(whole.permeability))
    ]
    if not phases:
        raise InputError(
            f"{table.source} shows no steady water flux before a fall. If it is a water, foulant, "
            f"water protocol, name the phases in a column and give {option('phase')}. For one "
            "fouling run, use `flux fit`."
        )
    return phases, run.table


def named_phases(
    table: Table, options: PermeateLogOptions, column: str
) -> tuple[list[PhaseReadings], Table]:
    """Each phase is read on its own, so the clock and the balance may start again in each."""
    codes, names = labels_of(table, column)
    rows = _in_order(table, options, codes)
    blocks = np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1)
    if len(blocks) > _MAX_PHASES:
        raise InputError(
            f"{table.describe(column)} changes {len(blocks):,} times, and there may be {_MAX_PHASES} phases."
        )
    labels = [names[codes[block[0]]] for block in blocks]
    kinds = _kinds(labels, table.describe(column))
    phases, clock_min, origin = [], 0.0, None
    for block, label, kind in zip(blocks, labels, kinds, strict=True):
        try:
            with blamed_on(f"Phase {quoted(label)}"):
                run = Run(table.take(block), replace(options, start="", until=""))
                own = _readings(run)
        except InputError:
            if kind != RINSE:  # in which nothing need flow
                raise
            continue
        origin = run.origin_min if origin is None else origin
        start_min = max(run.origin_min - origin, clock_min)
        phases.append(replace(own, kind=kind, label=label, time_min=own.time_min + start_min))
        clock_min = start_min + run.time_min[-1]
        table = replace(table, set_aside=run.table.set_aside, notes=run.table.notes)
    return phases, table


def _in_order(table: Table, options: PermeateLogOptions, codes: Integers) -> Integers:
    """Rows go by their times, unless the clock starts again with a phase."""
    rows = np.arange(len(codes))
    if not options.time:
        return rows
    timeline = Timeline.of(table, options.time)
    rows = rows[timeline.between(options.start, options.until)]
    if not len(rows):
        raise InputError(f"No row lies between {option('start')} and {option('until')}.")
    ordered = rows[np.argsort(timeline.minutes[rows], kind="stable")]
    changes = [np.count_nonzero(np.diff(codes[order])) for order in (ordered, rows)]
    return ordered if changes[0] <= changes[1] else rows


def _kind(label: str) -> str:
    text = re.sub(r"[\W_]+", " ", label.casefold()).strip()
    head = re.split(_AFTER, text)[0]
    if re.search(_RINSE, head):
        return RINSE
    if re.search(_DIRTY, head):
        return FOULANT
    return WATER if re.search(f"{_WATER}|{_AFTER}|recover|initial|final", text) else FOULANT


def _kinds(labels: list[str], what: str) -> list[str]:
    """Labels that name no water, such as 1, 2, 3, are taken as water and foulant in turn."""
    kinds = list(map(_kind, labels))
    others = [index for index, kind in enumerate(kinds) if kind != RINSE]
    if WATER not in kinds or (kinds.count(WATER) == 1 and kinds[-1] != RINSE and len(others) % 2):
        if len(others) % 2 == 0 and RINSE not in kinds:
            raise InputError(
                f"{what} has {listed(labels)}. Put `water` in the names of the water phases, and "
                "`rinse` in those of rinses."
            )
        for turn, index in enumerate(others):
            kinds[index] = FOULANT if turn % 2 else WATER
    # A rinse that no water follows is itself the water's measurement.
    for index, kind in enumerate(kinds):
        if (
            kind == RINSE
            and FOULANT in kinds[:index]
            and kinds[index + 1 : index + 2] in ([], [FOULANT])
        ):
            last_foulant = max(i for i in range(index) if kinds[i] == FOULANT)
            kinds[index] = RINSE if WATER in kinds[last_foulant:index] else WATER
    return kinds


def _readings(run: Run) -> PhaseReadings:
    """A phase may have too few readings to screen."""
    time_min, flux_lmh = run.time_min, run.readings
    if len(time_min) > 6:
        series = (
            series_from_volume(time_min, flux_lmh, run.window_min)
            if run.cumulative
            else run.series()
        )
        rows = flowing_rows(series)
        time_min, flux_lmh = series.time_min[rows], series.flux_lmh[rows]
    elif run.cumulative:
        time_min, flux_lmh = (
            (time_min[1:] + time_min[:-1]) / 2,
            60 * np.diff(flux_lmh) / np.diff(time_min),
        )
    celsius, bar = run.temperature_c(time_min), run.pressure_bar(time_min)
    values = (
        flux_lmh
        * (1 if celsius is None else water.factor_to_20c(celsius))
        / (1 if bar is None else bar)
    )
    if not (usable := values > 0).any():
        raise InputError(f"No permeate flows in {run.table.source}.")
    return PhaseReadings("", "", time_min[usable], flux_lmh[usable], values[usable])
