"""The CompareRuns job."""

from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import counted, figure, joined
from retentate.declared.options import CompareRunsOptions
from retentate.declared.results import ComparisonResult, RunGroup
from retentate.flux_model.domain.comparison import measures
from retentate.flux_model.domain.comparison.checks import (
    confounded,
    require_distinct,
    unequal_conditions,
)
from retentate.flux_model.domain.comparison.differences import MAIN_MEASURE, RISK, differences
from retentate.flux_model.domain.comparison.grouping import compared_column, groups_of
from retentate.flux_model.domain.comparison.measures import Course
from retentate.flux_model.domain.logs.replicates import blamed_on, describe, replicates_in
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.unnamed import with_thermometer
from retentate.flux_model.jobs.comparison_tables import flux_table, means_table
from retentate.flux_model.jobs.pressures import as_read, permeate_roles
from retentate.runtime.job import Job, Outcome

_WORDS = {
    MAIN_MEASURE: "the share of flux that is left",
    "initial_flux_lmh": "initial flux",
    "permeate_l_m2": "permeate",
    "fouling_rate_per_min": "fouling rate",
}


def compare_runs(options: CompareRunsOptions, job: Job) -> Outcome:
    log = options.log
    tables = [
        job.table(name, log.units) for name in dict.fromkeys([log.dataset, *options.more_datasets])
    ]
    log = with_thermometer(log, tables)
    replicates = replicates_in(tables, log, options.group, options.by)
    if not options.by and (by := compared_column(replicates)):
        replicates = replicates_in(tables, log, options.group, by)
    else:
        by = options.by
    if len(replicates) < 2:
        raise InputError(
            f"{tables[0].source} holds one run. Give more files, or name the column of runs with "
            f"{option('group')}. For one run, use `flux fit`."
        )
    names, (groups, source) = [run.name for run in replicates], groups_of(replicates, by)
    courses, read = list[Course](), []
    for replicate in replicates:
        job.progress(0.4 * len(courses) / len(replicates), "Measuring flux")
        with blamed_on(describe(replicate)):
            courses.append(measures.course_of(run := Run(replicate.table, replicate.options)))
        read.append(run.table)
    require_distinct(courses, names)
    courses = measures.on_one_clock(courses)

    until_min, cautions = measures.shared_minutes(courses, names)
    grid_min, shared = (
        np.linspace(measures.shared_start(courses), until_min, measures.GRID_POINTS),
        [c.until(until_min) for c in courses],
    )
    fitted: list[tuple[Floats, float]] = []
    for course in shared:
        job.progress(0.4 + 0.5 * len(fitted) / len(shared), "Fitting the runs")
        fitted.append(measures.smoothed(course, grid_min))
    curves, permeate = map(np.array, zip(*fitted, strict=True))
    law, rates = measures.fouling_rates(shared)
    values = dict(
        zip(_WORDS, (curves[:, -1] / curves[:, 0], curves[:, 0], permeate, rates), strict=True)
    )
    assumed = {
        "groups": source,
        "compared": f"from {figure(grid_min[0])} to {figure(until_min)} min",
    } | ({"run": options.group} if options.group else {})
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
    columns = ("measure", "a", "b", "difference", "low", "high", "p", "p_alone")
    written = {
        "runs": runs,
        "differences": {c: [getattr(row, c) for row in result.differences] for c in columns},
        "flux": flux_table(courses, names, groups, curves[:, 0]),
        "means": means_table(grid_min, curves, groups),
    }
    headline = _headline(result, confounded(courses, groups))
    return Outcome(result, headline, written, read=as_read(read))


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
    left = (
        f"The share of the first flux that is left after {figure(result.until_min)} min: {shares}."
    )
    if len(groups) == 1:
        runs = counted(len(groups[0].runs), "run")
        return f"The {runs} are one group, so nothing is compared. {option('by')} names the groups. {left}"
    if not any(np.isfinite(row.p) for row in result.differences):
        return f"With one run of each, a difference cannot be told from chance. Repeat each run. {left}"
    claimed: dict[tuple[str, str], list[str]] = {}
    for row in result.differences:
        if row.p < RISK:
            claimed.setdefault((row.a, row.b), []).append(_WORDS[row.measure])
    if not claimed:
        return f"No difference stands out from the scatter between runs. {left}"
    if unequal:
        left = f"They were run at a different {joined(unequal)}, which may be the cause. {left}"
    if len(claimed) > 1:
        return f"{len(claimed)} pairs of groups differ. {left}"
    [((a, b), words)] = claimed.items()
    return f"{a} and {b} differ in {joined(words)}. {left}"
