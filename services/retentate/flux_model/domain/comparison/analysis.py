"""`flux compare`: whether groups of runs differ by more than their replicates do."""

from dataclasses import fields
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.core.table import Table
from retentate.core.wording import counted, figure, joined
from retentate.declared.options import CompareRunsOptions
from retentate.declared.results import ComparisonResult, GroupDifference, RunGroup
from retentate.flux_model.domain.comparison import measures
from retentate.flux_model.domain.comparison.checks import (
    confounded,
    require_distinct,
    unequal_conditions,
)
from retentate.flux_model.domain.comparison.differences import MAIN_MEASURE, RISK, differences
from retentate.flux_model.domain.comparison.measures import Course
from retentate.flux_model.domain.findings import Findings, as_read, permeate_roles, roles
from retentate.flux_model.domain.logs.grouping import grouped_runs
from retentate.flux_model.domain.logs.replicates import blamed_on, describe
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.unnamed import with_thermometer
from retentate.membrane.laws import HERMIA

_WORDS = {
    MAIN_MEASURE: "the share of flux that is left",
    "initial_flux_lmh": "initial flux",
    "permeate_l_m2": "permeate",
    "fouling_rate_per_min": "fouling rate",
}


def analyse_runs(tables: list[Table], options: CompareRunsOptions, progress: Progress) -> Findings:
    log, tables[0] = with_thermometer(options.log, tables, strict=True)
    replicates, groups, source = grouped_runs(tables, log, options.group, options.by)
    if len(replicates) < 2:
        raise InputError(
            f"{tables[0].source} holds one run. Give more files, or name the column of runs with "
            f"{option('group')}. For one run, use `flux fit`."
        )
    names = [run.name for run in replicates]
    courses, read = list[Course](), []
    for replicate in replicates:
        progress(0.8 * len(courses) / len(replicates), "Measuring flux")
        with blamed_on(describe(replicate)):
            courses.append(measures.course_of(run := Run(replicate.table, replicate.options)))
        read.append(run.table)
    require_distinct(courses, names)
    courses = measures.on_one_clock(courses)

    until_min, cautions = measures.shared_minutes(courses, names)
    grid_min = np.linspace(measures.shared_start(courses), until_min, 61)
    fitted = [course.until(until_min).smoothed(grid_min) for course in courses]
    curves, best = (
        np.array([own.flux_lmh for own in fitted]),
        np.argmin(np.sum([own.misfits for own in fitted], axis=0)),
    )
    law, rates = HERMIA[best].name, np.array([own.rates_per_min[best] for own in fitted])
    permeate = np.array([own.permeate_l_m2 for own in fitted])
    values = dict(
        zip(_WORDS, (curves[:, -1] / curves[:, 0], curves[:, 0], permeate, rates), strict=True)
    )
    if grid_min[0] > 0.02 * until_min:
        cautions.append(
            f"Some runs have no early readings, so all are compared from {figure(grid_min[0])} min on."
        )
    compared = f"from {figure(grid_min[0])} to {figure(until_min)} min"
    assumed = roles(groups=source, compared=compared, run=options.group)
    if log.temperature_degc is not None:
        assumed["flux shown"] = "at 20 °C, and timed as at the runs' median temperature"
    result = ComparisonResult(
        until_min,
        law,
        groups=[
            _group(name, names, np.array(groups) == name, values) for name in sorted(set(groups))
        ],
        differences=differences(values, groups),
        cautions=cautions + unequal_conditions(courses),
        roles=permeate_roles(log) | assumed,
    )
    runs: dict[str, Any] = {
        "run": names,
        "group": groups,
        **values,
        "final_flux_lmh": curves[:, -1],
    }
    runs["length_min"] = [course.end_min for course in courses]
    if log.pressure_bar is not None:
        runs["pressure_bar"] = [course.pressure_bar for course in courses]
    columns = [own.name for own in fields(GroupDifference)]
    written = {
        "runs": runs,
        "differences": {c: [getattr(row, c) for row in result.differences] for c in columns},
        "flux": _flux_table(courses, names, groups, curves[:, 0]),
        "means": _means_table(grid_min, curves, groups),
    }
    headline = _headline(result, confounded(courses, groups))
    return Findings(result, headline, written, as_read(read))


def _group(name: str, names: list[str], rows: Any, values: dict[str, Floats]) -> RunGroup:
    return RunGroup(
        name,
        runs=np.array(names)[rows].tolist(),
        means={measure: v[rows].mean() for measure, v in values.items()},
        deviations={
            m: v[rows].std(ddof=1) if rows.sum() > 1 else np.nan for m, v in values.items()
        },
    )


def _headline(result: ComparisonResult, unequal: list[str]) -> str:
    groups = sorted(result.groups, key=lambda group: -group.means[MAIN_MEASURE])
    shares = joined((f"{g.name} {g.means[MAIN_MEASURE]:.0%}" for g in groups), 5)
    left = f"After {figure(result.until_min)} min, this share of the first flux is left: {shares}."
    if len(groups) == 1:
        runs = counted(len(groups[0].runs), "run")
        return (
            f"The {runs} are one group, so nothing is compared. Give the column of groups with "
            f"{option('by')}. {left}"
        )
    if not any(np.isfinite(row.p) for row in result.differences):
        return (
            f"Each group has only one run, so a difference could be chance. Repeat each run. {left}"
        )
    claimed: dict[tuple[str, str], list[str]] = {}
    for row in result.differences:
        if row.p < RISK:
            claimed.setdefault((row.a, row.b), []).append(_WORDS[row.measure])
    if not claimed:
        return f"No difference stands out from the scatter between runs. {left}"
    if unequal:
        left = (
            f"The groups were run at a different {joined(unequal)}, which may be the cause. {left}"
        )
    if len(claimed) > 1:
        return f"{len(claimed)} pairs of groups differ. {left}"
    [((a, b), words)] = claimed.items()
    return f"{a} and {b} differ in {joined(words)}. {left}"


def _flux_table(
    courses: list[Course], names: list[str], groups: list[str], first_lmh: Floats
) -> dict[str, Any]:
    counts = [len(c.time_min) for c in courses]
    flux_lmh = np.concatenate([c.flux_lmh for c in courses])
    return {
        "run": np.repeat(names, counts),
        "group": np.repeat(groups, counts),
        "time_min": np.concatenate([course.time_min for course in courses]),
        "flux_lmh": flux_lmh,
        "normalised_flux": flux_lmh / np.repeat(first_lmh, counts),
    }


def _means_table(grid_min: Floats, curves: Floats, groups: list[str]) -> dict[str, Any]:
    names = sorted(set(groups))
    table = {"group": np.repeat(names, len(grid_min)), "time_min": np.tile(grid_min, len(names))}
    for measure, values in (("flux_lmh", curves), ("normalised_flux", curves / curves[:, :1])):
        parts = [values[np.array(groups) == name] for name in names]
        spreads = [own.std(axis=0, ddof=1) if len(own) > 1 else np.nan * grid_min for own in parts]
        table |= {
            measure: np.ravel([own.mean(axis=0) for own in parts]),
            f"{measure}_sd": np.ravel(spreads),
        }
    return table
