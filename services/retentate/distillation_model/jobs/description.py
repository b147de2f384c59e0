"""What the reports of a fit and of a simulation share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.distillation_model.domain.case import Case, example_case, read_case
from retentate.distillation_model.domain.quantities import temperature_names
from retentate.v1.distillation_model_pb2 import CaseFile


def case_from(file: CaseFile) -> Case:
    return (
        read_case(file.data, file.name or "The case") if file.data or file.name else example_case()
    )


def described(case: Case, *, is_example: bool) -> dict[str, Any]:
    last = len(case.stages)
    return {
        "case": case.name,
        "is_example": is_example,
        "product": case.product,
        "yield": f"d{last}_f",
        "purity": f"{case.product}_d{last}",
        "temperatures": temperature_names(case),
        "max_degc": case.max_degc,
        "components": [c.model_dump(include={"name", "basis", "source"}) for c in case.components],
    }


def curves(
    case: Case, ranges_degc: Floats, names: list[str], values: Callable[[Floats], Floats]
) -> dict[str, Floats]:
    """The paper's Figures 4 and 5: along the last stage's range, for five values of the one before."""
    settings = np.tile(ranges_degc.mean(axis=1), (5, 21, 1))
    if len(ranges_degc) > 1:
        settings[..., -2] = np.linspace(ranges_degc[-2, 0], ranges_degc[-2, 1], 5)[:, None]
    settings[..., -1] = np.linspace(ranges_degc[-1, 0], ranges_degc[-1, 1], 21)
    settings = np.unique(settings.reshape(-1, len(ranges_degc)), axis=0)
    return dict(
        zip(
            [*temperature_names(case), *names],
            np.hstack([settings, values(settings)]).T,
            strict=True,
        )
    )
