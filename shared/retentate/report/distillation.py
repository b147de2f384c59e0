"""The report of `distill fit` and `distill simulate`."""

from collections.abc import Iterator

import numpy as np

from retentate.core.options import option
from retentate.core.wording import figure, joined
from retentate.declared.results import DistillationResult, StillFit
from retentate.report.charts.plot import (
    Axis,
    Chart,
    Plot,
    with_looks,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    key_figure,
    records,
)

TITLE = "Molecular distillation"
_METHODS = {
    "hybrid": "Physics with a learned correction",
    "physics": "Physics alone, calibrated",
    "a": "The paper's network A",
    "b": "The paper's networks B",
    "b-residue": "B, given the residue",
    "quadratic": "Quadratic surface",
}


def key_figures(result: DistillationResult) -> list[KeyFigure]:
    at, found = f"at {joined(f'{t:g}' for t in result.setting_degc)} °C", []
    for row in (row for row in result.streams if row["stream"] == _stream(result)):
        for label, name in (
            ("Purity", "purity"),
            ("Yield", "share_of_feed"),
            ("Recovery", "recovery"),
        ):
            found += key_figure(f"{label} of {row['stream']}", row[name], "%", 100, at)
    for name, error_pct in (result.fit.left_out_error_pct if result.fit else {}).items():
        found += key_figure(f"Error in {name}", error_pct, "%", beside="on runs left out")
    return found


def conclusion(result: DistillationResult) -> Conclusion:
    poor_pct = 10  # a larger error gets a caution
    limit, fit = result.max_degc, result.fit
    if not fit:
        what = (
            "This is the built-in example, whose sizes and most constants are assumed."
            if result.is_example
            else "No run has checked these figures."
        )
        product = next(row for row in result.streams if row["stream"] == _stream(result))
        hot = limit is not None and max(result.setting_degc) > limit
        return Conclusion(
            [f"The still recovers {product['recovery']:.1%} of the {result.product} that is fed."],
            [
                f"{what} Fit your own runs with `distill fit` before you rely on the model.",
                *[f"The product degrades above {limit} °C."] * hot,
            ],
        )
    errors = fit.left_out_error_pct
    findings = [
        "When each run is predicted from the others, the error is "
        f"{joined(f'{figure(e, 2)}% in {name}' for name, e in errors.items())}."
    ]
    cautions = list(fit.notes)
    if result.conditions:
        findings.append(
            f"The model's inputs are {joined([*result.temperatures, *result.conditions])}."
        )
    if _stream(result).startswith("R"):
        findings.append(f"The product is the residue, {_stream(result)}.")
    if result.streams and result.is_example:
        findings.append(
            f"With no {option('case')}, the feed was fitted too, as {result.streams[0]['purity']:.0%} "
            f"{result.product}. The runs give only a rough value for that."
        )
    stages = len(result.temperatures)
    flows = {*(f"d{n + 1}_f" for n in range(stages)), f"r{stages}_f"}
    known = {*errors, *(flows if len(flows - set(errors)) < 2 else ())}  # the last is what is left
    if result.streams and (
        unmeasured := [n for n in (result.yield_, result.purity) if n not in known]
    ):
        cautions.append(
            f"No run measured {joined(unmeasured)}, so its predictions depend on the constants of the case."
        )
    if any((error or 0) > poor_pct for error in errors.values()):
        cautions.append(
            "The model predicts these runs poorly. Look for a mistyped value in the parity plot. "
            "A feed rate or pressure is used only under a name such as Feed rate (kg/h) or Pressure (Pa)."
        )
    if limit is not None and fit.hottest_degc > limit:
        cautions.append(
            f"Some runs are above {limit:g} °C, where the product degrades. Searches stay below it."
        )
    return Conclusion(findings, cautions)


def sections(result: DistillationResult, tables: Tables) -> list[Section]:
    found = (
        [Section("Purity against yield", list(_front(result, tables)))] if "front" in tables else []
    )
    found.append(Section("The effect of the temperatures", [_curves(result, tables)]))
    if streams := result.streams:
        shares = [name for name in streams[0] if name not in ("stream", "flow_kg_h")]
        header = [
            "Stream",
            *(name.removeprefix("x_").replace("_", " ").capitalize() + " (%)" for name in shares),
        ]
        rows = [[row["stream"], *(f"{100 * row[name]:.1f}" for name in shares)] for row in streams]
        setting = (
            f"At {joined(f'{t:g}' for t in result.setting_degc)} °C{_held(result)}. D is a stage's "
            "distillate, and R its residue."
        )
        inferred = (
            " Fractions that no run measured are the model's own estimates." if result.fit else ""
        )
        found.append(Section("Streams", [setting + inferred, Grid(header, rows)]))
    if result.fit:
        found.append(Section("How far to trust it", list(_checks(result.fit, tables))))
    constants = [[c.name, c.basis, c.source] for c in result.components]
    return [
        *found,
        Section(
            "Vapour pressures before any fitting",
            [Grid(["Component", "Basis", "Source"], constants)],
        ),
    ]


