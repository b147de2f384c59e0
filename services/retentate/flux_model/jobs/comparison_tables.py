"""The curves of compared runs, and their groups' means."""

from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.flux_model.domain.comparison.measures import Course
from retentate.runtime.job import columns_of


def flux_table(
    courses: list[Course], names: list[str], groups: list[str], first_lmh: Floats
) -> dict[str, Any]:
    counts, flux_lmh = (
        [len(c.time_min) for c in courses],
        np.concatenate([c.flux_lmh for c in courses]),
    )
    return {
        "run": np.repeat(names, counts),
        "group": np.repeat(groups, counts),
        "time_min": np.concatenate([course.time_min for course in courses]),
        "flux_lmh": flux_lmh,
        "normalised_flux": flux_lmh / np.repeat(first_lmh, counts),
    }


def means_table(grid_min: Floats, curves: Floats, groups: list[str]) -> dict[str, Any]:
    rows = []
    for group in sorted(set(groups)):
        own = curves[np.array(groups) == group]
        columns = {"time_min": grid_min}
        for name, values in (("flux_lmh", own), ("normalised_flux", own / own[:, :1])):
            columns[name] = values.mean(axis=0)
            columns[f"{name}_sd"] = (
                values.std(axis=0, ddof=1) if len(own) > 1 else np.nan * grid_min
            )
        rows += [
            {"group": group} | {k: v[i] for k, v in columns.items()} for i in range(len(grid_min))
        ]
    return columns_of(rows)
