"""The report of `flux train`."""

from dataclasses import astuple

from retentate.core.options import option
from retentate.core.wording import figure, joined
from retentate.declared.results import (
    NetworkRecipe,
    SerialHybrid,
    TrainedResult,
    TrialSetting,
    TuningStudy,
)
from retentate.report import trained_charts
from retentate.report.charts.plot import (
    Chart,
)
from retentate.report.page import Conclusion, Grid, KeyFigure, Section, Tables, key_figure

TITLE = "Trained model"
_ROLES = {
    "flux": "the flux",
    "pressure": "the pressure",
    "temperature": "the temperature",
    "time": "the time",
    "share": "a share",
    "other": "a quantity with no physical role",
}
_SCHEMES = {
    "runs": "Whole runs were withheld, in {folds} folds.",
    "forward": "In each of {folds} folds, the model saw the log up to a point, and predicted a further "
    "stretch of up to the same length.",
    "blocks": "Neighbouring rows resemble each other, so {folds} unbroken blocks were withheld.",
    "design": "The rows are a designed experiment, so each was withheld in turn, in {folds} folds.",
    "random": "The rows seem independent, so they were withheld at random, in {folds} folds.",
}


def key_figures(result: TrainedResult) -> list[KeyFigure]:
    test, second = result.validation, result.second_dataset
    folds = f"{min(test.fold_errors_pct):.1f} to {max(test.fold_errors_pct):.1f}% by fold"
    return [
        *key_figure("Error on withheld rows", test.error_pct, "%", beside=folds),
        *key_figure("Inside the 95% band", test.inside_band_pct, "%"),
        *key_figure(
            "Error on the second dataset",
            second.error_pct if second else None,
            "%",
        ),
        *key_figure("Rows", result.rows, beside=f"in {test.folds} folds"),
    ]


def column_units(result: TrainedResult) -> dict[str, str]:
    units = dict.fromkeys(("measured", "predicted", "low", "high", "rmse"), result.target.unit)
    return units | {"time": result.time.unit if result.time else ""}


def conclusion(result: TrainedResult) -> Conclusion:
    test, cautions = result.validation, list(result.cautions)
    folds = test.fold_errors_pct
    tuned = "About 40% of the rows took no part in the tuning, and were scored in {folds} parts."
    trust = _SCHEMES.get(test.scheme, tuned).format(folds=test.folds)
    trust += (
        f" The folds' errors ran from {min(folds):.1f}% to {max(folds):.1f}% of {test.relative_to}"
    )
    if test.inside_band_pct is not None:
        trust += f", and {test.inside_band_pct:.0f}% of the values fell inside the 95% band"
    findings = [f"{trust}."]
    if result.method == "auto":
        ranked = sorted(result.candidates, key=lambda row: -row.weight)
        used = [f"{row.model} ({row.weight:.0%})" for row in ranked if row.weight >= 0.05]
        plain = next(row for row in ranked if row.model in ("last value", "median"))
        findings.append(
            f"The model consists of {joined(used)}. For comparison, the {plain.model} alone is "
            f"off by {plain.error_pct:.1f}%."
        )
        errors = {row.model: row.error_pct for row in ranked}
        if test.scheme == "design" and "quadratic" in errors:
            findings.append(
                "RSM against network, on the same withheld runs: the quadratic is off by "
                f"{errors['quadratic']:.1f}%, and the network by {errors['network ensemble']:.1f}%."
            )
        if test.error_pct > 0.9 * plain.error_pct:
            cautions.append(f"The model is hardly better than the {plain.model}.")
    if study := result.tuning:
        findings.append(f"After {study.trials} trials, the choice is {_settings(study.chosen)}.")
        if others := [row for row in result.candidates if row.model != "network"]:
            best = min(others, key=lambda row: row.error_pct)
            score = f"the {best.model}, which is off by {best.error_pct:.1f}% on the same rows"
            if best.error_pct <= test.error_pct:
                cautions.append(f"The tuned network does not beat {score}. Use `flux train`.")
            else:
                findings.append(
                    f"The tuned network beats every baseline. The best baseline is {score}."
                )
    if result.method == "auto" and test.scheme == "runs" and test.folds < 3:
        cautions.append(
            "With two runs, each fold learns from only one run. The stored model learns from both "
            "and relies mostly on physics, so its error is probably smaller than this one."
        )
    if second := result.second_dataset:
        findings.append(
            f"On the second dataset the mean error is {second.error_pct:.1f}% (MSE "
            f"{figure(second.mse)}), with {second.inside_band_pct:.0f}% inside the band."
        )
    if known := [
        f"{column} as {_ROLES[role]}" for column, role in result.roles.items() if role != "other"
    ]:
        findings.append(
            f"The model takes {joined(known)}. To change a role, give {option('roles')}."
        )
    name, rise = next(iter(result.importance_pct.items()))
    if rise > 0 and len(result.importance_pct) > 1:
        findings.append(f"The input that matters most is {name}.")
    return Conclusion(findings, cautions)