def _stream(result: DistillationResult) -> str:
    return result.yield_.removesuffix("_f").upper()


def _held(result: DistillationResult) -> str:
    values = joined(f"{name} = {figure(value)}" for name, value in result.conditions.items())
    return f", with {values}" if values else ""


def _labels(result: DistillationResult) -> dict[str, str]:
    stream, part = _stream(result), result.purity.rpartition("_")[0]
    return {
        result.yield_: f"Yield, {stream}/F (%)",
        result.purity: f"Purity of {stream} (% {part})",
    }


def _front(result: DistillationResult, tables: Tables) -> Iterator[Chart | Grid]:
    (x, x_label), (y, y_label) = _labels(result).items()
    front, runs = tables["front"].sort_values(x), tables["runs"]
    plot = Plot(Axis(x_label), Axis(y_label))
    plot.line(100 * front[x], 100 * front[y], "The best purity at each yield")
    plot.band(100 * front[x], 100 * front[f"{y}_low"], 100 * front[f"{y}_high"])
    if x in runs and y in runs:
        plot.dots(100 * runs[x], 100 * runs[y], "Runs", size=1.5)
    yield Chart(
        "front",
        "The best purity at each yield, within the range of settings that the runs cover.",
        [plot],
    )
    chosen = front.iloc[np.unique(np.linspace(0, len(front) - 1, 7).round().astype(int))]
    rows = [
        [
            *(f"{row[t]:.1f}" for t in result.temperatures),
            *(figure(row[name]) for name in result.conditions),
            *(
                f"{100 * row[n]:.1f} ({100 * row[f'{n}_low']:.1f} to {100 * row[f'{n}_high']:.1f})"
                for n in (x, y)
            ),
        ]
        for row in records(chosen)
    ]
    yield Grid(
        [
            *(f"T{n + 1} (°C)" for n in range(len(result.temperatures))),
            *result.conditions,
            x_label,
            y_label,
        ],
        rows,
    )


def _curves(result: DistillationResult, tables: Tables) -> Chart:
    curves, (*earlier, last) = tables["curves"], result.temperatures
    labels = {name: label for name, label in _labels(result).items() if name in curves} or {
        curves.columns[-1]: f"{curves.columns[-1]} (%)"
    }
    groups, plots = list(curves.groupby(earlier[-1])) if earlier else [(0, curves)], []
    for name, label in labels.items():
        plots.append(plot := Plot(Axis(f"T{len(earlier) + 1} (°C)"), Axis(label)))
        for (before, part), look in with_looks(groups):
            named = f"T{len(earlier)} = {float(str(before)):g} °C" * bool(earlier)
            plot.line(part[last], 100 * part[name], named, look)
    caption = f"Yield and purity against the last stage's temperature{_held(result)}."
    return Chart("temperatures", caption, plots)


def _checks(fit: StillFit, tables: Tables) -> Iterator[str | Chart | Grid]:
    runs = tables["runs"]
    yield (
        "The table has the mean relative error over all measurements. Only the column Run left out "
        "is a fair test. It includes the noise of the runs."
    )
    rows = [
        [
            _METHODS[row.method],
            f"{figure(row.left_out_error_pct, 2)}%",
            f"{np.nan_to_num(row.fitted_error_pct):.2f}%",
            figure(row.r, 4),
        ]
        for row in fit.comparison
    ]
    yield Grid(
        ["Method", "Run left out", "As fitted", "R as fitted"],
        rows,
        [list(_METHODS).index(fit.method)],
    )
    if fit.units:
        yield (
            f"Of 1 to 12 hidden units, {fit.units} did best on runs left out. The same runs "
            "chose that size, so its error is a little optimistic."
        )
    plot, top = (
        Plot(Axis("Measured (%)"), Axis("Predicted without that run (%)")),
        100 * runs[list(fit.measured)].to_numpy(float).max(),
    )
    for name, look in with_looks(fit.measured):
        plot.dots(
            100 * runs[name],
            100 * runs[f"{name}_left_out"],
            name,
            look,
            size=1.5,
            note=[f"Row {n}" for n in runs.row],
        )
    plot.rule(x=0, y=0, x2=top, y2=top)
    yield Chart("parity", "Each run, predicted from the others.", [plot])
