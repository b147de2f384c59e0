"""The report of `rsm design`."""

import numpy as np

from retentate.core.constraints import parse_constraints
from retentate.core.options import option
from retentate.core.wording import counted, joined
from retentate.declared.results import DesignResult
from retentate.report import design_quality
from retentate.report.charts.contours import add_zero_line
from retentate.report.charts.plot import (
    MODEL,
    Axis,
    Chart,
    Plot,
)
from retentate.report.design_quality import ENOUGH_POWER, percent
from retentate.report.page import Conclusion, Grid, KeyFigure, Section, Tables, key_figure
from retentate.report.region_marks import LIMIT_LABEL

TITLE = "Design"
_SHOWN_RUNS = 300  # the CSV file has them all
_ALPHA_RULES = {
    "face": "on the faces of the cube",
    "rotatable": "where they make the design rotatable",
    "inscribed": "at the ends of the ranges, with a rotatable cube inside",
    "orthogonal-blocks": "where they make the blocks orthogonal to the model",
    "orthogonal-squares": "where they make the square terms uncorrelated",
}


def key_figures(result: DesignResult) -> list[KeyFigure]:
    return [
        *key_figure("Runs", result.runs),
        *key_figure(
            "Degrees of freedom for error",
            result.residual_df,
            beside=f"{result.pure_error_df} from repeats",
        ),
        *key_figure("Least power", result.least_power, "%", 100, "For an effect of 2 SD"),
        *key_figure(
            "Worst alias", result.worst_alias_correlation, beside="Correlation of two terms"
        ),
        *key_figure("D-efficiency", result.d_efficiency_pct, "%"),
    ]


def conclusion(result: DesignResult) -> Conclusion:
    findings = [
        f"The design is meant for the {result.model} model, and leaves "
        f"{counted(result.residual_df, 'degree')} "
        f"of freedom for error, {result.pure_error_df} of them from repeated runs."
    ]
    if (power := result.least_main_effect_power) is not None:
        findings.append(
            f"The weakest factor has a power of {percent(power)}. That is the chance of finding its "
            "effect (p < 0.05), if it moves the response by two standard deviations from low to high."
        )
    if result.constraints:
        findings.append(f"The runs keep to {joined(result.constraints)}.")
    findings += result.notes
    if result.alpha_rule:
        findings.append(
            f"The axial runs are {_ALPHA_RULES[result.alpha_rule]} (α = {result.alpha:.4g})."
        )
    findings.append(
        f"Make the runs in order, fill in {joined(result.responses)} on run_sheet.csv or "
        "run_sheet.xlsx, and pass it to `rsm fit`."
    )
    cautions = []
    if power is not None and power < ENOUGH_POWER:
        cautions.append(
            f"The power is under {ENOUGH_POWER:.0%}, so such an effect may well be missed. "
            f"If it would matter, plan more runs, for example with {option('replicates')}."
        )
    if not result.residual_df:
        cautions.append(
            "No run is left to measure the noise, so the terms have no test and no power. "
            f"Plan more runs, for example with {option('replicates')}."
        )
    if result.inestimable:
        cautions.append(f"These runs cannot estimate {joined(result.inestimable)}.")
    if result.aliased:
        cautions.append(f"Only sums of aliased terms can be estimated: {joined(result.aliased)}.")
    if (
        not result.pure_error_df
        and result.model not in ("linear", "main-effects")
        and not result.notes
    ):
        numeric = any(not factor.levels for factor in result.factors)
        remedy = (
            f"Ask for two or more {option('centre_points')}"
            if numeric
            else f"Ask for {option('replicates')}"
        )
        cautions.append(f"No run is repeated, so lack of fit cannot be tested. {remedy}.")
    return Conclusion(findings, cautions)


def sections(result: DesignResult, tables: Tables) -> list[Section]:
    sheet = tables["run_sheet"].iloc[:, :-1]
    rows = [
        [
            value if isinstance(value, str) else "" if value != value else f"{value:.10g}"
            for value in row
        ]
        for row in sheet.head(_SHOWN_RUNS).itertuples(index=False)
    ]
    blocks: list[str | Grid | Chart] = [Grid(list(sheet.columns), rows)]
    if len(numeric := [factor.name for factor in result.factors if not factor.levels]) > 1:
        plot, counts = Plot(Axis(numeric[0]), Axis(numeric[1])), sheet.groupby(numeric[:2]).size()
        for count in counts.unique():
            x, y = zip(*counts.index[counts == count], strict=True)
            plot.dots(
                x,
                y,
                look=MODEL,
                size=1.5 + 6 * (count - 1) / counts.max(),
                note=counted(count, "run"),
            )
        _add_constraints(plot, result, numeric)
        caption = "The runs in the first two factors. A larger dot is more runs."
        blocks.append(Chart("design", caption, [plot]))
    return [*design_quality.sections(result, tables), Section("Run sheet", blocks)]


def _add_constraints(plot: Plot, result: DesignResult, numeric: list[str]) -> None:
    """Draws where the first two factors break a constraint, whatever the others are."""
    ends = {factor.name: (factor.low, factor.high) for factor in result.factors}
    grids = np.meshgrid(*(np.linspace(*ends[name], 25) for name in numeric[:2]))
    for constraint in parse_constraints(result.constraints or (), numeric):
        excess = np.full(grids[0].shape, -constraint.limit)
        for name, slope in constraint.slopes.items():
            is_shown = name in numeric[:2]
            excess += (
                slope * grids[numeric.index(name)]
                if is_shown
                else min(slope * end for end in ends[name])
            )
        add_zero_line(plot, grids[0], grids[1], excess, LIMIT_LABEL)
