"""Finds the faces of a cross-section.

A broken edge has texture along its length. What lies beyond it has none, however bright it is.
A dense film or layer has none either, and is known by its having only two edges.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, product
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from retentate.core.arrays import Flags, Floats, Integers, Pixels
from retentate.imaging.ranks import quantile, quantiles
from retentate.membrane.series import spells

_WORKING_PX = 640  # on the longer side, which places a face to 0.2% of the image
_STRIP_PX = 8  # a face is placed once in each strip of this width, a power of two
_LONE_STRIPS = 30  # a face that has no second one must cross this many strips
_CALM = 0.3  # beyond a face there is under this share of the section's texture


@dataclass(frozen=True)
class Section:
    """`faces_px` (2, n, 2) holds x and y on each face, and `thickness_px` (n,) is at right angles to them.

    It `is_alone` if most of the image beyond it is bare, which a band within a mat is not.
    Unless it `is_whole`, only its first face is in view, and the second is where the image ends.
    """

    faces_px: Floats
    along_px: Floats
    thickness_px: Floats
    tilt_deg: float
    is_alone: bool
    is_whole: bool

    def beyond_its_face(self, shape: tuple[int, ...]) -> Flags:
        """Marks what lies outside the first face, in an image of this `shape`."""
        face, other = self.faces_px
        outward, along = (
            way / np.hypot(*way) * sum(shape) for way in (face[0] - other[0], face[-1] - face[0])
        )
        start, end = face[0] - along, face[-1] + along
        corners = np.rint([start, *face, end, end + 2 * outward, start + 2 * outward])
        return np.asarray(
            cv2.fillPoly(np.zeros(shape, np.uint8), [corners.astype(np.int32)], 1) > 0
        )


class _Rows(NamedTuple):
    """The rows that a section fills. Where the image ends first, it has no face."""

    first: int
    last: int
    has_face: tuple[bool, bool] = (True, True)


def find_section(grey: Pixels, specimen: Flags) -> Section | None:
    """Returns None unless a textured band crosses the image, with a face in view."""
    zoom = min(_WORKING_PX / max(grey.shape), 1)
    if min(grey.shape) * zoom < 48:
        return None
    image, known = (
        cv2.resize(part.astype(np.float32), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        for part in (grey, specimen)
    )
    part = None
    for tilt_deg in _tilts_deg(image, known):
        for section in _sections(image, known, tilt_deg, zoom):
            if section.is_whole:
                return section
            # A few pores in a row may pass for a short face.
            if section.is_alone and len(section.along_px) >= _LONE_STRIPS:
                part = part or section
    return part


def _sections(image: Pixels, known: Pixels, tilt_deg: float, zoom: float) -> Iterator[Section]:
    side = int(np.hypot(*image.shape)) // _STRIP_PX * _STRIP_PX
    turn = cv2.getRotationMatrix2D([(size - 1) / 2 for size in image.shape[::-1]], tilt_deg, 1)
    turn[:, 2] += (side - np.array(image.shape[::-1])) / 2
    smooth = cv2.GaussianBlur(
        cv2.warpAffine(image, turn, (side, side), borderMode=cv2.BORDER_REPLICATE), (0, 0), 0.8
    )
    inside = (cv2.warpAffine(known, turn, (side, side)) > 0.99).view(np.uint8)
    is_seen = _by_strip(cv2.erode(inside, np.ones((5, 5), np.uint8)).astype(np.float32)) == 1
    down, right = (
        cv2.Sobel(smooth, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((0, 1), (1, 0))
    )
    across, along = (np.where(is_seen, _by_strip(slope), np.nan) for slope in (down, np.abs(right)))
    views = [(bow, _straightened(across, bow), _straightened(along, bow)) for bow in _bows(along)]
    back = cv2.invertAffineTransform(turn)
    for by_edges, (bow, across, along) in product((True, False), views):
        rows, steepness = _lone_edges(across) if by_edges else (_textured_rows(along), 0.0)
        if not (rows and (found := _faces(across, along, rows, steepness))):
            continue
        strips, levels, is_alone = found
        levels, x = levels + bow[strips], (strips + 0.5) * _STRIP_PX - 0.5
        slope = np.gradient(ndimage.gaussian_filter1d(levels.mean(axis=0), 3, mode="nearest"), x)
        faces = np.array([np.column_stack([x, y, np.ones(len(x))]) @ back.T for y in levels])
        yield Section(
            (faces[:: 1 if rows.has_face[0] else -1] + 0.5) / zoom - 0.5,
            (x - x[0]) / zoom,
            (levels[1] - levels[0]) / np.hypot(1, slope) / zoom,
            tilt_deg,
            is_alone,
            all(rows.has_face),
        )


def _by_strip(layer: Pixels) -> Pixels:
    """Returns each row's mean in each strip. NumPy is slow to average along so short an axis."""
    sums = layer.ravel()
    while len(sums) > layer.size // _STRIP_PX:
        sums = sums[::2] + sums[1::2]
    return np.asarray(sums.reshape(len(layer), -1) / _STRIP_PX)


