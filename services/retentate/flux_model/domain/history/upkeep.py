"""What fouling costs in energy, the cheapest time to clean, and when the membranes are spent."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from retentate.core.calendar import Calendar
from retentate.declared.options import PlantCostsOptions
from retentate.declared.results import CleaningPlan, Estimate, Upkeep
from retentate.flux_model.domain.history.levels import Levels
from retentate.flux_model.domain.history.outlook import Outlook, whole_runs
from retentate.membrane.series import fit_line, interval

_BAR_M3_PER_KWH = 36.0
_YEAR_DAYS = 365.25
_AS_GOOD = 1.05  # times the least cost: prices are not known more closely


@dataclass(frozen=True)
class Pumping:
    """The plant at the end of its log. Work is in bar for each volume of permeate.

    Attributes:
        work_bar: All that the water is given, of which `fouling_bar` is due to fouling.
        membrane_bar: The part of it that grows with the membrane's resistance.
        permeate_m3_d: The mean output, if the log's units show it.
    """

    work_bar: float
    fouling_bar: float
    membrane_bar: float
    permeate_m3_d: float | None


@dataclass(frozen=True)
class Due:
    """When a trigger or limit ends the present run, and the resistances of the baseline and of that end."""

    day: float
    baseline: float
    limit: float | None


def upkeep_of(
    costs: PlantCostsOptions,
    pumping: Pumping | None,
    runs: Sequence[Levels],
    outlook: Outlook | None,
    due: Due,
    calendar: Calendar,
) -> Upkeep:
    """`runs` are those of the present membranes, and `outlook` is the last one's."""
    efficiency = costs.pump_efficiency_pct and costs.pump_efficiency_pct / 100
    kwh_per_bar_m3, plan, needs = 1 / _BAR_M3_PER_KWH / (efficiency or 1), None, None
    if costs.energy_price and costs.cleaning_cost:
        if not pumping or not pumping.permeate_m3_d:
            needs = (
                "the units of the flow and the pressure. "
                "If the log has a flux, also give the membrane's area"
            )
        elif not outlook:
            needs = "more days of readings since the last cleaning"
        else:
            per_day = (
                costs.energy_price * kwh_per_bar_m3 * pumping.membrane_bar * pumping.permeate_m3_d
            )
            plan = _cheapest(runs, outlook, per_day, costs.cleaning_cost, due.day, calendar)
            needs = (
                None
                if plan
                else "faster fouling. At the present rate of fouling, waiting is always cheaper"
            )
    spent = due.baseline / (costs.replace_at_pct / 100) if costs.replace_at_pct else due.limit
    loss, days = _ageing(runs, due.baseline, spent, calendar.span_days)
    is_dated = days and np.isfinite(days.value)
    return Upkeep(
        energy_kwh_m3=pumping.work_bar * kwh_per_bar_m3 if pumping else None,
        fouling_share=float(np.clip(pumping.fouling_bar / pumping.work_bar, 0, 1))
        if pumping
        else None,
        pump_efficiency=efficiency,
        plan=plan,
        plan_needs=needs,
        lasting_loss_pct_per_year=loss,
        days_to_replacement=days,
        replacement_date=calendar.said(calendar.span_days + days.value)
        if days and is_dated
        else None,
    )


def _cheapest(
    runs: Sequence[Levels],
    outlook: Outlook,
    energy_per_day: float,
    cleaning_cost: float,
    due_day: float,
    calendar: Calendar,
) -> CleaningPlan | None:
    """A run of T days costs (C + ∫ e dt) / T a day, where e is the energy that its fouling adds.

    `energy_per_day` is the cost of overcoming the present resistance.
    """
    run, start_day = runs[-1].despiked().thinned(400), float(runs[-1].days[0])
    whole = [after.days[0] - before.days[0] for before, after in pairwise(whole_runs(runs))]
    due_days = max(due_day - start_day, 0.0)
    habit_days = float(np.median(whole)) if whole else due_days
    reach_days = outlook.end_day - start_day + outlook.reach_days
    ages = np.linspace(0, max(reach_days, habit_days if whole else 0), 20_001)
    known_days = np.r_[run.days, outlook.end_day + outlook.ahead_days[1:]] - start_day
    levels = np.interp(ages, known_days, np.r_[run.values, outlook.band()[0, 1:]])
    extra = energy_per_day * (levels - min(runs[-1].level_at(0), outlook.now)) / outlook.now
    ages, costs = (
        ages[1:],
        (cleaning_cost + np.cumsum(extra[1:] + extra[:-1]) * ages[1] / 2) / ages[1:],
    )
    allowed = max(int(np.searchsorted(ages, min(due_days, reach_days), "right")), 1)
    best = int(costs[:allowed].argmin())
    if (is_cut_short := best == allowed - 1) and due_days > reach_days:
        return None
    as_good = ages[:allowed][costs[:allowed] <= _AS_GOOD * costs[best]]
    days, has_habit = (
        max(start_day + ages[best] - calendar.span_days, 0.0),
        0 < habit_days <= ages[-1],
    )
    saving = _YEAR_DAYS * (np.interp(habit_days, ages, costs) - costs[best])
    return CleaningPlan(
        days,
        calendar.said(calendar.span_days + days),
        ages[best],
        costs[best],
        as_good[0],
        as_good[-1],
        is_cut_short,
        habit_days=habit_days if has_habit else None,
        saving_per_year=saving if has_habit else None,
    )


def _ageing(
    runs: Sequence[Levels], baseline: float, spent: float | None, end_day: float
) -> tuple[Estimate | None, Estimate | None]:
    """Draws a line through the permeabilities that three or more cleanings left. `spent` is a resistance."""
    fresh = [run for run in whole_runs(runs) if len(run) >= 3]
    if len(fresh) < 3:
        return None, None
    days = np.array([run.days[0] for run in fresh]) - end_day
    shares = baseline / np.array([run.level_at(0) for run in fresh])
    line = fit_line(days, shares)
    loss = interval(-line.slope, line.slope_error, line.freedom)
    yearly = Estimate(*(100 * _YEAR_DAYS * rate for rate in loss))
    # A loss of under 1% in all is within what a normalisation can show.
    if not spent or loss.value < 2 * line.slope_error or loss.value * np.ptp(days) < 0.01:
        return yearly, None
    # The permeability may fall in a line, or the resistance rise in one. The interval covers both.
    answers = []
    for values, level in ((-shares, -baseline / spent), (1 / shares, spent / baseline)):
        line, left = fit_line(days, values), max(level - values.mean(), 0)
        rates = interval(line.slope, line.slope_error, line.freedom)
        answers.append(
            (line.r2, *(max(days.mean() + left / r, 0) if r > 0 else np.inf for r in rates))
        )
    return yearly, Estimate(max(answers)[1], min(a[3] for a in answers), max(a[2] for a in answers))
