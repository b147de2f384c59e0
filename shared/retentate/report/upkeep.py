"""What the reports on plants say of energy, of the cheapest cleaning and of replacement."""

from math import isfinite

from retentate.core.calendar import duration
from retentate.core.options import option
from retentate.core.wording import figure, span_of
from retentate.declared.results import CleaningPlan, Upkeep
from retentate.report.page import Grid, KeyFigure, Section, interval


def upkeep_figures(upkeep: Upkeep | None) -> list[KeyFigure]:
    if not upkeep or not (plan := upkeep.plan):
        return []
    return [
        KeyFigure(
            "Cheapest cleaning",
            plan.date if plan.days else "Now",
            f"After a run of {duration(plan.run_days)}",
        )
    ]


def upkeep_findings(upkeep: Upkeep | None) -> list[str]:
    if not upkeep:
        return []
    found = []
    if upkeep.energy_kwh_m3 is not None:
        basis = "" if upkeep.pump_efficiency else ", before the pump's losses"
        found.append(
            f"Pumping takes {figure(upkeep.energy_kwh_m3)} kWh/m³{basis}, of which "
            f"{upkeep.fouling_share:.0%} is due to fouling."
        )
    if plan := upkeep.plan:
        when = f"on {plan.date}" if plan.days else "now"
        why = ", because a longer run would pass a trigger or limit" if plan.is_cut_short else ""
        found.append(f"It is cheapest to clean {when}{why}.{_saving(plan)}")
    if upkeep.plan_needs:
        found.append(f"There is no cheapest date to clean, because that needs {upkeep.plan_needs}.")
    if (days := upkeep.days_to_replacement) and isfinite(days.value):
        when = (
            f"around {upkeep.replacement_date} ({span_of(days.low, days.high)})"
            if days.value
            else "now"
        )
        found.append(f"Cleanings restore less and less, so replacement is due {when}.")
    return found


def _saving(plan: CleaningPlan) -> str:
    if plan.saving_per_year is None or plan.habit_days is None:
        return ""
    habit = f"runs of {duration(plan.habit_days)}"
    if plan.saving_per_year < 0:
        return (
            f" That costs {figure(-plan.saving_per_year)} a year more than {habit}, "
            "but those pass the trigger or limit."
        )
    if plan.saving_per_year < 0.5:
        return ""
    return f" That saves {figure(plan.saving_per_year)} a year, compared with {habit}."


def upkeep_sections(upkeep: Upkeep | None) -> list[Section]:
    found = []
    if upkeep and (plan := upkeep.plan):
        rows = [
            ["The cheapest run", duration(plan.run_days)],
            ["Runs that cost within 5% of that", span_of(plan.shortest_days, plan.longest_days)],
            [
                "Its daily cost, for cleaning and for energy lost to fouling",
                figure(plan.cost_per_day),
            ],
            ["The usual run so far", duration(plan.habit_days) if plan.habit_days else "unknown"],
            ["The saving a year", figure(plan.saving_per_year)],
        ]
        note = (
            "Costs are in your currency. "
            "They assume the present output, and that later runs foul like this one."
        )
        found.append(Section("Cost", [Grid(["Cleaning", ""], rows), note]))
    if upkeep and (loss := upkeep.lasting_loss_pct_per_year):
        note = (
            f"Each year, the permeability after a cleaning falls by {interval(loss)}% of the baseline. "
            "Replacement is due when a cleaning no longer brings the plant back within its trigger or "
            f"limit. To set your own level, give {option('replace_at')}."
        )
        found.append(Section("Ageing", [note]))
    return found
