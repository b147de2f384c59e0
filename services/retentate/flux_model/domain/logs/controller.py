"""What a plant's controller recorded of its own cycles, in columns that the user did not name."""

from contextlib import suppress

import numpy as np

from retentate.core.arrays import Flags, Integers
from retentate.core.encoding import Encoded
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.roles import Claim, claim
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.logs.states import FILTRATION, find_states

_MOST_STATES = 30  # a column with more values is a reading


def _named(log: PressureLog, role: str) -> list[str]:
    columns = log.table.columns.items()
    return [n for n, c in columns if not c.problem and claim(role, n, c.unit) >= Claim.NAMED][:8]


def states_of(log: PressureLog, filtering: str) -> Integers:
    """Classifies each reading (n,). A status that was not named is used if it mostly agrees with the flow."""

    def by(status: Encoded | None) -> Integers:
        return find_states(log.time_min, log.flux, log.tmp - log.gauge.offset, status, filtering)

    plain = by(log.status)
    for name in () if log.status else _named(log, "status"):
        if not 1 < len(log.table.columns[name].values.drop_null().unique()) <= _MOST_STATES:
            continue
        status, flowing = log.status_in(name), plain == FILTRATION
        # The plant may name pauses that the readings hide, but it must know those that they show.
        with suppress(InputError):
            states = by(status)
            is_filtering = states == FILTRATION
            if (
                is_filtering[~flowing].sum() <= 0.2 * (~flowing).sum()
                and is_filtering[flowing].mean() > 0.75
            ):
                log.note(f"The state of the plant was read from {quoted(name)}.")
                return np.where(is_filtering, plain, states)
    return plain


def timer_restarts(log: PressureLog, filtering: Flags, longest_min: float) -> Integers | None:
    """Returns the rows at which a timer of cycles starts again, if the log has one."""
    for name in _named(log, "timer"):
        if log.table.columns[name].type != "number":
            continue
        rows = np.flatnonzero(filtering & np.isfinite(values := log.table.numbers(name)[log.rows]))
        steps = np.sign(np.diff(values[rows]))
        way = np.sign(steps.sum())  # some timers count down
        restarts = rows[1:][steps == -way]
        if way and len(restarts) > 1 and np.median(np.diff(log.time_min[restarts])) <= longest_min:
            log.note(f"Cycles follow {quoted(name)}.")
            return np.asarray(restarts)
    return None
