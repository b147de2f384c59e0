"""The SimulateDistillation job."""

from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.units import quantity
from retentate.core.wording import counted, joined
from retentate.distillation_model.domain.case import HIGHEST_DEGC, LOWEST_DEGC
from retentate.distillation_model.domain.evaporator import distillates
from retentate.distillation_model.domain.quantities import quantities, stream_rows, usual_names
from retentate.distillation_model.jobs.description import case_from, curves, described
from retentate.runtime.job import Job, Outcome, columns_of
from retentate.v1.distillation_model_pb2 import SimulateDistillationRequest


def simulate_distillation(request: SimulateDistillationRequest, job: Job) -> Outcome:
    case = case_from(request.case)
    ranges, names = np.array([stage.range_degc for stage in case.stages]), usual_names(case)
    setting = np.array(
        [quantity(text, "degC", "--temperature") for text in request.temperatures]
        or ranges.mean(axis=1)
    )
    if len(setting) != len(ranges) or setting.min() < LOWEST_DEGC or setting.max() > HIGHEST_DEGC:
        raise InputError(
            f"Give {counted(len(ranges), 'temperature')}, each from {LOWEST_DEGC} to {HIGHEST_DEGC} °C."
        )

    def values(settings: Floats) -> Floats:
        streams = distillates(case, settings)
        return np.column_stack([quantities(case)[name].of(streams) for name in names])

    streams = stream_rows(case, distillates(case, setting[None])[0])
    last = streams[-2]
    headline = (
        f"Uncalibrated, at {joined(f'{t:g}' for t in setting)} °C, the last distillate is "
        f"{last['share_of_feed']:.1%} of the feed and {last['purity']:.1%} {case.product}."
    )
    summary = described(case, is_example=not request.case.data) | {
        "setting_degc": setting,
        "streams": streams,
        "fit": None,
    }
    tables: dict[str, Any] = {
        "streams": columns_of(streams),
        "curves": curves(case, ranges, names, values),
    }
    return Outcome(
        "distillation",
        headline,
        summary,
        tables,
        {"case": case.name},
        {"case.toml": request.case.data},
        simulated=True,
    )
