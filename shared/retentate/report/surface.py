"""The report of `rsm fit`."""

from collections.abc import Mapping, Sequence

from retentate.core.options import option
from retentate.core.wording import figure, joined
from retentate.declared.results import ResponseFit, SurfaceResult, SurfaceShape
from retentate.report import mixture_charts, screening_charts, surface_charts
from retentate.report.charts.plot import (
    Chart,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    key_figure,
    records,
)

TITLE = "Response surface"
SOURCES = {"lack_of_fit": "lack of fit", "pure_error": "pure error"}
STATISTICS = {
    "r2": "R²",
    "adjusted_r2": "Adjusted R²",
    "predicted_r2": "Predicted R²",
    "adequate_precision": "Adequate precision",
    "press": "PRESS",
    "std_dev": "Standard deviation",
}


def key_figures(result: SurfaceResult) -> list[KeyFigure]:
    found = []
    for response in result.responses:
        fit, name = response.fit, f", {response.name}" * (len(result.responses) > 1)
        found.append(
            KeyFigure(
                f"Predicted R²{name}", figure(fit.predicted_r2), f"R² {figure(fit.r2)} as fitted"
            )
        )
        if len(result.responses) < 3:
            unit = response.unit if response.modelled == response.name else ""
            found += key_figure(
                f"Scatter of a run{name}", fit.std_dev, unit, beside="Standard deviation"
            )
    return found + key_figure("Runs", result.runs)


def conclusion(result: SurfaceResult) -> Conclusion:
    findings, cautions = [], []
    if left_out := result.left_out_runs:
        findings.append(f"Left out, as you asked: {_runs(left_out)}.")
    if missing := result.missing_runs:
        cautions.append(
            f"There is no result for {_runs(missing)}. The fit is less sure than the plan allowed "
            "for, so fit again when all the runs are made."
        )
    for response in result.responses:
        name, terms = response.name, response.significant_terms
        text = (
            f"{name} depends on {joined(terms, 6)}."
            if terms
            else f"No term is shown to affect {name}."
            if response.fit.std_dev > 0
            else f"The terms for {name} cannot be tested."
        )
        findings.append(f"{text} {_shape(result, response.shapes[0])}".strip())
        findings += _how_fitted(response)
        prefix = f"{name}: " if len(result.responses) > 1 else ""
        cautions += [prefix + caution for caution in response.cautions]
    cautions += [
        f"The effect of {name} is not known, since {why}."
        for name, why in result.unknown_factors.items()
    ]
    if parts := [factor for factor in result.factors if factor.total]:
        findings.insert(
            0,
            (
                f"{joined(part.name for part in parts)} always add up to {parts[0].total:g}, "
                "so they were fitted as a mixture."
            ),
        )
    if hard := result.roles.get("hard to change"):
        findings.insert(
            0,
            f"This is a split plot: {hard} changed only between levels of {result.roles['whole plots']}.",
        )
    if unfitted := result.unfitted_columns:
        cautions.append(
            "These columns were not fitted, because they are constant or have fewer than three "
            f"values: {joined(unfitted)}."
        )
    return Conclusion(findings, cautions)


def _runs(numbers: Sequence[int]) -> str:
    return f"{'run' if len(numbers) == 1 else 'runs'} {joined(numbers, 30)}"


def _how_fitted(response: ResponseFit) -> list[str]:
    found = []
    if better := response.signal_to_noise:
        found.append(
            f"{response.name} is the {better}-is-better ratio, in dB. A higher ratio is better."
        )
    if response.best_levels:
        found.append(
            "Confirm the best levels with a run. If a factor has no significant effect on the "
            "ratio, its best level may be due to noise."
        )
    if screening := response.screening:
        first, *others = screening.models
        rivals = "; ".join(_changes(first.terms, model.terms) for model in others[:3])
        found.append(
            "These runs cannot estimate every term, so a model was chosen, "
            f"with a probability of {first.probability:.0%}."
            + (
                f" Models that fit about as well: {rivals}."
                if others
                else " No other model fits as well."
            )
            + " The intervals of predictions allow for the uncertainty of this choice. The p-values do not."
        )
    if response.transform.name == "logit":
        found.append(
            f"{response.name} was fitted as a logit, which keeps it between 0 and {response.whole:g}."
        )
    return found


