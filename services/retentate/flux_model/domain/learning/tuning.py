"""What a tuning study varies, and how it splits the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Integers
from retentate.core.errors import InputError
from retentate.flux_model.domain.learning import papers
from retentate.flux_model.domain.learning.problem import Problem
from retentate.flux_model.domain.learning.splits import Plan, find_copies
from retentate.nn.training import Recipe

METHODS = ("rsm", "paper", "ovat")
MIN_ROWS = 20
CONFIRMATIONS = 3
# The default's final model averages this many networks, which removes the luck of one start.
ENSEMBLE = 5


@dataclass(frozen=True)
class Knob:
    """A factor of a study: a range, or levels."""

    name: str
    low: float = 0.0
    high: float = 0.0
    integer: bool = False
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Survey:
    """One designed set of trials. `base` holds the settings that it does not vary."""

    label: str
    knobs: tuple[Knob, ...]
    design: str
    centre_points: int
    base: Recipe


_NEURONS = Knob("neurons", 1, 31, integer=True)
_RATE, _MOMENTUM = Knob("learning_rate", 0.01, 0.31), Knob("momentum", 0.6, 0.9)
SURVEYS = {
    # Table 2 of the paper, with both trainers on one surface.
    "paper": [
        Survey(
            "pooled",
            (
                _NEURONS,
                _RATE,
                _MOMENTUM,
                Knob("epochs", 700, 1000, integer=True),
                Knob("trainer", levels=("lm", "gdm")),
            ),
            "ccd",
            6,
            Recipe(),
        )
    ],
    # A surface for each trainer, with only the settings that mean something to it.
    "rsm": [
        Survey(
            "lm",
            (replace(_NEURONS, low=3), Knob("epochs", 10, 150, integer=True)),
            "ccd",
            3,
            Recipe(),
        ),
        Survey(
            "gdm",
            (replace(_NEURONS, low=3), _RATE, _MOMENTUM),
            "box-behnken",
            3,
            Recipe(trainer="gdm"),
        ),
    ],
}
_SWEEPS: dict[str, Sequence[float]] = {
    "neurons": range(1, 31),
    "learning_rate": [step / 10 for step in range(1, 11)],
    "momentum": [step / 10 for step in range(1, 11)],
    "epochs": range(100, 1001, 100),
}


def adjusted(base: Recipe, settings: dict[str, float | str]) -> Recipe:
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
        recipes = [adjusted(best, {name: value}) for _, best in bests for value in values]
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
        raise InputError(f"Tuning needs {MIN_ROWS} rows, and there are {count}.")
    if random or plan.scheme == "random":
        training, test = papers.holdout_rows(count, seed)
        return Split(np.array_split(training, 3), test, "random")
    if plan.scheme != "runs" or problem.runs is None:
        training, test = np.split(np.arange(count), [round(0.6 * count)])
        return Split(np.array_split(training, 3), test, plan.scheme)
    families = find_copies(problem).family[problem.runs]
    shuffled = np.random.default_rng(seed).permutation(np.unique(families))
    if len(shuffled) < 4:
        raise InputError("Tuning by run needs four distinct runs. With fewer, use flux train.")
    known, unseen = np.split(shuffled, [max(round(0.6 * len(shuffled)), 3)])
    folds = [np.flatnonzero(np.isin(families, part)) for part in np.array_split(known, 3)]
    return Split(folds, np.flatnonzero(np.isin(families, unseen)), "runs")
