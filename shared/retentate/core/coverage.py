"""How far a point is from the runs that a model learnt from."""

from itertools import combinations

import numpy as np

from retentate.core.arrays import Flags, Floats, clipped

MAX_KEPT_RUNS = 500  # stored with a model, enough to show where it has data
# The one reason for an unknown effect that another response can outweigh.
ONLY_NOISE = "the runs do not tell it from their noise"
_MOST_FOR_TRIPLES = 6  # inputs; more have too many sets of three
_PRODUCTS_AT_ONCE = 1 << 20  # which bounds the memory
_MOST_LANDMARKS = 100  # runs that are spread over the region; more take longer than they save


def kept_runs(settings: Floats) -> Floats:
    """Returns the distinct settings (runs, inputs) or, of very many, a spread with the extremes."""
    chosen = np.linspace(0, len(settings) - 1, min(len(settings), MAX_KEPT_RUNS)).astype(int)
    return np.unique(
        settings[np.r_[chosen, settings.argmin(axis=0), settings.argmax(axis=0)]], axis=0
    )


class Coverage:
    """The region that runs cover. Distances are in half ranges: each input's range is 2 wide.

    A point is covered if it is in the runs' convex hull for each two or three numeric inputs, within
    the ranges that were run at its levels, and not much further from a run than runs are from each other.
    The hull of all inputs at once is not used, since a sound fraction of a factorial fills little of it.

    Args:
        runs: The distinct settings (runs, inputs).
        is_category: Marks (inputs,) those whose values number their levels.
        margin: A point this near to the region counts as in it.
        least_hole: A point this near to a run is never in a hole.
    """

    def __init__(
        self, runs: Floats, is_category: Flags, *, margin: float = 0.15, least_hole: float = 0.5
    ) -> None:
        from scipy.spatial import KDTree

        self._margin = margin
        is_numeric = ~is_category & (np.ptp(runs, axis=0) > 0)
        self._numeric = slice(None) if is_numeric.all() else is_numeric  # a slice is quicker
        numbers = runs[:, self._numeric]
        self._low, self._half_ranges = numbers.min(axis=0), np.ptp(numbers, axis=0) / 2
        if not len(self._low):
            return
        coded = self._coded(runs)
        self._by_level = [
            (index, level, own.min(axis=0), own.max(axis=0))
            for index in np.flatnonzero(is_category)
            for level in np.unique(runs[:, index])
            for own in [coded[runs[:, index] == level]]
        ]
        self._tree = KDTree(distinct := np.unique(coded, axis=0))
        spacing = float(np.median(np.asarray(self._tree.query(distinct, k=2)[0])[:, 1]))
        self._hole = max(1.5 * spacing, least_hole)
        # The tree is slow to ask, and a point that is near a landmark need not ask it.
        cells = np.unique(distinct // (self._hole / 2), axis=0, return_index=True)[1]
        landmarks = distinct[cells[:: len(cells) // _MOST_LANDMARKS + 1]]
        # One product serves both. A point p is p·d - reach beyond the hull in a direction d, and
        # is near a landmark m if p·p is less than 2 p·m - (m·m - hole²).
        directions = _outward_directions(coded)
        reaches = (coded @ directions.T).max(axis=0)
        self._slopes = np.vstack([directions, 2 * landmarks]).T.copy()
        self._offsets = np.r_[reaches, (landmarks**2).sum(axis=1) - self._hole**2]
        self._starts = np.array([0, len(directions)])

    def distances(self, points: Floats) -> Floats:
        """Returns how far (points,) each of `points` (points, inputs) is outside, or 0 if it is covered."""
        if not (len(self._low) and len(points)):
            return np.zeros(len(points))
        if len(points) > (step := max(_PRODUCTS_AT_ONCE // len(self._offsets), 1)):
            starts = range(0, len(points), step)
            return np.concatenate([self.distances(points[i : i + step]) for i in starts])
        coded = self._coded(points)
        products = coded @ self._slopes
        products -= self._offsets
        greatest = np.maximum.reduceat(products, self._starts, axis=1)
        outside, may_be_in_hole = greatest[:, 0], np.vecdot(coded, coded) > greatest[:, 1]
        for index, level, low, high in self._by_level:
            own = points[:, index] == level
            beyond = np.maximum(low - coded[own], coded[own] - high).max(axis=1)
            outside[own] = np.maximum(outside[own], beyond)
        distances: Floats = np.maximum(outside - self._margin, 0)
        if np.count_nonzero(may_be_in_hole):
            in_hole = self._tree.query(coded[may_be_in_hole])[0] - self._hole
            distances[may_be_in_hole] = np.maximum(distances[may_be_in_hole], in_hole)
        return distances

    def _coded(self, points: Floats) -> Floats:
        return clipped((points[:, self._numeric] - self._low) / self._half_ranges, -1e6, 1e6)


def _outward_directions(coded: Floats, *, thin: float = 1.0) -> Floats:
    """Returns unit vectors (directions, inputs) that point out of the runs' region.

    Args:
        thin: Inputs change together if the runs are thinner than this along a principal axis.
    """
    from scipy.spatial import ConvexHull

    count = coded.shape[1]
    axes = np.linalg.svd(coded - coded.mean(axis=0), full_matrices=False)[2]
    axes = np.vstack([np.eye(count), axes[np.ptp(coded @ axes.T, axis=0) < thin]])
    found = [axes, -axes]
    for size in (2, 3) if count <= _MOST_FOR_TRIPLES else (2,):
        for chosen in map(list, combinations(range(count), size)):
            if len(seen := np.unique(coded[:, chosen], axis=0)) <= size:
                # Too few runs for a hull lie in a line or a plane, which their axes describe.
                normals = np.linalg.svd(seen - seen.mean(axis=0))[2]
                normals = np.vstack([normals, -normals])
            else:  # QJ jiggles the runs, so that those of a mixture have a hull too
                normals = ConvexHull(seen, qhull_options="QJ").equations[:, :-1]
            found.append(normals @ np.eye(count)[chosen])
    return np.unique(np.vstack(found).round(6), axis=0)
