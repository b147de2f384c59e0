"""The models that compete, and which of them suit a problem."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from retentate.core.progress import Progress
from retentate.flux_model.domain.law_fit import normalised
from retentate.flux_model.domain.learning import learners, terms
from retentate.flux_model.domain.learning.physical import (
    LIMITING_FLUX,
    RUN_SCATTER,
    driver_of,
    fit_physical,
)
from retentate.flux_model.domain.learning.problem import Problem
from retentate.flux_model.domain.learning.terms import Term


@dataclass(frozen=True)
class Trust:
    """What is believed of a candidate beyond what validation can show.

    Attributes:
        prior: Its log weight before any data. Simpler models start ahead.
        fade: The log weight that it loses for each range's width outside the trained ranges.
    """

    prior: float = -1.0
    fade: float = 30.0


TRUST = defaultdict(
    Trust,
    {
        "Darcy": Trust(0.5, 0),
        "Darcy with fouling": Trust(0.5, 0),
        "power law": Trust(0, 3),
        "fouling law": Trust(0, 3),
        LIMITING_FLUX: Trust(0, 3),
        "linear": Trust(0, 3),
        "hybrid": Trust(-0.5, 5),
        "last value": Trust(-1, 10),
    },
)
_FOULING_LAWS = (
    "cake filtration",
    "cake filtration with cross-flow",
    "intermediate blocking with cross-flow",
    "free exponent",
    "cake-complete",
)


def candidate_names(problem: Problem) -> list[str]:
    timed, driven = problem.column_of("time") is not None, driver_of(problem) is not None
    physical = {
        "Darcy": driven,
        "Darcy with fouling": driven and timed,
        "power law": True,
        "fouling law": timed,
        LIMITING_FLUX: driven and problem.target_role == "flux" and not timed,
    }
    return [
        "last value" if timed and problem.runs is None else "median",
        *(name for name, suits in physical.items() if suits and problem.relative),
        "linear",
        *["hybrid"] * problem.relative,
        *("boosted trees", "Gaussian process", "network ensemble"),
    ]


def fit_candidates(
    names: list[str], problem: Problem, seed: int, progress: Progress
) -> dict[str, list[Term]]:
    """Fits in the given order, in which the hybrid comes after the physical model that it corrects."""
    fitted: dict[str, list[Term]] = {}
    whole, problem = problem, problem.sample(learners.TREE_ROWS, seed)
    sample = problem.sample(learners.NETWORK_ROWS, seed)
    for done, name in enumerate(names):

        def heartbeat(share: float, step: str, done: int = done) -> None:
            progress(done / len(names), step)

        heartbeat(0, name)
        match name:
            case "last value" | "median":
                fitted[name] = learners.last_value(whole)
            case "Darcy" | "power law":
                fitted[name] = fit_physical(problem, darcy=name == "Darcy").terms
            case "Darcy with fouling" | "fouling law":
                fitted[name] = _averaged_laws(problem, darcy=name != "fouling law")
            case "limiting flux":
                fitted[name] = fit_physical(problem, LIMITING_FLUX).terms
            case "hybrid":
                base = fitted.get("fouling law") or min(
                    (fitted[other] for other in fitted if TRUST[other].prior >= 0),
                    key=lambda model: np.abs(terms.total(model, sample.x) - sample.z).mean(),
                )
                fitted[name] = base + _correction(base, sample, seed, heartbeat)
            case "linear":
                fitted[name] = learners.linear(problem)
            case "boosted trees":
                fitted[name] = learners.boosted(problem, seed)
            case "Gaussian process":
                fitted[name] = learners.gaussian_process(problem, seed)
            case _:
                fitted[name] = learners.networks(sample.x, sample.z, seed, heartbeat)
    return fitted


def _averaged_laws(problem: Problem, *, darcy: bool) -> list[Term]:
    fits = [fit_physical(problem, law, darcy=darcy) for law in _FOULING_LAWS]
    shares = normalised(-0.5 * np.array([fit.cost for fit in fits]))
    shares[shares < 0.02] = 0
    return [
        term.having(share=np.array([share / shares.sum()]))
        for fit, share in zip(fits, shares, strict=True)
        for term in fit.terms
        if share
    ]


def _correction(base: list[Term], sample: Problem, seed: int, progress: Progress) -> list[Term]:
    """Learns what the physics leaves. Outside its data it holds, so the physics extrapolates."""
    x, left = sample.x.copy(), sample.z - terms.total(base, sample.x)
    if sample.runs is None and (time := sample.column_of("time")) is not None:
        x[:, time] = 0  # the drift has dealt with time, and its last wiggle says nothing
    if sample.runs is not None:  # a small offset of a whole run is chance, and not to be learnt
        offsets = np.bincount(sample.runs, left) / np.maximum(np.bincount(sample.runs), 1)
        left -= np.clip(offsets, -2 * RUN_SCATTER, 2 * RUN_SCATTER)[sample.runs]
    for column in x.T:  # between two levels, a network could bend in any way
        if len(levels := np.unique(column)) == 2 and levels.tolist() != [0, 1]:
            column[:] = 0
    bounds = np.array([x.min(axis=0), x.max(axis=0)])
    return [term.having(bounds=bounds) for term in learners.networks(x, left, seed, progress)]
