"""Single networks, trained and scored by the protocols of the whey and bioreactor papers.

Both papers score on randomly chosen rows. Those figures are reported beside the validated ones.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.parallel import in_parallel
from retentate.core.progress import Progress, stage
from retentate.declared.results import Phase, SearchedNetwork
from retentate.nn.training import Recipe, Trained, train

SEARCHED_UNITS = range(6, 11)  # from the whey paper


def phase_of(name: str, measured: Floats, predicted: Floats, scale: float = 1.0) -> Phase:
    """Scores predictions (n,). `r` is √(1 - SSE/SST), the whey paper's equation 6."""
    mse = float(np.mean((measured - predicted) ** 2))
    explained = 1 - mse / (float(measured.var()) or np.nan)
    return Phase(name, len(measured), mse / scale**2, float(np.sqrt(np.maximum(explained, 0))))


@dataclass(frozen=True)
class Study:
    """`search` has a row for each architecture that was tried."""

    trained: Trained
    recipe: Recipe
    phases: list[Phase]
    search: list[SearchedNetwork] = field(default_factory=list)


def default_recipe(method: str, input_count: int) -> Recipe:
    """Returns the network that the method's paper reports."""
    if method == "whey":
        return Recipe(hidden=(8, 8) if input_count <= 3 else (9, 9), restarts=3)
    if method == "bioreactor":  # the centre of its design, which is the optimum that it reports
        return Recipe(hidden=(16,), epochs=850, learning_rate=0.16, momentum=0.75)
    return Recipe(restarts=3)


def _shuffled(count: int, shares: list[float], seed: int) -> list[Integers]:
    cuts = np.clip(np.round(count * np.array(shares)), 1, count - np.arange(len(shares), 0, -1))
    return np.split(np.random.default_rng(seed).permutation(count), cuts.astype(int))


def three_way(x: Floats, y: Floats, recipe: Recipe, seed: int, progress: Progress) -> Study:
    """Trains on x (rows, inputs) and y (rows,) with the whey paper's 70/15/15 split."""
    parts = _shuffled(len(y), [0.7, 0.85], seed)
    fitted, monitored, _ = parts
    stopping = None if recipe.trainer == "br" else (x[monitored], y[monitored, None])
    patience = 50 if recipe.trainer == "gdm" else recipe.patience  # momentum overshoots for a while
    trained = train(
        x[fitted], y[fitted, None], replace(recipe, patience=patience), seed, stopping, progress
    )
    predicted = trained.network.predict(x)[:, 0]
    names = ("training", "validation", "test")
    phases = [phase_of(n, y[rows], predicted[rows]) for n, rows in zip(names, parts, strict=True)]
    return Study(trained, recipe, [*phases, phase_of("all", y, predicted)])


def stepwise_search(x: Floats, y: Floats, recipe: Recipe, seed: int, progress: Progress) -> Study:
    """Tries one layer, then adds a second to the best and tries equal pairs, by validation error."""

    def tried(shapes: list[tuple[int, ...]], report: Progress) -> list[Study]:
        return in_parallel(
            lambda hidden, inner: three_way(x, y, replace(recipe, hidden=hidden), seed, inner),
            shapes,
            report,
        )

    def validation_mse(study: Study) -> float:
        return study.phases[1].mse

    studies = tried([(units,) for units in SEARCHED_UNITS], stage(progress, 0, 0.2, "Searching"))
    first = min(studies, key=validation_mse).recipe.hidden[0]
    pairs = sorted({(a, units) for units in SEARCHED_UNITS for a in (first, units)})
    studies += tried(list(pairs), stage(progress, 0.2, 1, "Searching"))
    rows = [
        SearchedNetwork(
            "-".join(map(str, study.recipe.hidden)),
            r=study.phases[-1].r,
            **{f"{phase.name}_mse": phase.mse for phase in study.phases},
        )
        for study in studies
    ]
    return replace(min(studies, key=validation_mse), search=rows)


def holdout_rows(count: int, seed: int) -> tuple[Integers, Integers]:
    """The bioreactor paper's random 60% for training and 40% for testing."""
    training, test = _shuffled(count, [0.6], seed)
    return training, test


def three_fold_mse(
    x: Floats, y: Floats, folds: list[Integers], recipe: Recipe, seed: int, progress: Progress
) -> float:
    """The bioreactor paper's cross-validated error (MSECV), with y scaled to 0..1 over the folds."""
    scale = float(np.ptp(y[np.concatenate(folds)])) or 1.0

    def fold_mse(index: int, report: Progress) -> float:
        held, rest = folds[index], np.concatenate(folds[:index] + folds[index + 1 :])
        network = train(x[rest], y[rest, None], recipe, seed, progress=report).network
        return phase_of("fold", y[held], network.predict(x[held])[:, 0], scale).mse

    return float(np.mean(in_parallel(fold_mse, range(len(folds)), progress)))


def holdout(
    x: Floats, y: Floats, recipe: Recipe, seed: int, progress: Progress, *, cross_validate: bool
) -> Study:
    """The bioreactor paper's protocol. Its errors are on y scaled to 0..1."""
    fitted, test = holdout_rows(len(y), seed)
    phases = []
    if cross_validate:
        folds = np.array_split(fitted, 3)
        mse = three_fold_mse(x, y, folds, recipe, seed, stage(progress, 0, 0.7, "Folds"))
        phases.append(Phase("three-fold", len(fitted), mse, np.nan))
    report = stage(progress, 0.7, 1, "Training")
    trained = train(x[fitted], y[fitted, None], recipe, seed, None, report)
    predicted, scale = trained.network.predict(x)[:, 0], float(np.ptp(y[fitted])) or 1.0
    for name, rows in (("training", fitted), ("test", test)):
        phases.append(phase_of(name, y[rows], predicted[rows], scale))
    return Study(trained, recipe, phases)