def _changes(chosen: Sequence[str], other: Sequence[str]) -> str:
    added, dropped = (
        [term for term in a if term not in b] for a, b in ((other, chosen), (chosen, other))
    )
    return ", ".join(
        [f"with {joined(added)}"] * bool(added) + [f"without {joined(dropped)}"] * bool(dropped)
    )


def _shape(result: SurfaceResult, shape: SurfaceShape) -> str:
    if not (canonical := shape.canonical):
        return ""
    levels = joined(f"{name} = {level}" for name, level in shape.levels.items())
    opening = f"With {levels}, the surface" if levels else "The surface"
    if canonical.kind == "plane":
        return f"{opening} is close to a plane, so its extremes are on the edges of the region."
    if not canonical.stationary_actual:
        numeric = [factor for factor in result.factors if not factor.levels]
        crest = [
            f"{f.name} = {figure(f.low + (f.high - f.low) * (coded + 1) / 2, 4)}"
            for f, coded in zip(numeric, canonical.ridge_coded or (), strict=False)
            if abs(coded) > 1e-9
        ]
        is_inside = crest and max(map(abs, canonical.ridge_coded)) <= 1
        turn = f" Near the centre, it turns at {joined(crest)}." if is_inside else ""
        return f"{opening} is a {canonical.kind} with no stationary point.{turn}"
    names = [factor.name for factor in result.factors if not factor.levels]
    if not canonical.inside:
        return f"{opening} is a {canonical.kind} whose stationary point is outside the runs."
    place = joined(
        f"{n} = {figure(v, 4)}" for n, v in zip(names, canonical.stationary_actual, strict=True)
    )
    if canonical.response is None:
        return f"{opening} has no finite value near {place}. Try a milder {option('transform')}."
    advice = {
        "saddle": " Its extremes are on the edges.",
        "ridge": " Many settings are about as good.",
    }
    return (
        f"{opening} has a {canonical.kind} of {figure(canonical.response, 4)} at {place}."
        + advice.get(canonical.kind, "")
    )


def sections(result: SurfaceResult, tables: Tables) -> list[Section]:
    found = []
    for number, response in enumerate(result.responses, 1):
        own = {name: table[table.response == response.name] for name, table in tables.items()}
        own = {name: table for name, table in own.items() if len(table)}
        prefix, name = f"response{number}_", response.name
        views = [Section(f"{name}: the surface", _surface(result, response, own, prefix))]
        if "main_effects" in own:
            blocks = screening_charts.main_effects(response, own, prefix)
            # In a screening or Taguchi study, the means by level are the main figure.
            is_main = any(r.signal_to_noise or r.screening for r in result.responses)
            views.insert(0 if is_main else 1, Section(f"{name}: main effects", blocks))
        found += [
            *views,
            *[
                Section(f"{name}: which effects are active", blocks)
                for blocks in [_active(response, own, prefix)]
                if blocks
            ],
            Section(f"{name}: the model", _model(response, own)),
            Section(f"{name}: checks", surface_charts.checks(response, own, prefix)),
        ]
    return found + [assumptions_section(result.roles)] * bool(result.roles)


def _active(response: ResponseFit, tables: Tables, prefix: str) -> list[str | Grid | Chart]:
    blocks: list[str | Grid | Chart] = []
    if lenth := response.lenth:
        active = tables["effects"].query("active").term
        blocks += [
            f"By Lenth's test, an effect over {figure(lenth.margin)} is "
            f"active: {joined(active) or 'none is'}. "
            f"Allowing for the number of effects, the limit is {figure(lenth.simultaneous_margin)}.",
            screening_charts.effects(lenth, tables, prefix),
        ]
    if screening := response.screening:
        models = [
            [", ".join(m.terms) or "No term", f"{m.probability:.0%}"] for m in screening.models
        ]
        terms = [[term, f"{chance:.0%}"] for term, chance in screening.term_probabilities.items()]
        blocks += [
            Grid(["Model", "Probability"], models, [0]),
            Grid(["Term", "Probability that it is active"], terms),
        ]
    return blocks


