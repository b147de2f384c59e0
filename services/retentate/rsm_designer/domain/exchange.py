"""The exchange of runs for better ones, from a random start (Cook and Nachtsheim, 1980)."""

from collections.abc import Callable

import numpy as np

from retentate.core.arrays import Floats, Integers

Aim = tuple[float, Floats | float, Floats | None]
_RIDGE = 1e-7  # lets a start that cannot estimate the model be inverted


def information_of(rows: Floats, plots: Integers, variance: float) -> Floats:
    """Runs in one plot share an error, of this `variance` relative to their own."""
    if not variance:
        return rows.T @ rows
    member = plots == np.unique(plots)[:, None]
    totals = member @ rows
    return np.asarray(
        rows.T @ rows - totals.T * (variance / (1 + variance * member.sum(axis=1))) @ totals
    )


def exchange(
    rows: list[Floats],
    plots: Integers,
    aim: Aim,
    rng: np.random.Generator,
    heartbeat: Callable[[], None],
    *,
    most_passes: int = 12,
) -> tuple[float, Integers]:
    """Replaces each run in turn by the best of its candidate `rows`, until none changes.

    `aim` has the plots' variance, the information of earlier runs, and for I-optimality the region's
    moments. Returns the cost and the choices.

    Args:
        most_passes: Over all runs, after which an exchange has nearly always settled.
    """
    variance, known, moments = aim
    chosen = rng.integers([len(own) for own in rows])
    current = np.array([own[index] for own, index in zip(rows, chosen, strict=True)])
    known = known + _RIDGE * np.eye(current.shape[1])
    for _ in range(most_passes):
        before = chosen.copy()
        for position, own in enumerate(rows):
            heartbeat()
            others = np.arange(len(rows)) != position
            mates = others & (plots == plots[position])
            fresh = (
                own - variance / (1 + variance * mates.sum()) * current[mates].sum(axis=0)
                if variance
                else own
            )
            reach = fresh @ np.linalg.inv(
                information_of(current[others], plots[others], variance) + known
            )
            gains = (reach * fresh).sum(axis=1)
            if moments is not None:
                gains = ((reach @ moments) * reach).sum(axis=1) / (
                    1 + variance / (1 + variance * mates.sum()) + gains
                )
            if gains.max() > gains[chosen[position]] * (1 + 1e-12):
                chosen[position] = gains.argmax()
                current[position] = own[chosen[position]]
        if np.array_equal(before, chosen):
            break
    information = information_of(current, plots, variance) + known
    if moments is None:
        return -float(np.linalg.slogdet(information)[1]), chosen
    return float(np.trace(np.linalg.solve(information, moments))), chosen


def exchange_independent(
    rows: Floats,
    count: int,
    moments: Floats | None,
    rng: np.random.Generator,
    heartbeat: Callable[[], None],
    *,
    most_passes: int = 12,
    least_gain: float = 1e-3,
) -> tuple[float, Integers]:
    """The same for `count` independent runs, whose candidates' variances need only be updated.

    Args:
        rows: The candidates' rows (candidates, coefficients) of the model.
        count: The runs to choose.
        moments: Those of the region for I-optimality, or None for D-optimality.
        rng: Draws the start.
        heartbeat: Is called for each run.
        most_passes: Over all runs.
        least_gain: It stops when a pass raises the efficiency by less than this share.
    """
    chosen = rng.integers(len(rows), size=count)
    design = _Design(rows, chosen, moments)
    for _ in range(most_passes):
        before = design.cost
        for position in range(count):
            heartbeat()
            design.improve(position)
        design.refresh()
        if before - design.cost < least_gain:
            break
    return design.cost, chosen


class _Design:
    """Changes `chosen` in place. `cost` is the logarithm of the criterion, as of the last `refresh`."""

    def __init__(self, rows: Floats, chosen: Integers, moments: Floats | None) -> None:
        self._rows, self._chosen, self._moments = rows, chosen, moments
        self.refresh()

    def refresh(self) -> None:
        """Computes afresh what the updates keep, which clears their rounding errors."""
        current, width = self._rows[self._chosen], self._rows.shape[1]
        self._inverse = np.linalg.inv(current.T @ current + _RIDGE * np.eye(width))
        reach = self._rows @ self._inverse
        self._variances = np.einsum("cp,cp->c", reach, self._rows)
        if self._moments is None:
            self.cost = float(np.linalg.slogdet(self._inverse)[1] / width)
        else:
            self._benefits = np.einsum("cp,cp->c", reach @ self._moments, reach)
            self.cost = float(np.log((self._inverse * self._moments).sum()))

    def improve(self, position: int) -> None:
        old = self._chosen[position]
        along = self._inverse @ self._rows[old]
        shared, spare = self._rows @ along, 1 - self._variances[old]
        # Fedorov's ratio of the determinants, if each candidate took this run's place.
        gains = ratios = (1 + self._variances) * spare + shared**2
        if self._moments is not None:
            crossed = self._rows @ (self._inverse @ (self._moments @ along))
            gains = spare * self._benefits + 2 * shared * crossed
            gains -= (1 + self._variances) * self._benefits[old]
            gains = np.where(ratios > 1e-6, gains / np.maximum(ratios, 1e-6), -np.inf)
        if gains[new := int(gains.argmax())] <= gains[old] + 1e-9:
            return
        self._chosen[position] = new
        if ratios[new] > 1e4:  # the design was nearly singular, and an update would lose its digits
            self.refresh()
            return
        added = self._inverse @ self._rows[new]
        with_added, weight = self._rows @ added, 1 / (1 + self._variances[new])
        self._update(added, with_added, weight)
        part = weight * shared[new]
        self._update(
            along - part * added, shared - part * with_added, -1 / (1 - self._variances[old])
        )

    def _update(self, vector: Floats, products: Floats, weight: float) -> None:
        """Sherman and Morrison's update. `products` are those of the candidates with `vector`."""
        if self._moments is not None:
            weighted = self._moments @ vector
            crossed = self._rows @ (self._inverse @ weighted)
            self._benefits += (
                weight * products * (weight * products * (vector @ weighted) - 2 * crossed)
            )
        self._variances -= weight * products**2
        self._inverse -= np.outer(weight * vector, vector)
