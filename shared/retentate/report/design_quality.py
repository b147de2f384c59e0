"""What a design can show: the report's sections on power, aliasing and precision."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from retentate.core.wording import figure
from retentate.declared.results import DesignResult
from retentate.report.charts.plot import Axis, Chart, Plot, with_looks
from retentate.report.page import Grid, Section, Tables, records

if TYPE_CHECKING:
    import pandas as pd

ENOUGH_POWER = 0.8  # the usual aim
_SHOWN_TERMS = 40  # the CSV files have more
_SHOWN_ALIASES = 12


def percent(share: float | None) -> str:
    if share is None or share != share:
        return "–"
    return "over 99%" if share >= 0.995 else f"{share:.0%}"


def precision_chart(curves: Mapping[str, "pd.DataFrame"]) -> Chart:
    """The fraction-of-design-space plot. `curves` has each design's table `precision`, by its label."""
    plot = Plot(
        Axis("Share of the region (%)", 0, 100),
        Axis("Standard error, in standard deviations", 0),
        260,
    )
    for (label, rows), look in with_looks(curves.items()):
        plot.line(100 * rows.fraction, rows.standard_error, label, look)
    caption = (
        "Fraction of design space. The curve shows in what share of the region the standard error "
        "of the fitted mean stays below each value. A low, flat curve is best."
    )
    return Chart("precision", caption, [plot])


def sections(result: DesignResult, tables: Tables) -> list[Section]:
    if "precision" not in tables:  # as in an older result
        return []
    precision = (
        f"The variance of the fitted mean is {figure(result.mean_prediction_variance)} times that of "
        f"one run on average, and {figure(result.greatest_prediction_variance)} times at its greatest."
    )
    if result.aliased or result.inestimable:
        precision += (
            " That counts only what the runs can estimate, so the true error may be larger."
        )
    return [
        *([Section("Power", _power(result, tables["power"]))] if "power" in tables else []),
        Section("Aliasing", _aliasing(tables)),
        Section(
            "Precision across the region", [precision, precision_chart({"": tables["precision"]})]
        ),
    ]


def _power(result: DesignResult, power: "pd.DataFrame") -> list[str | Grid]:
    text = (
        "Power is the chance that a term's test gives p < 0.05, if the term moves the response by 1, "
        "2 or 3 standard deviations (SD) of one run, from its low level to its high one. "
        f"Terms under {ENOUGH_POWER:.0%} at 2 SD are in bold."
    )
    if result.plot_variance_ratio:
        text += " Half of a run's variance is taken to lie between whole plots."
    if any(factor.total for factor in result.factors):
        text += " In a mixture the terms overlap, so judge the design mainly by its precision."
    if len(power) > _SHOWN_TERMS:
        text += f" These are the first {_SHOWN_TERMS} terms, and power.csv has all."
    shown = records(power.head(_SHOWN_TERMS))
    rows = [
        [
            row["term"],
            *(percent(row[column]) for column in ("power_one_sd", "power", "power_three_sd")),
            figure(row["error_df"]),
        ]
        for row in shown
    ]
    weak = [place for place, row in enumerate(shown) if row["power"] < ENOUGH_POWER]
    return [
        text,
        Grid(["Term", "1 SD", "2 SD", "3 SD", "Degrees of freedom for error"], rows, weak),
    ]


def _aliasing(tables: Tables) -> list[str | Grid]:
    if "aliases" not in tables:
        return [
            "No term of the model is correlated with another, or with a two-factor interaction."
        ]
    rows = [
        [
            row["term"],
            row["other"],
            f"{row['correlation']:.2f}",
            "Yes" if row["other_in_model"] else "No",
        ]
        for row in records(tables["aliases"].head(_SHOWN_ALIASES))
    ]
    return [
        "These are the largest correlations between terms. At 1, the runs cannot tell two terms apart. "
        "If the other term is in the model, both are less precise. If the other term is not in the "
        "model but has an effect, it biases the first term.",
        Grid(["Term", "Other term", "Correlation", "Other is in the model"], rows),
    ]
