"""Fits the models of flux against concentration, with and without fouling, to concentration runs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.flux_model.domain.fitting.batch_model import FILM, OSMOTIC, UNAFFECTED, BatchModel
from retentate.flux_model.domain.fitting.curve import integral
from retentate.flux_model.domain.fitting.inference import Candidate, Posterior, posterior
from retentate.flux_model.domain.fitting.points import FluxPoints
from retentate.membrane import batch

# Wide priors, as means and deviations of logarithms, but for exponents and the logit of a loss.
_PRIORS = {
    "room": (0.4, 0.9),  # of ln(limit / the highest concentration)
    "power": (0.6, 0.6),
    "polarisation": (0.5, 1.5),
    "pressure_exponent": (0.2, 0.35),
    "cross_flow_exponent": (0.6, 0.3),
    "settled_loss": (-1.5, 1.0),
    "settling": (1.5, 1.2),  # in lengths of the longest run, like the next
    "rate": (-0.5, 1.5),
    "order": (0.7, 0.9),
}
_KINDS = {
    FILM: ("film theory", 0.7),
    OSMOTIC: ("osmotic pressure", 0.3),
    UNAFFECTED: ("no effect of concentration", 0.15),
}
_FOULING = {
    "no fouling": (0.5, ()),
    "fouling that levels off": (0.2, ("settled_loss", "settling")),
    "fouling that goes on": (0.3, ("rate", "order")),
}
_MODEL_ERROR = 0.03  # the share by which the limit is uncertain for each e-fold beyond the runs


@dataclass(frozen=True)
class ConcentrationRun:
    """`pressure` and `cross_flow` are in any one unit, and 1 if they are not known.

    `buffer` has amounts of permeate (m,), and the buffer that had been added by then (m,), in L/m².
    """

    points: FluxPoints
    feed_l_m2: float
    feed_concentration: float
    rejection: float = 1.0
    pressure: float = 1.0
    cross_flow: float = 1.0
    buffer: tuple[Floats, Floats] | None = None

    def concentration(self, permeate_l_m2: Floats) -> Floats:
        """By mass balance, C = C0 (V0 / V)^R.

        Buffer also washes out a product that is not wholly held back.
        """
        passed, washes = permeate_l_m2, np.zeros_like(permeate_l_m2)
        if self.buffer:
            permeate_l_m2 = passed - np.interp(passed, *self.buffer)
            tank = np.maximum(self.feed_l_m2 - self.buffer[0] + self.buffer[1], 1e-9)
            washes = np.interp(passed, self.buffer[0], integral(1 / tank, self.buffer[1]))
        if np.max(permeate_l_m2) >= self.feed_l_m2:
            raise InputError(
                f"The run gave {np.max(permeate_l_m2) / self.feed_l_m2:.3g} times as much permeate "
                f"as {option('feed_volume')}. Check the feed volume and {option('area')}. If the "
                f"run included diafiltration, use `flux batch`. Then give {option('buffer')}, or "
                "mark those rows with DF in a column."
            )
        factor = batch.volume_factor(self.feed_l_m2, permeate_l_m2)
        return np.asarray(
            self.feed_concentration
            * batch.concentration_ratio(factor, self.rejection)
            * np.exp((self.rejection - 1) * washes)
        )

    @property
    def end_l_m2(self) -> float:
        points = self.points
        return float(
            points.permeate_l_m2[-1]
            + points.flux_lmh[-1] * (points.span_min - points.time_min[-1]) / 60
        )


@dataclass(frozen=True)
class BatchFit:
    """`varied` names the conditions that differ between runs."""

    model: BatchModel
    drawn: Posterior
    varied: list[str]

    @property
    def fouling_probability(self) -> float:
        return sum(
            p for name, p in self.drawn.probabilities.items() if not name.endswith("no fouling")
        )


def fit_batch_model(
    runs: Sequence[ConcentrationRun], seed: int, *, may_be_unaffected: bool = False
) -> BatchFit:
    counts = [len(run.points.flux_lmh) for run in runs]
    settings = {
        name: np.array([getattr(run, name) for run in runs]) for name in ("pressure", "cross_flow")
    }
    varied = [name for name, values in settings.items() if values.max() > 1.05 * values.min()]
    pressure, cross_flow = (
        np.tile(np.repeat(values / values.max(), counts), 2) if name in varied else 1.0
        for name, values in settings.items()
    )
    nodes_min = np.hstack([run.points.nodes_min for run in runs]).ravel()
    concentration = np.hstack([run.concentration(_nodes_l_m2(run.points)) for run in runs]).ravel()
    highest, span_min = float(concentration.max()), max(run.points.span_min for run in runs)

    def model_of(kind: int, names: Sequence[str], coordinates: Floats) -> BatchModel:
        given = dict(zip(names, coordinates.T[..., None], strict=False))
        zero = np.zeros((len(coordinates), 1))
        logs = {name: np.exp(given.get(name, zero)) for name in _PRIORS}
        return BatchModel(
            kind=zero + kind,
            limit=highest * np.exp(np.minimum(logs["room"], 30))
            if kind != UNAFFECTED
            else zero + np.inf,
            level_lmh=zero + 1,
            power=logs["power"],
            polarisation=logs["polarisation"],
            pressure_exponent=given.get("pressure_exponent", zero),
            cross_flow_exponent=given.get("cross_flow_exponent", zero),
            settled_loss=expit(given["settled_loss"]) if "settled_loss" in given else zero,
            settling_per_min=logs["settling"] / span_min,
            rate_per_min=logs["rate"] / span_min if "rate" in given else zero,
            order=logs["order"],
        )

    def curve(kind: int, names: Sequence[str], coordinates: Floats) -> Floats:
        model = model_of(kind, names, coordinates)
        flux = model.clean_flux(concentration, pressure, cross_flow) * model.unfouled(nodes_min)
        return np.asarray(np.log(flux.reshape(len(flux), 2, -1).mean(axis=1)))

    shapes, candidates = [], []
    for kind in (FILM, OSMOTIC, UNAFFECTED)[: 2 + may_be_unaffected]:
        own = {FILM: ["room"], OSMOTIC: ["room", "power", "polarisation"], UNAFFECTED: []}[kind]
        own += [f"{name}_exponent" for name in varied if (kind, name) != (OSMOTIC, "pressure")]
        for fouling, (weight, more) in _FOULING.items():
            if names := [*own, *more]:
                shapes.append((kind, names))
                title, share = _KINDS[kind]
                priors = [_PRIORS[name] for name in names]
                candidates.append(
                    Candidate(
                        f"{title}, {fouling}", share * weight, priors, partial(curve, kind, names)
                    )
                )
    logs = np.log(np.concatenate([run.points.flux_lmh for run in runs]))
    drawn = posterior(candidates, logs, _covariances(runs), seed)
    # The draws are in the order of their candidates.
    parts = [
        model_of(*shape, drawn.coordinates[drawn.chosen == n]) for n, shape in enumerate(shapes)
    ]
    model = BatchModel(
        *(np.vstack([getattr(part, f.name) for part in parts]) for f in fields(BatchModel))
    )
    errors = np.random.default_rng(seed).normal(0, _MODEL_ERROR, (len(drawn.level) // 2, 1))
    limit = highest * (model.limit / highest) ** (1 + np.hstack([errors, -errors]).reshape(-1, 1))
    return BatchFit(
        replace(model, limit=limit, level_lmh=np.exp(drawn.level)[:, None]), drawn, varied
    )


def _nodes_l_m2(points: FluxPoints) -> Floats:
    return points.permeate_l_m2 + (points.nodes_min - points.time_min) * points.flux_lmh / 60


def _covariances(runs: Sequence[ConcentrationRun]) -> Floats:
    """Each run may also lie a little higher or lower as a whole, as another piece of membrane does."""
    own = [run.points.covariances() for run in runs]
    if len(runs) == 1:
        return own[0]
    # Every third kind of noise has no drift, and the next but one the most.
    kinds = [kind for kind in range(min(map(len, own))) if kind % 3 == 0 or kind == 2]
    return np.array(
        [
            block_diag(*(run[kind] + offset for run in own))
            for kind in kinds
            for offset in (3, 300)  # in variances of one point
        ]
    )
