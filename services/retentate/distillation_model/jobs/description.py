"""What the reports of a fit and of a simulation share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.options import CaseFileOptions
from retentate.declared.results import ComponentSource, DistillationResult, StillFit
from retentate.distillation_model.domain.case import Case, example_case, read_case
from retentate.distillation_model.domain.conditions import Condition
from retentate.distillation_model.domain.product import Product
from retentate.distillation_model.domain.quantities import temperature_names


def case_from(file: CaseFileOptions, stages: int = 2) -> Case:
    return (
        read_case(file.data, file.name or "The case")
        if file.data or file.name
        else example_case(stages)
    )


def described(
    case: Case,
    product: Product,
    setting_degc: Floats,
    streams: list[dict[str, Any]],
    fit: StillFit | None,
    *,
    is_example: bool,
    conditions: Sequence[Condition] = (),
) -> DistillationResult:
    return DistillationResult(
        case=case.name,
        is_example=is_example,
        product=case.product,
        yield_=f"{product.stream}_f",
        purity=product.purity,
        temperatures=temperature_names(case),
        max_degc=case.max_degc,
        components=[ComponentSource(c.name, c.basis, c.source) for c in case.components],
        setting_degc=setting_degc.tolist(),
        streams=streams,
        fit=fit,
        conditions={condition.name: condition.usual for condition in conditions},
    )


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
