"""Histogram-based gradient boosting on squared error (Friedman, 2001).

It grows the trees of scikit-learn's HistGradientBoostingRegressor, which has no export but pickle.
Nodes are numbered as in a heap: the root is 1, and the children of k are 2k and 2k + 1.
"""

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.flux_model.domain.learning.terms import Term

BINS = 255  # of each input, as in scikit-learn


def boosted_trees(
    x: Floats, z: Floats, min_leaf_rows: int, trees: int = 80, depth: int = 5, most_leaves: int = 16
) -> Term:
    """Fits x (rows, features) to z (rows,), splitting the leaf with the greatest gain first."""
    edges = np.array([_bin_edges(column) for column in x.T])
    bins = np.array([np.searchsorted(*pair) for pair in zip(edges, x.T, strict=True)])
    width = int(bins.max()) + 1
    number = np.arange(trees * (2 << depth)).reshape(trees, -1)
    # These are by tree and node. A leaf is its own left child.
    feature, cut, value = np.zeros_like(number), np.zeros_like(number), np.zeros(number.shape)
    left, predicted, rows = number.copy(), np.full(len(z), z.mean()), np.arange(len(z))
    for t in range(trees):
        residuals = (z - predicted).astype(np.float32).astype(float)  # as scikit-learn rounds
        node, gain = np.ones(len(z), int), np.zeros(2 << depth)
        for first in 1 << np.arange(depth):
            gains = _gains((node - first) * width + bins, first, width, residuals, min_leaf_rows)
            level = slice(first, 2 * first)
            gain[level] = gains.max(axis=1)
            feature[t, level], cut[t, level] = np.divmod(gains.argmax(axis=1), width)
            node = 2 * node + (bins.take((feature[t] * len(z))[node] + rows) > cut[t][node])
        leaves = [1]  # the full tree above is pruned to the splits that best-first growth makes
        while len(leaves) < most_leaves and gain[best := max(leaves, key=gain.item)] > 0:
            leaves = [k for k in leaves if k != best] + [2 * best, 2 * best + 1]
            left[t, best] += best
        leaf_of = np.arange(2 << depth)
        for k in range(2, 2 << depth):  # below a leaf, every node belongs to that leaf
            leaf_of[k] = k if left[t, k // 2] != number[t, k // 2] else leaf_of[k // 2]
        sums, counts = (np.bincount(leaf_of[node], w, 2 << depth) for w in (residuals, None))
        value[t] = 0.1 * (sums / (counts + 1e-15))
        predicted += value[t, leaf_of][node]
    nodes = {"feature": feature, "threshold": edges[feature, cut], "value": value}
    nodes |= {"left": left, "right": left + (left != number)}
    whole = {"level": np.array([z.mean()]), "roots": number[:, 1], "depth": np.array([depth])}
    return Term("trees", whole | {name: array.ravel() for name, array in nodes.items()})


def _bin_edges(values: Floats) -> Floats:
    distinct = np.unique(values)
    edges = (distinct[1:] + distinct[:-1]) / 2
    if len(distinct) > BINS:
        percents = np.linspace(0, 100, BINS + 1)[1:-1]
        edges = np.unique(np.percentile(values, percents, method="averaged_inverted_cdf"))
    return np.pad(edges, (0, BINS - len(edges)), constant_values=np.inf)


def _gains(cells: Integers, count: int, width: int, residuals: Floats, least: int) -> Floats:
    """Returns the fall in squared error (count, features × width) from each split of each node.

    `cells` (features, rows) has each row's node and bin.
    """
    sums, rows = (
        np.stack([np.bincount(c, w, count * width).reshape(count, -1) for c in cells], 1).cumsum(2)
        for w in (residuals, None)
    )
    whole, rest = (sums[..., -1:], rows[..., -1:]), (sums[..., -1:] - sums, rows[..., -1:] - rows)
    # As in scikit-learn, the 1e-15 guards against empty sides, and it also settles ties alike.
    low, high, both = (s * (s / (n + 1e-15)) for s, n in ((sums, rows), rest, whole))
    return np.where(np.minimum(rows, rest[1]) >= least, low - both + high, 0).reshape(count, -1)
