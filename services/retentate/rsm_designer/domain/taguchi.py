"""Taguchi's analysis: signal-to-noise ratios, and the mean response at each level of each factor."""

import re
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.encoding import Encoded
from retentate.core.errors import InputError
from retentate.core.names import listed, quoted, split_suffix
from retentate.core.options import option
from retentate.rsm_designer.domain.experiment import Experiment

_MOST_LEVELS = 6  # of the largest column of an orthogonal array
_NEEDS = {
    "larger": "values above zero",
    "smaller": "values from zero up, and not all zero",
    "nominal": "two or more values that differ, all above zero",
}


def signal_to_noise_db(values: Floats, better: str) -> float:
    """Returns the ratio of the measurements at one setting, or NaN if they cannot have one.

    Args:
        values: The measurements.
        better: `larger`, `smaller` or `nominal`.
    """
    if better == "smaller":
        is_defined = values.min() >= 0 and values.any()
        return float(-10 * np.log10(np.mean(values**2))) if is_defined else np.nan
    if values.min() <= 0:
        return np.nan
    if better == "larger":
        return float(-10 * np.log10(np.mean(values**-2.0)))
    return (
        float(10 * np.log10(values.mean() ** 2 / values.var(ddof=1))) if np.ptp(values) else np.nan
    )


def with_ratios(experiment: Experiment, better: str, *, are_repeats: bool) -> Experiment:
    """Adds each response's signal-to-noise ratio as another, with one value for each setting.

    Args:
        experiment: Its runs with the same settings are replicates.
        better: `larger`, `smaller` or `nominal`, or empty for no ratio.
        are_repeats: Whether the responses repeat one measurement, so that their mean replaces them.
    """
    responses = experiment.responses
    measured = [response.values[:, None] for response in responses]
    if are_repeats:
        measured, responses = [np.hstack(measured)], [_mean_of(responses)]
    ratios = [
        _ratio(experiment, response, values, better)
        for response, values in zip(responses, measured, strict=True)
        if better
    ]
    return replace(
        experiment,
        responses=[*ratios, *responses],
        ratios={ratio.name: better for ratio in ratios},
        model=experiment.model or ("main-effects" if better else ""),
    )


def _mean_of(repeats: list[Encoded]) -> Encoded:
    names = [repeat.name for repeat in repeats]
    if len(repeats) < 2 or len({repeat.unit for repeat in repeats}) > 1:
        raise InputError(
            f"{option('repeats', True)} needs two or more {option('responses')} in one unit, "
            f"but they are {listed(names)}."
        )
    stems = {re.sub(r"[\d _.#-]+$", "", split_suffix(name)[0]) for name in names}
    shared = stems.pop() if len(stems) == 1 else ""
    mean = np.nanmean([repeat.values for repeat in repeats], axis=0)
    return Encoded(f"Mean {shared or 'response'}", mean, repeats[0].unit)


def _ratio(experiment: Experiment, response: Encoded, values: Floats, better: str) -> Encoded:
    """A setting's ratio stands at its first run in its first block, and is NaN at the others."""
    settings = np.column_stack([column.values for column in experiment.inputs])
    groups = np.unique(settings, axis=0, return_inverse=True)[1].ravel()
    blocks = experiment.block.values if experiment.block else np.zeros(len(groups))
    order = np.lexsort([experiment.numbers, blocks, groups])
    ratios = np.full(len(groups), np.nan)
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(own := values[rows][np.isfinite(values[rows])]):
            ratios[rows[0]] = signal_to_noise_db(own, better)
            if np.isnan(ratios[rows[0]]):
                remedy = f" Replicate the runs, or give {option('repeats', True)}."
                raise InputError(
                    f"{option('signal_to_noise', better)} needs {_NEEDS[better]} at each setting. "
                    f"At that of run {experiment.numbers[rows[0]]}, {quoted(response.name)} has "
                    f"{', '.join(f'{value:g}' for value in own[:6])}."
                    + (remedy if better == "nominal" and len(own) < 2 else "")
                )
    name = split_suffix(response.name)[0] if response.unit else response.name
    return Encoded(f"S/N of {name.removeprefix('Mean ')}", ratios, "dB")


@dataclass(frozen=True)
class LevelMean:
    """`delta` is the range of the factor's means, and `rank` is 1 for the factor with the widest."""

    factor: str
    level: str
    runs: int
    mean: float
    delta: float
    rank: int


def level_means(experiment: Experiment, response: Encoded) -> list[LevelMean]:
    """Returns nothing unless the runs are orthogonal, since a mean would carry other factors' effects."""
    measured = np.isfinite(response.values)
    found = [np.unique(c.values[measured], return_inverse=True) for c in experiment.inputs]
    if not all(1 < len(levels) <= _MOST_LEVELS for levels, _ in found):
        return []
    for (_, first), (_, second) in combinations(found, 2):
        counts = np.zeros((first.max() + 1, second.max() + 1))
        np.add.at(counts, (first, second), 1)
        if not np.allclose(counts * len(first), np.outer(counts.sum(axis=1), counts.sum(axis=0))):
            return []
    means = [np.bincount(at, response.values[measured]) / np.bincount(at) for _, at in found]
    deltas = [float(np.ptp(own)) for own in means]
    return [
        LevelMean(
            column.name,
            column.levels[int(level)] if column.levels else f"{level:.10g}",
            int(count),
            float(mean),
            delta,
            1 + sum(other > delta * (1 + 1e-9) for other in deltas),
        )
        for column, (levels, at), own, delta in zip(
            experiment.inputs, found, means, deltas, strict=True
        )
        for level, count, mean in zip(levels, np.bincount(at), own, strict=True)
    ]
