"""The phases of a log, from a column that names them or else from the flux."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.roles import claim
from retentate.core.table import Table
from retentate.declared.options import PermeateLogOptions
from retentate.flux_model.domain.logs.phases import FOULANT, RINSE, WATER, find_phases, flowing_rows
from retentate.flux_model.domain.logs.replicates import blamed_on, labels_of
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.timeline import Timeline
from retentate.flux_model.domain.recovery.labels import in_protocol_order, kind_of, kinds_of
from retentate.membrane import darcy

_MAX_PHASES = 200  # a column that changes more often is no list of phases


@dataclass(frozen=True)
class PhaseReadings:
    """`permeability` is the flux at 20 °C over the pressure, as far as those are known."""

    kind: str
    label: str
    time_min: Floats
    flux_lmh: Floats
    permeability: Floats
    rounding_lmh: float = 0.0


def phase_column(table: Table) -> str:
    """Returns the text column that names water and something else, if there is just one."""
    names = [
        name for name, c in table.columns.items() if c.type == "text" and claim("phase", name, "")
    ]
    kinds = {
        name: {*map(kind_of, labels_of(table, name)[1])}
        for name in names
        if table.columns[name].values.null_count < len(table.rows)
    }
    found = [name for name in kinds if WATER in kinds[name] and kinds[name] - {WATER, RINSE}]
    return found[0] if len(found) == 1 else ""


def found_phases(table: Table, options: PermeateLogOptions) -> tuple[list[PhaseReadings], Table]:
    run = Run(table, options)
    whole = _readings(run)
    found = find_phases(np.log(whole.permeability), whole.rounding_lmh / np.median(whole.flux_lmh))
    time_min, flux_lmh, values = whole.time_min, whole.flux_lmh, whole.permeability
    phases = [
        PhaseReadings(
            p.kind, "", time_min[p.rows], flux_lmh[p.rows], values[p.rows], whole.rounding_lmh
        )
        for p in found
    ]
    if not phases:
        raise InputError(
            f"{table.source} shows no steady water flux before a fall. If the test is water, a "
            f"foulant and water again, name the phases in a column and give {option('phase')}. For "
            "one fouling run, use `flux fit`."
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
            f"{table.describe(column)} changes {len(blocks):,} times, but the limit is "
            f"{_MAX_PHASES} phases. Check that this column names the phases."
        )
    labels = [names[codes[block[0]]] for block in blocks]
    return _phases_of(
        [table.take(block) for block in blocks], labels, table.describe(column), options
    )


def filed_phases(
    tables: Sequence[Table], options: PermeateLogOptions
) -> tuple[list[PhaseReadings], Table] | None:
    """Returns a phase for each file or sheet, unless those are only pieces of one log."""
    parts = list(tables)
    if len(tables) == 1:
        files = np.searchsorted([offset for _, offset in tables[0].files], tables[0].rows, "left")
        parts = [tables[0].take(np.flatnonzero(files == number)) for number in np.unique(files)]
    labels = [PurePosixPath(part.locate(0)[0]).stem for part in parts]
    order = in_protocol_order(labels)
    parts, labels = [parts[n] for n in order], [labels[n] for n in order]
    if len(tables) == 1 and len(parts) > 1 and options.time:
        minutes = [Timeline.of(part, options.time).minutes for part in parts]
        if goes_on := all(
            np.nanmin(b) >= np.nanmax(a) for a, b in pairwise(sorted(minutes, key=np.nanmin))
        ):
            order = np.argsort([np.nanmin(own) for own in minutes]).tolist()
            parts, labels = [parts[n] for n in order], [labels[n] for n in order]
        if goes_on and WATER not in map(kind_of, labels):
            return None
    if len(parts) > 1 and (options.start or options.until):
        parts[0] = parts[0].noting(
            f"{option('start')} and {option('until')} were not used, since each file is one whole phase."
        )
    return _phases_of(parts, labels, "The list of files", options) if len(parts) > 1 else None


def _phases_of(
    parts: Sequence[Table], labels: list[str], what: str, options: PermeateLogOptions
) -> tuple[list[PhaseReadings], Table]:
    phases, clock_min, origin, read = [], 0.0, None, parts[0]
    for part, label, kind in zip(parts, labels, kinds_of(labels, what), strict=True):
        try:
            with blamed_on(f"Phase {quoted(label)}"):
                run = Run(
                    replace(part, set_aside=read.set_aside, notes=read.notes),
                    replace(options, start="", until=""),
                    is_whole=False,
                )
                own = _readings(run)
        except InputError:
            if kind != RINSE:  # in which nothing need flow
                raise
            continue
        origin = run.origin_min if origin is None else origin
        start_min = max(run.origin_min - origin, clock_min)
        phases.append(replace(own, kind=kind, label=label, time_min=own.time_min + start_min))
        clock_min = start_min + run.reading_min[-1]
        read = run.table
    return _with_cleanings(phases), read


def _with_cleanings(phases: list[PhaseReadings]) -> list[PhaseReadings]:
    """After the first foulant, a new label whose flux ends above that of the phase before it is a rinse."""
    foulants = set[str]()
    for index, phase in enumerate(phases):
        if phase.kind == FOULANT:
            name = re.sub(r"[\W\d]+", "", phase.label.casefold())
            before, own = (np.median(p.permeability[-3:]) for p in (phases[index - 1], phase))
            if (
                foulants
                and name not in foulants
                and phases[index - 1].kind != RINSE
                and own > before
            ):
                phases[index] = replace(phase, kind=RINSE)
            else:
                foulants.add(name)
    return phases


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


def _readings(run: Run) -> PhaseReadings:
    """A phase may have too few readings to screen."""
    time_min, flux_lmh, rounding_lmh = run.reading_min, run.readings, 0.0
    if len(time_min) > 6:
        rows, rounding_lmh = flowing_rows(run.series), run.series.rounding_lmh
        time_min, flux_lmh = run.series.time_min[rows], run.series.flux_lmh[rows]
    elif run.cumulative:
        time_min, flux_lmh = (
            (time_min[1:] + time_min[:-1]) / 2,
            60 * np.diff(flux_lmh) / np.diff(time_min),
        )
    bar = run.pressure_bar(time_min)
    values = darcy.permeability_lmh_bar(
        flux_lmh, 1 if bar is None else bar, run.temperature_c(time_min)
    )
    if not (usable := values > 0).any():
        raise InputError(f"No permeate flows in {run.table.source}.")
    return PhaseReadings("", "", time_min[usable], flux_lmh[usable], values[usable], rounding_lmh)
