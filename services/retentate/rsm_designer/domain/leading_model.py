"""Which of the models that fit a screening experiment is the one to report."""

import numpy as np
from scipy.special import fdtrc

from retentate.core.arrays import Floats
from retentate.rsm_designer.domain.terms import Term

AS_LIKELY = 3  # odds below which two models, or two aliases, count as equally likely


def leading_model(chances: dict[tuple[int, ...], float], *, sure: float = 2 / 3) -> tuple[int, ...]:
    """Of the models that the runs can hardly tell apart, returns the simplest.

    Args:
        chances: Each model's probability, the likeliest first.
        sure: Once any term is active, one with a higher probability than this is kept.
    """

    def simplest(models: list[tuple[int, ...]]) -> tuple[int, ...]:
        return min((m for m in models if AS_LIKELY * chances[m] >= chances[models[0]]), key=len)

    if not simplest([*chances]):
        return ()
    active = [model for model in chances if model]
    total = sum(chances[model] for model in active)
    kept = {i for i in active[0] if sum(chances[m] for m in active if i in m) > sure * total}
    return simplest([model for model in active if kept <= {*model}])


def has_curvature(table: Floats, terms: list[Term], freedom: int, *, level: float = 0.02) -> bool:
    """Tests each square beside all the slopes, since weak slopes hide a peak from the search.

    Args:
        table: The terms' columns and then the response, less what every model explains.
        level: The chance that any square passes in pure noise, by Bonferroni's bound.
    """
    slopes = table[:, [i for i, term in enumerate(terms) if sum(term) == 1]]
    squares = [i for i, term in enumerate(terms) if sum(term) == max(term) == 2]
    if not squares:
        return False
    own = table[:, [*squares, -1]]
    coefficients, _, rank, _ = np.linalg.lstsq(slopes, own)
    own, left = own - slopes @ coefficients, freedom - rank - 1
    sizes = np.linalg.norm(own, axis=0)
    if left < 1 or sizes.min() < 1e-9 * np.abs(table).max():
        return False
    share = float(np.max((own[:, -1] @ own[:, :-1] / sizes[:-1] / sizes[-1]) ** 2))
    return bool(len(squares) * fdtrc(1, left, left * share / max(1 - share, 1e-12)) < level)