def _bows(along: Floats) -> Iterator[Integers]:
    """Yields how far each strip of the section lies out of line: not at all, and then along an arc."""
    yield np.zeros(along.shape[1], int)
    if (seen := np.isfinite(along)).sum() < 100:
        return
    calm, rough = quantiles(along[seen][::7], 0.1, 0.95)
    is_rough = cv2.blur((along > (2 * calm + rough) / 3).astype(np.float32), (1, 9)) > 0.5
    # Where the image's border cuts the section, its middle is not known.
    is_cut = (is_rough & (cv2.erode(seen.view(np.uint8), np.ones((9, 1))) == 0)).any(axis=0)
    strips = np.flatnonzero(is_rough.any(axis=0) & ~is_cut)
    if len(strips) >= seen.any(axis=0).sum() / 3 > 4:
        middles = (is_rough.argmax(axis=0) - is_rough[::-1].argmax(axis=0))[strips] / 2
        bow = np.polyval(np.polyfit(strips, middles, 2), np.arange(along.shape[1]))
        yield np.rint(bow).astype(int)


def _straightened(layer: Floats, bow: Integers) -> Floats:
    if not bow.any():
        return layer
    rows = np.arange(len(layer))[:, None] + bow
    return np.take_along_axis(layer, rows.clip(0, len(layer) - 1), axis=0)


