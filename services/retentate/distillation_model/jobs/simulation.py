"""The SimulateDistillation job."""

from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import columns_of
from retentate.core.wording import counted, joined
from retentate.declared.options import SimulateDistillationOptions
from retentate.distillation_model.domain.evaporator import distillates
from retentate.distillation_model.domain.product import product_of
from retentate.distillation_model.domain.quantities import quantities, stream_rows
from retentate.distillation_model.jobs.description import case_from, curves, described
from retentate.runtime.job import Job, Outcome


def simulate_distillation(options: SimulateDistillationOptions, job: Job) -> Outcome:
    case = case_from(options.case)
    product = product_of(case, {})
    ranges, names = np.array([stage.range_degc for stage in case.stages]), product.names(case)
    setting = np.array(options.temperatures_degc or ranges.mean(axis=1))
    if len(setting) != len(ranges):
        raise InputError(
            f"Give {counted(len(ranges), 'temperature')} with {option('temperatures')}, one for each stage."
        )

    def values(settings: Floats) -> Floats:
        streams = distillates(case, settings)
        return np.column_stack([quantities(case)[name].of(streams) for name in names])

    streams = stream_rows(case, distillates(case, setting[None])[0])
    last = next(row for row in streams if row["stream"] == product.stream.upper())
    called = {"d": "the last distillate", "r": "the residue"}[product.stream[0]]
    called = called if product.stream[1:] == str(len(case.stages)) else product.stream.upper()
    headline = (
        f"Uncalibrated, at {joined(f'{t:g}' for t in setting)} °C, {called} is "
        f"{last['share_of_feed']:.1%} of the feed and {last['purity']:.1%} {case.product}."
    )
    tables: dict[str, Any] = {
        "streams": columns_of(streams),
        "curves": curves(case, ranges, names, values),
    }
    return Outcome(
        described(case, product, setting, streams, None, is_example=not options.case.data),
        headline,
        tables,
        {"case": case.name},
        {"case.toml": options.case.data},
        simulated=True,
    )
