"""Recognises mixtures and whole plots in a plain table of runs."""

import re
from dataclasses import replace

import numpy as np

from retentate.core.arrays import Flags
from retentate.core.encoding import Encoded, encode_levels
from retentate.core.table import Table
from retentate.rsm_designer.domain.factors import Factor
from retentate.rsm_designer.domain.mixture import find_mixture

MAX_BLOCKS = 100  # a column with more labels names runs


def with_mixture(factors: list[Factor], inputs: list[Encoded]) -> tuple[Factor, ...]:
    numeric = [index for index, factor in enumerate(factors) if not factor.levels]
    names = [factors[index].name for index in numeric]
    if numeric and (
        found := find_mixture(names, np.column_stack([inputs[i].values for i in numeric]))
    ):
        for place in found[0]:
            factors[numeric[place]] = replace(
                factors[numeric[place]], total=found[1], integer=False
            )
    return tuple(factors)


def whole_plot_column(table: Table, inputs: list[Encoded], wanted: Flags, used: list[str]) -> str:
    """Finds a column, such as the day, within which some factors are held while others change.

    It must repeat their settings, or it would be only another name for them.
    """
    settings, found = np.column_stack([column.values[wanted] for column in inputs]), []
    for name in sorted(table.columns.keys() - {*used, "point_type"}):
        if len(table.columns[name].values.unique()) > min(MAX_BLOCKS, wanted.sum() / 2) + 1:
            continue
        labels = encode_levels(table, name).values[wanted]
        if np.isnan(labels).any() or np.isnan(settings).any():
            continue
        _, firsts, plots = np.unique(labels, return_index=True, return_inverse=True)
        held = (settings == settings[firsts[plots]]).all(axis=0) & (np.ptp(settings, axis=0) > 0)
        repeats = len(firsts) > len(np.unique(settings[:, held], axis=0)) if held.any() else False
        is_named = re.search(r"(?i)plot|block|day|batch|\bwp\b", name)
        if (
            held.any()
            and not held.all()
            and (is_named or (repeats and np.bincount(plots).min() > 1))
        ):
            found.append((len(firsts), name))
    return max(found)[1] if found else ""
