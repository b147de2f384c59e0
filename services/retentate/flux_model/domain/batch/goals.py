"""What a user asks of a batch, checked against what the membrane and its model can give."""

from dataclasses import astuple
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.units import Quantity
from retentate.core.wording import figure
from retentate.declared.options import PlanDiafiltrationOptions
from retentate.declared.results import BatchResult, Estimate
from retentate.flux_model.domain.batch.balance import Balance, Solid, in_unit, solid_of
from retentate.flux_model.domain.batch.stored import StoredBatch
from retentate.flux_model.domain.fitting.inference import estimate_of

_FAR = 1.5  # beyond this multiple of the runs' concentration or time, a plan is extrapolated


def balance_for(options: PlanDiafiltrationOptions, fitted: BatchResult) -> tuple[Balance, float]:
    """Returns the mass balance, and the diavolumes that meet every goal."""
    feed = options.feed_concentration
    final = in_unit(options.final_concentration, feed.unit, option("final_concentration"))
    if final < feed.value * (1 - 1e-9):
        raise InputError(
            f"{option('final_concentration')} must be at least {option('feed_concentration')}."
        )
    if options.removal_pct is None and options.purity_pct is None:
        raise InputError(f"Give the goal, as {option('removal')} or {option('purity')}.")
    others = sorted((solid_of(text, feed.unit) for text in options.components), key=astuple)
    if len({solid.name.casefold() for solid in others} - {"product"}) < len(others):
        raise InputError(
            f"Give each of {option('components')} a name of its own. The name `product` is already "
            "in use."
        )
    product = Solid(
        "product",
        feed.value,
        options.rejection_pct / 100 if options.rejection_pct else fitted.rejection,
    )
    balance = Balance(product, max(final, feed.value), options.solute_rejection_pct / 100, others)
    needs = [balance.diavolumes_for_purity(options.purity_pct / 100) if options.purity_pct else 0.0]
    if options.removal_pct is not None:
        needs.append(balance.diavolumes_for_removal(options.removal_pct / 100))
    return balance, max(needs)


def setting_for(
    stored: StoredBatch, name: str, options: PlanDiafiltrationOptions, cautions: list[str]
) -> Any:
    """Returns the pressure or the cross-flow as the model takes it."""
    given = (
        options.cross_flow
        if name == "cross_flow"
        else options.pressure_bar and Quantity(options.pressure_bar, "bar")
    )
    known, words = stored.conditions.get(name), name.replace("_", "-")
    if not given:
        if known and known.varied:
            cautions.append(
                f"The plan is for a {words} of {figure(known.usual)} {known.unit}. To plan for "
                f"another {words}, give {option(name)}."
            )
        return stored.relative(name)
    value = in_unit(given, known.unit, option(name)) if known else np.nan
    is_tested = known and known.low / 1.1 < value < known.high * 1.1
    if not known or not (known.varied or is_tested):
        raise InputError(
            f"The model's runs do not show how the {words} changes the flux. Fit the model to runs "
            f"at several values, or leave out {option(name)}."
        )
    if not is_tested:
        cautions.append(
            f"The runs had a {words} of only {figure(known.low)} to {figure(known.high)} "
            f"{known.unit}, so the plan is extrapolated."
        )
    return stored.relative(name, value)


def require_within_reach(limits: Floats, final: float, unit: str) -> None:
    if np.mean(limits <= 1.001 * final) >= 0.25:
        limit = estimate_of(limits)
        raise InputError(
            f"The membrane {'cannot' if limit.value <= 1.001 * final else 'may not'} reach that "
            f"{option('final_concentration')}. The flux falls to zero at the limiting "
            f"concentration, which is {figure(limit.value)} {unit} (95% interval "
            f"{figure(limit.low)} to {figure(limit.high)}). Choose a lower final concentration."
        )


def extrapolations(
    fitted: BatchResult,
    stored: StoredBatch,
    balance: Balance,
    to_model: float,
    time: Estimate,
    unit: str,
) -> list[str]:
    low = min(run.feed_concentration for run in fitted.runs) / to_model
    high = max(run.final_concentration for run in fitted.runs) / to_model
    cautions = []
    if balance.final > _FAR * high or balance.product.concentration < low / _FAR:
        cautions.append(
            f"The runs covered concentrations of only {figure(low)} to {figure(high)} {unit}, "
            "so the rest is extrapolated."
        )
    if time.value > _FAR * stored.span_min:
        cautions.append(
            f"The longest run lasted only {figure(stored.span_min)} min. The plan cannot allow for "
            "fouling that starts later."
        )
    if not np.isfinite(time.high):
        cautions.append(
            "The flux may stop before the final concentration, so the time has no upper bound."
        )
    return cautions