def _faces(
    across: Floats, along: Floats, rows: _Rows, steepness: float
) -> tuple[Integers, Floats, bool] | None:
    """Returns the strips that the section crosses, its faces' rows in each, and whether it is alone.

    The ground must be calm beside the section's texture, or beside the `steepness` of its faces.
    """
    first, last, has_face = rows
    within_faces = list(compress((first + 2, last - 2), has_face))
    strips = np.flatnonzero(np.isfinite(across[within_faces]).all(axis=0))
    if len(strips) < 8:
        return None
    edges = np.abs(np.nan_to_num(across[:, strips]))
    top, bottom = (
        _face(edges, row, row - other) if is_face else np.full(len(strips), float(row))
        for row, other, is_face in zip((first, last), (last, first), has_face, strict=True)
    )
    # A face is an edge all along, and nothing like the section goes on beyond it.
    columns, reach = np.arange(len(strips)), max((last - first) // 6, 8)
    wide = _widened(along)
    outer = wide[: int(quantile(top, 0.2))], wide[int(quantile(bottom, 0.8)) + 1 :]
    rest = np.concatenate(list(compress(outer, has_face)))
    if np.isnan(rest).all():
        return None
    within, further = np.nanmedian(wide[first:last]), np.nanmedian(rest)
    if not further < _CALM * max(2 * within, steepness / 2):
        return None
    for face, way in compress(((top, -1), (bottom, 1)), has_face):
        outside = along[
            np.clip(face.astype(int) + way * np.arange(3, reach)[:, None], 0, len(along) - 1),
            strips,
        ]
        if not (beyond := outside[np.isfinite(outside)]).size or np.quantile(
            beyond, 0.6
        ) > _CALM * max(within, steepness / 2):
            return None
        faint, usual = np.quantile(edges[face.astype(int), columns], [0.15, 0.5])
        if faint < max(2 * np.median(beyond), 0.2 * usual):
            return None
    return strips, np.array([top, bottom]), bool(further < _CALM * within)


def _tilts_deg(image: Pixels, known: Pixels) -> Iterator[float]:
    """Yields the directions across which shade and texture change most sharply. Finger voids make one too."""
    texture = np.sqrt(np.abs(cv2.Laplacian(cv2.GaussianBlur(image, (0, 0), 0.8), cv2.CV_32F)))
    small, rough, weights = (
        cv2.resize(part, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        for part in (image, texture, known)
    )
    rough = cv2.GaussianBlur(rough, (0, 0), 1)  # texture belongs to an area, and not to one pore
    y, x = np.nonzero(weights > 0.99)
    layers = [(layer[y, x] - layer.mean()) / (layer.std() or 1) for layer in (small, rough)]
    at_once, most_rows = 10, int(np.hypot(*small.shape)) + 3
    shades, places = np.tile(layers, at_once).astype(float), np.array([y, x], float)

    def sharpness(degrees: Floats) -> Floats:
        rows = np.column_stack([np.cos(np.radians(degrees)), -np.sin(np.radians(degrees))]) @ places
        rows -= rows.min(axis=1, initial=0, keepdims=True)
        rows += 0.5
        bins = (rows.astype(int) + most_rows * np.arange(len(degrees))[:, None]).ravel()
        counts, *sums = (
            np.bincount(bins, own, most_rows * len(degrees)).reshape(-1, most_rows)
            for own in (None, *shades[:, : len(bins)])
        )
        means = np.array(sums) / np.maximum(counts, 1)
        steps = (means[..., 2:] - means[..., :-2]) ** 2 * np.minimum(counts[:, 2:], counts[:, :-2])
        # Squared again, one face outweighs the many small steps that pores make by chance.
        return np.asarray((steps**2).sum(axis=(0, 2)))

    angles = np.arange(-87.0, 91, 3)
    scores = np.concatenate([sharpness(some) for some in angles.reshape(-1, at_once)])
    peaks = np.flatnonzero(scores == ndimage.maximum_filter1d(scores, 15, mode="wrap"))
    for peak in peaks[np.argsort(-scores[peaks])][:3]:
        near = angles[peak] + np.arange(-2, 2.1, 0.5)
        yield float(near[sharpness(near).argmax()])


def _widened(along: Floats) -> Floats:
    """A void is as much a part of the section as the walls beside it."""
    return np.asarray(cv2.dilate(np.fmax(along, 0), np.ones((1, 7), np.uint8)) + 0 * along)


def _textured_rows(along: Floats) -> _Rows | None:
    """`along` (rows, strips) is the texture. Debris covers only some strips, and so does not count."""
    counts = np.isfinite(along).sum(axis=1)
    seen = np.flatnonzero(counts >= max(counts.max() / 4, 4))
    if len(seen) < 24:
        return None
    ranked = np.sort(_widened(along[seen]), axis=1)[np.arange(len(seen)), counts[seen] // 5]
    level = ndimage.median_filter(ranked, 5)
    floor, full = quantiles(level, 0.02, 0.97)
    is_rough = ndimage.binary_closing(
        np.pad(level > min(floor + 0.12 * (full - floor), 3 * floor + 0.03 * full), 4, "edge"),
        np.ones(7, bool),
    )[4:-4]
    starts, ends = spells(is_rough)
    first, last = max(
        zip(starts, ends, strict=True),
        key=lambda run: is_rough[run[0]] * level[run[0] : run[1]].sum(),
    )
    # A few calm rows may lie within a section, and what is beyond a face is mostly calm.
    before, after = (
        len(rest) >= 3 and rest.mean() < 0.7 for rest in np.split(is_rough, [first, last])[::2]
    )
    has_face, first, last = (before, after), first * before, last if after else len(level)
    if not any(has_face) or last - first < 12:
        return None
    return _Rows(int(seen[first]), int(seen[last - 1]), has_face)


def _lone_edges(across: Floats) -> tuple[_Rows | None, float]:
    """A dense film has no texture, but just two edges run all along it. Returns their rows and steepness."""
    counts = np.isfinite(across).sum(axis=1)
    if not len(seen := np.flatnonzero(counts >= max(counts.max() / 4, 8))):
        return None, 0.0
    # An edge may wander by a few rows.
    slopes = cv2.blur(np.where(np.isnan(own := across[seen]), 0, own), (1, 7)) + 0 * own
    steps = np.abs(np.sort(slopes, axis=1)[np.arange(len(seen)), counts[seen] // 2])
    starts, ends = spells(steps > steps.max() / 5)
    runs = [
        slice(*run) for run in zip(starts, ends, strict=True) if steps[run[0]] > steps.max() / 5
    ]
    if len(runs) != 2 or runs[1].start - runs[0].stop < 4:
        return None, 0.0
    first, last = (int(np.average(seen[run], weights=steps[run]) + 0.5) for run in runs)
    return _Rows(first, last), 3 * float(min(steps[run].max() for run in runs))


def _face(edges: Floats, row: int, outward_px: int) -> Floats:
    """Follows the sharpest edge near the texture's end. A dense skin may put it a little further out."""
    offsets = (np.arange(len(edges)) - row) / (np.sign(outward_px) * max(abs(outward_px), 60))
    near = np.exp(-0.5 * (offsets / np.where(offsets > 0, 0.08, 0.04)) ** 2)
    gains = np.sqrt(edges) * near[:, None]
    moves, bend = np.arange(-3, 4), 0.3 * gains.max(axis=0).mean()
    totals, taken = gains[:, 0], []
    sources, costs = (np.arange(len(edges)) + moves[:, None]) % len(edges), bend * abs(moves)
    for gain in gains.T[1:]:
        ways = totals[sources] - costs[:, None]
        totals = ways.max(axis=0) + gain
        taken.append(moves[ways.argmax(axis=0)])
    path = [int(totals.argmax())]
    for move in taken[::-1]:
        path.append((path[-1] + move[path[-1]]) % len(edges))
    return np.array(path[::-1], float)
