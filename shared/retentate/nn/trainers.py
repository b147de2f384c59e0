"""The training algorithms. Each yields the weights and squared error after every epoch."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dposv, dtrtri

from retentate.core.arrays import Floats
from retentate.nn.objective import Objective

Epochs = Iterator[tuple[Floats, float]]
# At random weights the data looks like noise, so a penalty estimated then would be far too large.
_WARM_UP_EPOCHS = 8


def levenberg_marquardt(
    objective: Objective,
    weights: Floats,
    *,
    bayesian: bool = False,
    most_damping: float = 1e10,
    least_gain: float = 1e-9,
) -> Epochs:
    """Levenberg-Marquardt, damped by the gain ratio (Nielsen, 1999). Ends when no step helps.

    With `bayesian`, a weight penalty is re-estimated each epoch from the effective number of
    parameters (MacKay, 1992; Foresee and Hagan, 1997).

    Args:
        most_damping: MATLAB's default for trainlm.
        least_gain: A smaller share of the cost is only rounding.
    """
    error = objective.error(weights)
    damping, decay = 1e-3 * objective.size, 1e-3 if bayesian else 0.0
    damped = np.empty((len(weights), len(weights)))
    diagonal = damped.ravel()[:: len(weights) + 1]
    for epoch in itertools.count():
        hessian, negative_gradient = objective.normal_equations(weights)
        cost, growth = error, 2.0
        if decay:
            negative_gradient -= decay * weights
            cost += decay * float(weights @ weights)
        while True:
            damped[:] = hessian
            diagonal += damping + decay
            # It is symmetric, and its transpose is in the order that LAPACK takes without a copy.
            factor, step, failed = dposv(damped.T, negative_gradient, lower=1, overwrite_a=1)
            if not failed:
                trial = weights + step
                trial_error = objective.error(trial)
                gain = cost - trial_error - decay * float(trial @ trial)
                if gain > 0:
                    break
            damping, growth = damping * growth, growth * 2
            if damping > most_damping:
                return
        if bayesian and epoch >= _WARM_UP_EPOCHS:
            inverse_factor = dtrtri(np.tril(factor), lower=1)[0]
            effective = len(weights) - (damping + decay) * float((inverse_factor**2).sum())
            noise = trial_error / max(objective.size - effective, 1.0)
            decay = max(effective, 1e-3) * noise / (float(trial @ trial) + 1e-12)
        expected = float(step @ (negative_gradient + damping * step))
        damping = max(damping * max(0.2, 1 - (2 * min(gain / expected, 1) - 1) ** 3), 1e-12)
        weights, error = trial, trial_error
        yield weights, error
        if gain < least_gain * cost and (not bayesian or epoch > _WARM_UP_EPOCHS):
            return


def momentum_descent(
    objective: Objective, weights: Floats, learning_rate: float, momentum: float
) -> Epochs:
    """Full-batch gradient descent with momentum, on the mean squared error. Ends if it diverges.

    As in MATLAB's traingdm, the gradient is weighted by 1 - momentum.
    """
    velocity, rate = np.zeros_like(weights), learning_rate * (1 - momentum) * 2 / objective.size
    while True:
        with np.errstate(over="ignore", invalid="ignore"):
            descent, error = objective.descent(weights)
        if not error < 1e6 * objective.size:
            return
        yield weights, error
        velocity = momentum * velocity + rate * descent
        weights = weights + velocity
