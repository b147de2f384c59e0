"""Measures fibres between their two edges, so that no threshold decides their diameters.

The idea is that of the stroke width transform (Epshtein, Ofek and Wexler, 2010).
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from retentate.core.arrays import Flags, Floats, Integers, Pixels
from retentate.image_analytics.domain.shapes import share_at_the_border
from retentate.imaging.ranks import quantile
from retentate.membrane.series import spells

_REACH_PX = 40  # the widest fibre at one magnification; wider ones are found in a reduced image
_INNER = 0.8  # a bright rim's inner side has at most this share of its outer side's steepness
_RIMMED = 0.06  # a mat has bright rims if pairs of them enclose this share of what its chords cover
QUICK_POINTS = 2_000  # this many points on edges are enough to recognise a mat
_FAR_EDGE = 0.4  # a fibre's other edge has at least this share of the first one's steepness


@dataclass(frozen=True)
class Fibres:
    """Chords (n,) across fibres, at even steps along them.

    Attributes:
        ends_px: The x and y (n, 2, 2) of each one's two ends.
        angles_deg: The fibre's direction, anticlockwise from the horizontal, from 0 to 180.
        weights: The steepness of its edges, so that fibres in plain view count most.
        edge_shades: The image's shade at its first edge.
        rims_px: The width of the two bright rims that it crosses, or 0.
        edge_shares: The share of the image's edges that it stands for.
        length_per_px2: The length of fibre that a chord stands for, over the image's area.
    """

    ends_px: Floats
    diameters_px: Floats
    angles_deg: Floats
    weights: Floats
    edge_shades: Floats
    rims_px: Floats
    edge_shares: Floats
    length_per_px2: float

    def only(self, kept: Flags) -> "Fibres":
        return replace(
            self, **{name: own[kept] for name, own in vars(self).items() if np.ndim(own)}
        )

    @property
    def paired(self) -> float:
        """The share of the image's edges that are those of long fibres."""
        return float(self.edge_shares.sum())

    @property
    def covered(self) -> float:
        """The share of the image that these chords stand for."""
        return float(self.diameters_px.sum() * self.length_per_px2)

    @property
    def running_on(self) -> float:
        """How many times more chords lie in line than by chance, a few crossings apart."""
        some = np.s_[:: len(self.angles_deg) // 600 + 1]
        places = self.ends_px[some].mean(axis=1) @ np.array([1, -1j])
        ways, lines = np.exp(2j * np.radians(self.angles_deg[some])), places - places[:, None]
        meshes = np.abs(lines) * self.length_per_px2 * len(self.angles_deg)
        first, second = np.nonzero((meshes > 1) & (meshes < 3))
        lines = np.exp(2j * np.angle(lines[first, second]))
        # On one arc, the two directions lie equally far to either side of the line between them.
        is_ahead = np.abs(np.angle(ways[first] / lines)) < np.radians(2 * 20)
        misses = np.abs(np.angle(ways[first] * ways[second] / lines**2)[is_ahead])
        in_line, beside = np.histogram(np.degrees(misses) / 2, [0, 5, 25])[0]
        return float(4 * in_line / (beside + 10))

    @property
    def mean_direction(self) -> complex:
        """Angles are doubled, since a fibre has no head. Its length is 1 if all are parallel."""
        return complex(np.average(np.exp(2j * np.radians(self.angles_deg)), weights=self.weights))


def find_fibres(grey: Pixels, specimen: Flags, most_points: int = 12_000) -> Fibres:
    """Takes the finest magnification at which the fibres are whole. `most_points` on edges are tried."""
    steps = [step for step in (1, 2, 4, 8, 16) if step == 1 or min(grey.shape) / step >= 100]
    shades = grey.astype(np.float32)
    found = [
        _chords(shades, specimen, step, most_points) for step in steps if grey.size / step**2 < 2e7
    ]
    rimmed = max((own.only(own.rims_px > 0) for own in found), key=lambda own: own.covered)
    if rimmed.covered > _RIMMED * max(own.covered for own in found):
        # A rim whose partner is hidden looks like a thin fibre.
        found = [own.only(own.diameters_px > 2 * np.median(rimmed.rims_px)) for own in found]
    best = max(own.covered * own.paired for own in found)
    return next(own for own in found if own.covered * own.paired >= 0.8 * best)


def is_mat(grey: Pixels, specimen: Flags, fibres: Fibres) -> bool:
    """Says whether the chords are those of a mat, whose fibres run on in line or out of the image.

    The walls of a foam are long too, but they cover little, and end where they meet.
    The ridges of a rough film end within the image.
    """
    return fibres.covered > 0.045 and (
        fibres.running_on > 2.2
        or (
            fibres.covered > 0.37 * fibres.paired
            and share_at_the_border(gap_depths(grey, specimen, fibres) <= 0.5, specimen) > 0.9
        )
    )


def porosities(grey: Pixels, specimen: Flags, fibres: Fibres) -> list[float]:
    """Returns the open share, and its range as one looks deeper or less deep into the mat."""
    shades = cv2.GaussianBlur(grey, (0, 0), 0.8)[specimen]
    return [float(np.mean(shades <= level)) for level in _gap_shades(shades, fibres)]


def gap_depths(grey: Pixels, specimen: Flags, fibres: Fibres) -> Pixels:
    """Returns 1 at the darkest shade, and a half at the edge of a gap."""
    shades = cv2.GaussianBlur(grey, (0, 0), 0.8)
    level = _gap_shades(shades[specimen], fibres)[0] + 0.5
    span = 2 * max(level - float(np.quantile(shades[specimen], 0.01)), 1)
    return np.asarray((0.5 + (level - shades) / span) * specimen, np.float32)


def _gap_shades(shades: Pixels, fibres: Fibres) -> tuple[float, float, float]:
    """Gaps may have a shade of their own. Otherwise Otsu's (1979) threshold decides."""
    counts = ndimage.gaussian_filter1d(
        np.bincount(shades, minlength=256).astype(float), max(shades.std() / 15, 1)
    )
    deep, usual = np.quantile(fibres.edge_shades, [0.25, 0.5])
    darker = np.maximum.accumulate(counts)
    brighter = np.maximum.accumulate(counts[::-1])[::-1]
    is_valley = (counts < 0.3 * np.minimum(darker, brighter)) & (darker > counts.max() / 10)
    starts, ends = spells(is_valley)
    if len(starts) > 1 and starts[1] < usual:
        low, high = starts[1], ends[1]
        level = low + float(counts[low:high].argmin())
    else:
        level = cv2.threshold(shades, 0, 1, cv2.THRESH_OTSU)[0]
        low, high = min(deep, level), max(usual, level)
    return float(level), float(low), float(high)


def _shrunk(image: Pixels, step: int) -> Pixels:
    if step == 1:
        return image
    return cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def _slopes(image: Pixels, specimen: Flags, step: int) -> tuple[Pixels, Pixels, int]:
    """Returns the slopes across and down a shrunken image, and the count of pixels that have them."""
    across, down = (cv2.Scharr(image, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    left_out = np.zeros(image.shape, bool)
    if not specimen.all():
        left_out = cv2.erode(_shrunk(specimen.astype(np.float32), step), np.ones((7, 7))) <= 0.99
        across[left_out] = down[left_out] = 0
    # Charging draws streaks along whole scan lines. They are fibres only if little else is as steep.
    ranked = np.sort(down[:, ::4], axis=1)
    streaks = ranked[:, [(ranked.shape[1] - 1) // 2, ranked.shape[1] // 2]].mean(axis=1)
    if quantile(np.abs(streaks), 0.99) < 2 * quantile(np.abs(across[::3, ::3]), 0.99):
        down -= streaks[:, None]
        down[left_out] = 0
    return across, down, image.size - int(np.count_nonzero(left_out))


def _chords(shades: Pixels, specimen: Flags, step: int, most_points: int) -> Fibres:
    image = cv2.GaussianBlur(_shrunk(shades, step), (0, 0), 0.8)
    across, down, usable_px = _slopes(image, specimen, step)
    least = max(0.2 * quantile(np.hypot(across[::3, ::3], down[::3, ::3]), 0.99), 16)
    edges = cv2.Canny(across.astype(np.int16), down.astype(np.int16), least, least, L2gradient=True)
    places = np.flatnonzero(edges > 0)
    every = len(places) // most_points + 1
    y, x = np.divmod(places[::every], image.shape[1])
    if not len(x):
        none = np.zeros(0)
        return Fibres(np.zeros((0, 2, 2)), none, none, none, none, none, none, 0.0)
    points = np.column_stack([x, y]).astype(np.float32)
    slopes, first = cv2.merge([across, down]), np.hypot(across[y, x], down[y, x])
    normals = slopes[y, x] / first[:, None]
    tangents = normals[:, ::-1] * [1, -1]

    def slopes_at(origins: Pixels, lengths: Pixels, ways: Floats, towards: Floats) -> Floats:
        """Returns the slopes (n, m) `towards` a direction (n, 2), as shares of the first.

        They are read at `lengths` (n, m) along `ways` (n, 2) from `origins` (n, m, 2). An m may be 1.
        """
        columns, rows = (
            (origins[..., axis] + lengths * ways[:, axis, None]).astype(np.float32)
            for axis in (0, 1)
        )
        read = cv2.remap(slopes, columns, rows, cv2.INTER_LINEAR)
        one, other = (read[..., axis] / first[:, None] * towards[:, axis, None] for axis in (0, 1))
        return np.asarray(one + other)

    rising = slopes_at(points[:, None], np.arange(-1, _REACH_PX + 2), normals, normals)
    before, here, after = rising[:, :-2], rising[:, 1:-1], rising[:, 2:]
    rows, places_px = np.arange(len(x)), np.arange(_REACH_PX + 1)
    falls = (here < -_FAR_EDGE) & (here <= before) & (here < after)
    rises = (here > _FAR_EDGE) & (here > before) & (here >= after) & (places_px > 2)

    def summits(place: Integers | int) -> Floats:
        """Returns how far past these places the slope is steepest."""
        earlier, own, later = (part[rows, place] for part in (before, here, after))
        bends = earlier - 2 * own + later
        shifts = (earlier - later) / 2 / np.where(np.abs(bends) > 1e-6, bends, np.inf)
        return np.asarray(np.clip(shifts, -1, 1))

    def reaching(far: Integers) -> tuple[Floats, Floats, Floats, Flags]:
        """Returns each chord's ends, length and far steepness, and whether it crosses a fibre."""
        start, end, second = summits(0), far + summits(far), -here[rows, far]
        ends = points[:, None] + np.column_stack([start, end])[..., None] * normals[:, None]
        is_chord = falls[rows, far] & (second < 1 / _FAR_EDGE)
        sideways = slopes_at(points[:, None], far[:, None], normals, tangents)[:, 0]
        is_chord &= np.abs(sideways) < 0.27 * second
        # Both edges of a fibre go straight on, one way at least, as those of a grain or a strut do not.
        lengthwise = np.maximum(1.5 * (end - start), 8)[:, None] * tangents
        goes_on = np.zeros(len(x), bool)
        for way in (1, -1):
            steps = way * np.array([0.5, 1, 0.5, 1])
            further = slopes_at(ends.repeat(2, axis=1), steps, lengthwise, normals).T
            goes_on |= (np.minimum(*further[:2]) > 0.3) & (np.maximum(*further[2:]) < -0.3 * second)
        return ends, end - start, second, is_chord & goes_on

    # A fibre with bright rims has four edges: its rims are alike, and steeper outside than inside.
    turns = (falls | rises).cumsum(axis=1, dtype=np.int8)
    near, back, far = ((turns >= count).argmax(axis=1) for count in (1, 2, 3))
    _, _, outer, is_whole = reaching(far)
    is_whole &= falls[rows, near] & rises[rows, back] & (here[rows, near] > -_INNER)
    is_whole &= here[rows, back] < _INNER * outer
    is_whole &= (np.abs(far - back - near) <= 1 + near / 4) & (far > 3 * near)
    ends, lengths, second, kept = reaching(np.where(is_whole, far, near))
    return Fibres(
        (ends[kept] + 0.5) * step - 0.5,
        lengths[kept] * step,
        np.degrees(np.arctan2(normals[kept, 0], normals[kept, 1])) % 180,
        (first * np.minimum(second, 1))[kept],
        image[y, x][kept].astype(float),
        (near * is_whole)[kept] * float(step),
        first[kept] / first.sum(),
        float(every / 2 / step / usable_px),
    )
