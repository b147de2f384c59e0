"""What a tuning study varies, and how it splits the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Integers
from retentate.core.errors import InputError
from retentate.flux_model.domain.learning import protocols
from retentate.flux_model.domain.learning.problem import Problem
from retentate.flux_model.domain.learning.splits import Plan, find_copies
from retentate.nn.training import Recipe

MIN_ROWS = 20  # fewer do not fill three folds and a test


@dataclass(frozen=True)
class Hyperparameter:
    """A factor of a study: a range, or levels."""

    name: str
    low: float = 0.0
    high: float = 0.0
    integer: bool = False
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Experiment:
    """One designed set of trials. `base` holds the settings that it does not vary."""

    label: str
    hyperparameters: tuple[Hyperparameter, ...]
    design: str
    centre_points: int
    base: Recipe


_NEURONS = Hyperparameter("neurons", 1, 31, integer=True)
_RATE, _MOMENTUM = Hyperparameter("learning_rate", 0.01, 0.31), Hyperparameter("momentum", 0.6, 0.9)
_TRAINER = Hyperparameter("trainer", levels=("lm", "gdm"))
_EPOCHS = Hyperparameter("epochs", 700, 1000, integer=True)
_RSM_NEURONS, _LM_EPOCHS = replace(_NEURONS, low=3), replace(_EPOCHS, low=10, high=150)
EXPERIMENTS = {
    # This is Table 2 of the bioreactor paper, with both trainers on one surface.
    "paper": [
        Experiment("pooled", (_NEURONS, _RATE, _MOMENTUM, _EPOCHS, _TRAINER), "ccd", 6, Recipe())
    ],
    # Each trainer has its own surface, with only the settings that it uses.
    "rsm": [
        Experiment("lm", (_RSM_NEURONS, _LM_EPOCHS), "ccd", 3, Recipe()),
        Experiment(
            "gdm", (_RSM_NEURONS, _RATE, _MOMENTUM), "box-behnken", 3, Recipe(trainer="gdm")
        ),
    ],
}
_SWEEPS: dict[str, Sequence[float]] = {
    "neurons": range(1, 31),
    "learning_rate": [step / 10 for step in range(1, 11)],
    "momentum": [step / 10 for step in range(1, 11)],
    "epochs": range(100, 1001, 100),
}


def with_settings(base: Recipe, settings: dict[str, float | str]) -> Recipe:
    recipe = base
    for name, value in settings.items():
        if name == "neurons":
            recipe = replace(recipe, hidden=(int(value),))
        elif name == "epochs":
            recipe = replace(recipe, epochs=int(value))
        else:
            recipe = replace(recipe, **{name: value})  # type: ignore[arg-type]
    return recipe


def one_at_a_time(run: Callable[[str, list[Recipe]], list[float]]) -> Recipe:
    """The paper's baseline: 60 trials a trainer, fixing each setting at its best before the next."""
    bests = [(np.inf, Recipe(trainer=trainer, momentum=0.5)) for trainer in ("lm", "gdm")]
    for name, values in _SWEEPS.items():
        recipes = [with_settings(best, {name: value}) for _, best in bests for value in values]
        errors = np.array(run(f"sweep {name}", recipes)).reshape(2, -1)
        bests = [
            (row.min(), recipes[n * len(values) + row.argmin()]) for n, row in enumerate(errors)
        ]
    return min(bests, key=lambda best: best[0])[1]


@dataclass(frozen=True)
class Split:
    """About 60% of the rows in three folds, and the rest for the test. `how` is a Plan's scheme."""

    folds: list[Integers]
    test: Integers
    how: str

    @property
    def training(self) -> Integers:
        return np.concatenate(self.folds)


def split_for_tuning(problem: Problem, plan: Plan, seed: int, *, random: bool) -> Split:
    """Keeps runs whole and time in order, unless the rows are independent or `random` is set."""
    count = len(problem.y)
    if count < MIN_ROWS:
        raise InputError(
            f"Tuning needs at least {MIN_ROWS} rows, but there are {count}. With so few, use `flux "
            "train`."
        )
    if random or plan.scheme in ("random", "design"):
        training, test = protocols.holdout_rows(count, seed)
        return Split(np.array_split(training, 3), test, "random")
    if plan.scheme != "runs" or problem.runs is None:
        training, test = np.split(np.arange(count), [round(0.6 * count)])
        return Split(np.array_split(training, 3), test, plan.scheme)
    families = find_copies(problem).family[problem.runs]
    shuffled = np.random.default_rng(seed).permutation(np.unique(families))
    if len(shuffled) < 4:
        raise InputError("Tuning by run needs four distinct runs. With fewer, use `flux train`.")
    known, unseen = np.split(shuffled, [max(round(0.6 * len(shuffled)), 3)])
    folds = [np.flatnonzero(np.isin(families, part)) for part in np.array_split(known, 3)]
    return Split(folds, np.flatnonzero(np.isin(families, unseen)), "runs")
