"""Trains a network: scaling, early stopping and restarts."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.parallel import in_parallel
from retentate.core.progress import Progress, ignore_progress
from retentate.nn.activations import Reals
from retentate.nn.layers import Layers
from retentate.nn.network import MinMax, Network
from retentate.nn.objective import Objective
from retentate.nn.trainers import Epochs, levenberg_marquardt, momentum_descent

MAX_UNITS = 64  # in a layer, twice the papers' largest
MAX_WEIGHTS = 5000  # the work of a step grows with their cube
# Below this many Jacobian values, single precision saves no time and costs accuracy.
_SINGLE_PRECISION_FROM = 20_000
# To broadcast along rows that are shorter than its buffer, NumPy copies them, at twice the time.
_BUFFER_VALUES = 512


@dataclass(frozen=True)
class Recipe:
    """How to build and train a network.

    Attributes:
        trainer: `lm` (Levenberg-Marquardt), `gdm` (descent with momentum) or `br` (Bayesian).
        patience: Stop after this many epochs with no new best on the validation rows.
        learning_rate, momentum: Used by `gdm` alone.
    """

    hidden: tuple[int, ...] = (10,)
    activation: str = "tansig"
    trainer: str = "lm"
    epochs: int = 1000
    patience: int = 6
    learning_rate: float = 0.1
    momentum: float = 0.9
    restarts: int = 1

    def __post_init__(self) -> None:
        if len(self.hidden) not in (1, 2) or not all(
            1 <= units <= MAX_UNITS for units in self.hidden
        ):
            raise InputError(
                f"{option('hidden')} takes one or two layers of 1 to {MAX_UNITS} units."
            )


@dataclass(frozen=True)
class Trained:
    """The histories hold each epoch's mean squared error on outputs scaled to -1..1."""

    network: Network
    best_epoch: int
    training_history: Floats
    validation_history: Floats

    @property
    def score(self) -> float:
        monitored = (
            self.validation_history if len(self.validation_history) else self.training_history
        )
        return float(monitored[self.best_epoch])


def train(
    x: Floats,
    y: Floats,
    recipe: Recipe,
    seed: int = 0,
    validation: tuple[Floats, Floats] | None = None,
    progress: Progress = ignore_progress,
) -> Trained:
    """Returns the best restart at its best epoch, judged on `validation` if that is given.

    Args:
        x, y: (rows, inputs) and (rows, outputs), in their own units.
        recipe: The network and its trainer.
        seed: The same seed gives the same network, on any number of cores.
        validation: Rows for early stopping, which take no part in scaling or fitting.
        progress: Called every epoch. It may raise to cancel.
    """
    layers = Layers((x.shape[1], *recipe.hidden, y.shape[1]), recipe.activation)
    if layers.weight_count > MAX_WEIGHTS:
        raise InputError(f"This network has over {MAX_WEIGHTS:,} weights. Use fewer units.")
    x, y = np.asfortranarray(x), np.asfortranarray(y)  # NumPy is slow along short rows
    x_scale, y_scale = MinMax.of(x), MinMax.of(y)
    dtype = np.float32 if y.size * layers.weight_count >= _SINGLE_PRECISION_FROM else np.float64

    def scaled(inputs: Floats, outputs: Floats) -> tuple[Reals, Reals]:
        return (
            np.ascontiguousarray(x_scale.apply(inputs).T, dtype),
            np.ascontiguousarray(y_scale.apply(outputs).T, dtype),
        )

    fitted_rows, monitored_rows = scaled(x, y), scaled(*validation) if validation else None

    def restart(number: int, report: Progress) -> Trained:
        start = layers.initial_weights(np.random.default_rng([seed, number]))
        fitted = Objective(layers, *fitted_rows)
        monitored = Objective(layers, *monitored_rows) if monitored_rows else None
        epochs = _epochs(recipe, fitted, start)
        best, best_epoch = start, 0
        training = [fitted.error(start) / y.size]
        scores = [monitored.error(start) / monitored.size] if monitored else training
        for epoch, (weights, error) in enumerate(islice(epochs, recipe.epochs), 1):
            report(epoch / recipe.epochs, "Training")
            training.append(error / y.size)
            if monitored:
                scores.append(monitored.error(weights) / monitored.size)
            # Regularisation gives up training error on purpose, so there the latest is best.
            if scores[-1] <= scores[best_epoch] or (recipe.trainer == "br" and not monitored):
                best, best_epoch = weights, epoch
            elif monitored and epoch - best_epoch >= recipe.patience:
                break
        network = Network(layers, best, x_scale, y_scale)
        return Trained(
            network, best_epoch, np.array(training), np.array(scores if monitored else [])
        )

    def buffered(number: int, report: Progress) -> Trained:
        with np.errstate():  # which restores the buffer's size
            np.setbufsize(_BUFFER_VALUES)
            return restart(number, report)

    return min(in_parallel(buffered, range(recipe.restarts), progress), key=lambda run: run.score)


def _epochs(recipe: Recipe, objective: Objective, weights: Floats) -> Epochs:
    if recipe.trainer == "gdm":
        return momentum_descent(objective, weights, recipe.learning_rate, recipe.momentum)
    return levenberg_marquardt(objective, weights, bayesian=recipe.trainer == "br")