def sections(result: TrainedResult, tables: Tables) -> list[Section]:
    found = [Section("Withheld predictions", trained_charts.withheld(result, tables))]
    if result.method == "auto":
        found.append(_comparison(result))
    if result.tuning and len(result.candidates) > 1:
        found.append(_baselines(result))
    if result.tuning:
        found.append(_tuning(result.tuning, tables))
    if result.network:
        found.append(_network(result, result.network))
    if result.serial_hybrid:
        found.append(_serial_hybrid(result.serial_hybrid, tables))
    found.append(Section("What matters", [trained_charts.importance(result)]))
    roles = [[column, _ROLES[role]] for column, role in result.roles.items()]
    return found + [Section("What was assumed", [Grid(["Column", "Taken as"], roles)])] * bool(
        roles
    )


def _comparison(result: TrainedResult) -> Section:
    rows = [["The blend", f"{result.validation.error_pct:.1f}%", "", "", ""]] + [
        [row.model, f"{row.error_pct:.1f}%", figure(row.rmse), figure(row.r2), f"{row.weight:.0%}"]
        for row in result.candidates
    ]
    note = (
        "For each fold, the blend's weights were chosen without that fold. The blend can therefore "
        "score worse than the best single model, because that model is only known afterwards. "
        "Outside the trained ranges, the weight moves to the physical models."
    )
    title = "RSM against network" if result.validation.scheme == "design" else "Models compared"
    header = ["Model", "Mean error", "RMSE", "Predicted R²", "Weight"]
    return Section(title, [Grid(header, rows, [0]), note])


def _baselines(result: TrainedResult) -> Section:
    rows = [[row.model, f"{row.error_pct:.1f}%"] for row in result.candidates]
    grid = Grid(["Model", "Mean error"], rows, [[row[0] for row in rows].index("network")])
    return Section(
        "Baselines",
        [
            grid,
            "All models were fitted on the same training rows, and scored on the same test rows.",
        ],
    )


def _network(result: TrainedResult, recipe: NetworkRecipe) -> Section:
    scale = ", with the target scaled to 0 to 1" if result.method == "bioreactor" else ""
    blocks: list[str | Grid | Chart] = [
        f"The network has {'-'.join(map(str, recipe.hidden))} {recipe.activation} units, trained by "
        f"{recipe.trainer}. The table uses randomly chosen rows, as the papers do{scale}. If "
        "neighbouring rows are alike, these errors are too low. Rely on the error at the top of "
        "this report.",
        Grid(
            ["Phase", "Rows", "MSE", "R"],
            [
                [phase.name, f"{phase.rows:,}", figure(phase.mse), figure(phase.r, 5)]
                for phase in result.phases
            ],
        ),
    ]
    if search := result.search:
        rows = [[row.hidden, *(figure(v, 4) for v in astuple(row)[1:])] for row in search]
        chosen = [row[0] for row in rows].index("-".join(map(str, recipe.hidden)))
        header = ["Units", "Training MSE", "Validation MSE", "Test MSE", "Overall MSE", "R"]
        blocks.append(Grid(header, rows, [chosen]))
    return Section("The network", blocks)


def _settings(row: TrialSetting) -> str:
    text = f"{row.neurons} neurons, {row.epochs} epochs of {row.trainer}"
    rates = f" (rate {row.learning_rate:g}, momentum {row.momentum:g})" if row.learning_rate else ""
    return text + rates


def _tuning(study: TuningStudy, tables: Tables) -> Section:
    training, test = study.phases
    blocks: list[str | Grid | Chart] = [
        f"With the target scaled to 0 to 1, the chosen setting has an MSE of {figure(training.mse)} in "
        f"training and {figure(test.mse)} in the test (R {figure(test.r, 4)}). The stored model was "
        "then trained on all rows"
        + (f", and averages {study.networks} networks." if study.networks > 1 else "."),
        trained_charts.trials(tables),
    ]
    if confirmed := study.confirmed:
        rows = [
            [
                str(row.source).capitalize(),
                _settings(row),
                figure(row.expected_msecv),
                figure(row.confirmed_msecv),
            ]
            for row in confirmed
        ]
        best = min(range(len(rows)), key=lambda index: confirmed[index].confirmed_msecv or 0)
        blocks += [
            Grid(["Contender", "Setting", "MSECV expected", "MSECV in fresh trials"], rows, [best]),
            f"The response surfaces are stored as the models {joined(study.surfaces)}, each with "
            "its own report.",
        ]
    return Section("Tuning", blocks)


def _serial_hybrid(hybrid: SerialHybrid, tables: Tables) -> Section:
    text = (
        f"On withheld runs, the MSE is {figure(hybrid.withheld_hybrid_mse)} for the hybrid, and "
        f"{figure(hybrid.withheld_network_mse)} for the network alone. {hybrid.singular_rows} rows "
        "were left out, because the equations nearly divide by zero there. K contains TMP by "
        "definition, so a high rank for TMP says little about fouling."
    )
    rows = [[trend.input, f"{trend.r2:.1%}"] for trend in hybrid.trends]
    grid = Grid(["Input", "Share of K's variation that its cubic explains"], rows)
    return Section("Serial hybrid", [text, trained_charts.k_trends(hybrid, tables), grid])