def _surface(
    result: SurfaceResult, response: ResponseFit, tables: Tables, prefix: str
) -> list[str | Grid | Chart]:
    blocks: list[str | Grid | Chart] = [
        *surface_charts.views(result, response, tables, prefix),
        *mixture_charts.views(response, tables, prefix),
    ]
    for shape in response.shapes:
        if shape.canonical and shape.canonical.kind != "plane":
            eigenvalues = joined(figure(value, 4) for value in shape.canonical.eigenvalues)
            blocks.append(f"{_shape(result, shape)} Its eigenvalues are {eigenvalues}.")
    if "steepest_path" in tables:
        blocks.append(_steepest(tables))
    return blocks


def _steepest(tables: Tables) -> Grid:
    path = tables["steepest_path"].query("coded_distance in (0.5, 1, 1.5)")
    settings = [column for column in path.columns if column.startswith("set ")]
    rows = [
        [
            row["direction"],
            *(figure(row[column], 4) for column in ("coded_distance", *settings, "predicted")),
            "Far from the runs" if row.get("far_from_runs") else "",
        ]
        for row in records(path)
    ]
    names = [column.removeprefix("set ") for column in settings]
    return Grid(["Steepest", "Coded distance", *names, "Predicted", "Caution"], rows)


def _model(response: ResponseFit, tables: Tables) -> list[str | Grid | Chart]:
    def equation(coefficients: Mapping[str, float]) -> str:
        parts = [
            f"{'−' if value < 0 else '+'} {abs(value):.6g}{'' if term == 'intercept' else f' · {term}'}"
            for term, value in coefficients.items()
        ]
        return f"{response.modelled} = {' '.join(parts).removeprefix('+ ')}"

    anova, coefficients = tables["anova"], tables["coefficients"]
    blocks: list[str | Grid | Chart] = [
        Grid(
            list(STATISTICS.values()),
            [[figure(getattr(response.fit, key), 4) for key in STATISTICS]],
        ),
        Grid(
            ["Source (Type III)", "Sum of squares", "df", "F", "p"],
            [
                [
                    SOURCES.get(row["source"], row["source"]),
                    figure(row["ss"], 4),
                    str(row["df"]),
                    figure(row["f"], 4),
                    "< 0.0001" if row["p"] < 1e-4 else figure(row["p"]),
                ]
                for row in records(anova)
            ],
            [index for index, p in enumerate(anova.p) if p < 0.05],
        ),
        Grid(
            ["Term", "Coded coefficient", "Standard error", "95% interval", "VIF"],
            [
                [
                    row["term"],
                    figure(row["coded"], 5),
                    figure(row["standard_error"]),
                    f"{figure(row['low'])} to {figure(row['high'])}",
                    figure(row["vif"]),
                ]
                for row in records(coefficients)
            ],
        ),
        ("In proportions: " if "trace" in tables else "In coded units: ")
        + equation(
            {
                row["term"]: row["coded"]
                for row in records(coefficients)
                if not row["term"].startswith("block[")
            }
        ),
    ]
    if plots := response.whole_plots:
        freedoms = joined(
            (f"{figure(df, 2)} for {term}" for term, df in plots.error_df.items()), 30
        )
        blocks.append(
            f"By REML, the standard deviation is {figure(plots.plot_variance**0.5)} "
            f"between the {plots.count} whole plots, and "
            f"{figure(plots.run_variance**0.5)} within them. "
            f"The tests' degrees of freedom for error are {freedoms}. "
            "Sums of squares are weighted to the scatter within plots, so they do not add up to the total."
        )
    for shape in response.shapes:
        levels = "".join(f", {name} = {level}" for name, level in shape.levels.items())
        blocks.append(f"In actual units{levels}: {equation(shape.actual_coefficients)}")
    return blocks
