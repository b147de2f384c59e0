"""Around the best settings: how far they can move, and which runs would teach the most."""

import numpy as np

from retentate.core.arrays import Floats
from retentate.optimizer.domain.search import Landscape

# The operating window keeps this share of the best desirability.
WINDOW_SHARE = 0.9
_STEPS = 200


def operating_window(landscape: Landscape, best: Floats, seed: int) -> tuple[Floats, Floats]:
    """Returns two boxes, each (low and high, inputs) in the inputs' own units.

    In the first, an input may move while the others stay. In the second, all may move together.
    """
    space = landscape.space
    needed = WINDOW_SHARE * min(landscape.score(best[None])[0], 1.0)
    alone = np.array([best, best])
    for index, setting in enumerate(space.settings):
        for side in (0, 1) if not setting.levels else ():
            line = np.tile(best, (_STEPS + 1, 1))
            line[:, index] = np.linspace(best[index], side, _STEPS + 1)
            holds = np.r_[landscape.score(line) >= needed, False]
            alone[side, index] = line[max(holds.argmin() - 1, 0), index]

    # Corners, where a box usually fails first, and points within.
    rng = np.random.default_rng(seed)
    shares = np.vstack([rng.integers(2, size=(256, len(best))), rng.random((256, len(best)))])
    together = np.array([best, best])
    for size in np.linspace(1, 0.025, 40):
        box = best + size * (alone - best)
        if (landscape.score(box[0] + shares * (box[1] - box[0])) >= needed).all():
            together = box
            break
    return space.decode(alone), space.decode(together)


def next_runs(landscape: Landscape, best: Floats, count: int, seed: int) -> Floats:
    """Returns the best point, to confirm it, and then varied points whose intervals promise most."""
    points = landscape.sample(seed)
    columns, wishes = landscape.columns(points), landscape.wishes
    hoped = {**columns, **{goal.name: goal.hopeful(columns) for goal in wishes.goals}}
    promise = np.where(wishes.violation(columns) > 0, -np.inf, wishes.score(hoped))
    order = np.argsort(-promise, kind="stable")
    ranked = np.vstack([best, points[order[np.isfinite(promise[order])]]])
    apart = min(0.2, 1 / count ** (1 / len(best)) / 2)
    return ranked[landscape.space.distinct(ranked, count, apart)]
