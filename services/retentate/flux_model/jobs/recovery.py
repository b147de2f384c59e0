"""The MeasureRecovery job."""

from dataclasses import replace

import numpy as np

from retentate.core.names import quoted
from retentate.core.wording import counted
from retentate.declared.options import MeasureRecoveryOptions
from retentate.declared.results import ProtocolPhase, RecoveryResult
from retentate.flux_model.domain.logs.unnamed import changing_gauge, with_thermometer
from retentate.flux_model.domain.recovery.cycles import cautions_of, cycles_of, level_of
from retentate.flux_model.domain.recovery.phases import FOULANT, WATER
from retentate.flux_model.domain.recovery.protocol import (
    found_phases,
    named_phases,
    phase_column,
)
from retentate.flux_model.domain.transport.properties import resistance_per_m
from retentate.flux_model.jobs.pressures import permeate_roles
from retentate.runtime.job import Job, Outcome, columns_of


def measure_recovery(options: MeasureRecoveryOptions, job: Job) -> Outcome:
    log = options.log
    table = job.table(log.dataset, log.units)
    if log.pressure_bar is None and (gauge := changing_gauge(table)):
        log = replace(log, pressure_bar=gauge)
    log = with_thermometer(log, [table])
    column = options.phase or phase_column(table)
    phases, table = named_phases(table, log, column) if column else found_phases(table, log)
    has_pressure = log.pressure_bar is not None
    cycles, kinds = cycles_of(phases, has_pressure=has_pressure), [phase.kind for phase in phases]
    first_foulant = kinds.index(FOULANT, kinds.index(WATER))
    clean = next(phase for phase in phases[first_foulant::-1] if phase.kind == WATER)
    # The first water may have begun at a higher pressure, to compact the membrane.
    settled = slice(3 * len(clean.flux_lmh) // 4, None)
    to_lmh, last = float(np.median((clean.flux_lmh / clean.permeability)[settled])), cycles[-1]
    assumed = {"phases": f"the column {table.find(column)}" if column else "the flux itself"}
    if log.temperature_degc is None:
        assumed["temperature"] = "the same in every phase" + ", and 20 °C" * has_pressure
    if not has_pressure:
        assumed["pressure"] = "the same in every phase"
    result = RecoveryResult(
        last.flux_recovery,
        last.reversible,
        last.irreversible,
        cycles=cycles,
        phases=[
            ProtocolPhase(
                p.kind, p.label, p.time_min[0], p.time_min[-1], level_of(p).value * to_lmh
            )
            for p in phases
        ],
        cautions=cautions_of(phases, cycles),
        roles=permeate_roles(log) | assumed,
        membrane_per_m=resistance_per_m(level_of(clean).value) if has_pressure else None,
    )
    found = last.flux_recovery
    after = f" after {counted(len(cycles), 'cycle')}" * (len(cycles) > 1)
    interval = f" (95% interval {100 * found.low:.1f} to {found.high:.1%})" * bool(
        np.isfinite(found.low)
    )
    headline = (
        f"The flux recovery{after} is {found.value:.1%}{interval}. Of the first water flux, "
        f"{last.reversible.value:.0%} was lost reversibly and {last.irreversible.value:.0%} irreversibly."
    )
    if log.temperature_degc != options.log.temperature_degc:
        table = table.noting(
            f"The flux was corrected for {quoted(str(log.temperature_degc))}, which changes."
        )
    tables = {
        "flux": {
            "time_min": np.concatenate([phase.time_min for phase in phases]),
            "flux_lmh": np.concatenate([phase.flux_lmh for phase in phases]),
            "corrected_flux_lmh": np.concatenate([phase.permeability for phase in phases]) * to_lmh,
            "phase": np.repeat(kinds, [len(phase.time_min) for phase in phases]),
        },
        "phases": columns_of(result.phases),
        "cycles": columns_of(
            [
                {"cycle": n}
                | {k: getattr(v, "value", v) for k, v in vars(c).items() if v is not None}
                for n, c in enumerate(cycles, 1)
            ]
        ),
    }
    return Outcome(result, headline, tables, read=table)
