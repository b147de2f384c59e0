"""The rows that an RO log is compared with, and each stage's state in them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.calendar import DAY_MIN
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.declared.options import NormaliseRoOptions
from retentate.declared.results import RoMeasure, RoStage
from retentate.flux_model.domain.ro.normalisation import Stage
from retentate.flux_model.domain.ro.ro_log import RoLog
from retentate.membrane.series import noise


def baseline_rows(options: NormaliseRoOptions, log: RoLog, rows: Integers, flow: Floats) -> slice:
    """Returns a slice of `rows`. Unless its end is given, it is the first steady days from its start."""
    minutes = log.timeline.minutes[log.rows[rows]]
    start, end = 0, len(rows)
    if options.baseline_from:
        first = log.timeline.stretch(options.baseline_from, option("baseline_from"))[0]
        start = int(np.searchsorted(minutes, first))
    if options.baseline_until:
        last = log.timeline.stretch(options.baseline_until, option("baseline_until"))[1]
        end = int(np.searchsorted(minutes, last, "right"))
    if end <= start:
        raise InputError(
            f"No row is in operation between {option('baseline_from')} and {option('baseline_until')}. "
            "Choose a period in which the plant was running."
        )
    if options.baseline_until:
        return slice(start, end)
    steady = _first_steady_rows(minutes[start:] / DAY_MIN, flow[start:])
    return slice(start + steady.start, start + steady.stop)


def _first_steady_rows(days: Floats, flow: Floats) -> slice:
    """Returns the first rows whose flow (n,) the next ones agree with, to 2%. New membranes settle first."""
    # Two days, but at least five rows, or ten if they are noisy, and in a short log fewer.
    size = int(np.searchsorted(days, days[0] + 2))
    size = max(size, 10 * (len(days) > 2 and noise(np.log(flow)) > 0.012))
    size = max(min(size, len(days) // 5), min(5, len(days) // 2), 1)
    if (count := len(days) // size) < 2:
        return slice(0, size)
    changes = np.abs(np.diff(np.log(np.median(flow[: count * size].reshape(count, size), axis=1))))
    steady = changes[:8] <= max(0.02, 2 * float(np.median(changes)))
    start = size * int(steady.argmax())
    return slice(start, start + size)


def periods_of(
    first: slice, days: Floats, flow: Floats, starts: Sequence[float]
) -> dict[int, slice]:
    """Returns the rows of each baseline, by the row from which it holds. New ones begin at `starts`."""
    periods = {0: first}
    rows = [
        row for row in np.unique(np.searchsorted(days, starts)) if first.start < row < len(days)
    ]
    for start, end in pairwise([*rows, len(days)]):
        steady = _first_steady_rows(days[start:end], flow[start:end])
        periods[start] = slice(start + steady.start, start + steady.stop)
    return periods


def baseline_of(values: Floats, periods: dict[int, slice], design: float) -> Floats:
    """Returns what each value (n,) is compared with. A known design stands for the first baseline.

    A measure that a baseline lacks takes its own first readings after it, and a very noisy one more.
    """
    found, known = np.full(len(values), np.nan), np.flatnonzero(values > 0)
    for start, base in periods.items():
        if len(later := known[known >= base.start]):
            needed = (
                min(int((noise(np.log(values[later])) / 0.015) ** 2), 20) if len(later) > 40 else 0
            )
            found[start:] = np.median(values[later[: max((later < base.stop).sum() or 3, needed)]])
        if not start and design > 0:
            found[:] = design
    return found


def described_stage(
    stage: Stage, area_m2: float | None, base: Integers, measures: list[RoMeasure]
) -> RoStage:
    def per_area(name: str) -> float | None:
        values = stage.measures.get(name, np.zeros(len(stage.recovery)))[base]
        return (
            float(np.median(values[values > 0])) / area_m2
            if area_m2 and (values > 0).any()
            else None
        )

    recovery, salinity = (float(np.median(v[base])) for v in (stage.recovery, stage.mean_mg_l))
    osmotic, driving = (float(np.median(v[base])) for v in (stage.osmotic_bar, stage.driving_bar))
    return RoStage(
        recovery,
        salinity,
        osmotic,
        driving,
        water_permeability_lmh_bar=per_area("flow"),
        salt_permeability_lmh=per_area("salt_passage"),
        measures=measures,
        osmotic_scale=stage.method.scale,
        uneven_flux_removed=stage.method.along_vessel,
    )
