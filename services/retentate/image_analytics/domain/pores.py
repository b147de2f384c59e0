"""Finds a membrane's pores: what is darker than halfway from its surface to their floors.

Both levels are followed across the image, so that uneven light and charging move the threshold with them.
The thresholds were checked on the drawn pores of `benchmarks/sem_pores.py`.
"""

import cv2
import numpy as np
from scipy import ndimage

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.image_analytics.domain.shapes import (
    grown,
    largest_share,
    renumbered,
    share_at_the_border,
)

HALFWAY = 0.5  # the share of a pore's depth at which a blurred edge lies
LEAST_AREA_PX = 3  # a smaller spot is noise
DEEPER_PERCENT = 12  # of the pores' depth, by which an opening somewhere passes the threshold
_LEAST_DEPTH = 0.12  # of the surface's brightness: shallower spots are texture
JOINED = 0.4  # the share from which a piece is the main one


def depth_map(
    pixels: Pixels,
    specimen: Flags,
    *,
    noise_deviations: float = 5.0,
    texture_deviations: float = 4.5,
) -> Pixels:
    """Returns 0 at the level of the surface, and 1 at that of the pores' floors.

    Args:
        noise_deviations: A pore's floor lies this far below the surface.
        texture_deviations: A floor also lies this far beyond the surface's texture.
    """
    image: Pixels = pixels.astype(np.float32)
    if not specimen[1:, 1:].any() or not np.ptp(pixels[specimen]):
        return np.zeros_like(image)
    if min(pixels.shape) > 8:  # a scan or a crop often ends in a dark or a bright line
        image = np.pad(image[1:-1, 1:-1], 1, "edge")
    width_px = _field_px(image)
    if pixels.dtype != np.uint8:  # in a 16-bit image, black is seldom at zero
        image -= max(float(image.min() - np.ptp(image) / 2), 0)
    steps = np.diff(np.diff(image, axis=0), axis=1)[specimen[1:, 1:]]
    noise = 1.4826 * float(np.median(np.abs(steps))) / 2
    light = _local_mean(image, specimen, width_px / 10)
    # Just enough smoothing that noise does not fray the outlines.
    sigma = float(np.clip(4 * noise / (0.5 * light.mean() + 1e-9), 0.3, 1.5))
    image = cv2.GaussianBlur(image, (0, 0), sigma)
    least = max(noise_deviations * noise / max(3.5 * sigma, 1), 1e-3)
    dark, stands_out = _within_steep_edges(image, light, specimen, least)
    doubted = np.zeros_like(specimen)
    if stands_out or not _is_mottled(image / np.maximum(light, 1e-3), specimen):
        depth = _followed(image, dark, specimen, specimen, least)
        # A membrane's solid holds together, as bright spots do not.
        solid = depth <= HALFWAY
        if largest_share(~solid) < JOINED < largest_share(solid) / solid.mean():
            return depth
        # These may be a few wide voids, or else a film with ridges on it.
        if _is_walled(~solid, specimen):
            doubted = ~solid
    # The surface is then the usual shade, and a pore must stand out from its texture.
    for _ in range(3):
        departure = image - light - np.median((image - light)[specimen])
        spread = max(1.4826 * float(np.median(np.abs(departure[specimen]))), 0.01 * light.mean())
        light = _local_mean(image, specimen & (np.abs(departure) < 3 * spread), width_px / 12)
    least = max(least, min(texture_deviations * spread, 0.6 * light.mean()))
    dark = specimen & (image < np.minimum(light - least, (1 - _LEAST_DEPTH) * light))
    depth = _followed(image, dark, specimen, specimen & (departure < 3 * spread), least * 4 / 3)
    return np.where(doubted, np.maximum(depth, HALFWAY), depth)


def _is_walled(
    is_open: Flags,
    specimen: Flags,
    *,
    most_open: float = 0.9,
    most_in_one: float = 0.8,
    break_px: int = 3,
) -> bool:
    """Whether walls part the openings, and reach the specimen's border, beyond which they may join up.

    Args:
        most_open: In a more open image, the bright parts are only specks or scratches.
        most_in_one: No opening holds more than this share of the open area.
        break_px: A thin wall fades in places, so walls are widened by this much first.
    """
    solid = specimen & ~is_open
    parted = is_open & ~grown(solid, break_px)
    return bool(
        share_at_the_border(solid, specimen) > JOINED
        and largest_share(parted) < most_in_one * parted.mean()
        and is_open[specimen].mean() < most_open
    )


def _field_px(image: Pixels) -> float:
    """The height of the whole frame. The light changes no faster in a strip that was cut from it."""
    return 0.75 * float(max(image.shape))


def _followed(image: Pixels, dark: Flags, specimen: Flags, solid: Flags, least: float) -> Pixels:
    """Refines a first guess at the pores. The surface's level is taken only from `solid`."""
    width_px = _field_px(image)
    depth = np.zeros_like(image)
    for _ in range(3):
        distance = cv2.distanceTransform(dark.view(np.uint8), cv2.DIST_L2, 5)
        if dark.sum() < LEAST_AREA_PX:
            return np.zeros_like(image)
        # Only the middles of the larger pores show the floor free of blur.
        cores = distance >= np.quantile(distance[dark], 0.85)
        ground = solid & ~grown(dark, 3)
        ground = ground if ground.mean() > 0.03 else solid & ~dark
        surface = _local_mean(image, ground, max(4 * distance[cores].mean(), width_px / 60, 8))
        # Charging brightens whole scan lines.
        streaks = ((image - surface) * ground).sum(axis=1) / (ground.sum(axis=1) + 10)
        surface += streaks[:, None].astype(np.float32)
        floors = _local_mean(image / np.maximum(surface, 1e-3), cores, width_px / 8)
        depth = (surface - image) / np.maximum(
            surface * np.maximum(1 - floors, 2 * _LEAST_DEPTH), 1.5 * least
        )
        dark = _true_openings(image, depth, specimen)
    return np.asarray(_only_near(_centred_on_edges(depth, dark) * specimen, dark))


def _true_openings(image: Pixels, depth: Pixels, specimen: Flags) -> Flags:
    """An opening goes deeper than the surface's own texture.

    It has a steep edge, or is a deep bowl with a rim.
    """
    dark = specimen & (depth > HALFWAY)
    labels = cv2.connectedComponents(dark.view(np.uint8))[1].astype(int)
    count = int(labels.max()) + 1
    rim, ground = dark & grown(~dark, 1), depth[specimen & ~grown(dark, 2)]
    if not (rim.any() and ground.size):
        return np.asarray(dark)
    slopes = cv2.magnitude(*(cv2.Sobel(image, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))))
    steep = 0.25 * np.quantile(slopes[rim], 0.9)
    is_sharp, is_rimmed = (
        np.bincount(labels[rim], np.sign(own[rim] - steep), count) > 0
        for own in (slopes, cv2.dilate(slopes, np.ones((17, 17))))
    )
    floor = HALFWAY + min(1.5 * float(ground.std()), 0.35)
    areas, deep, full = (
        np.bincount(labels[dark & (depth > level)], minlength=count)
        for level in (HALFWAY, floor, 0.8)
    )
    kept = (is_sharp & (deep > 0.15 * areas)) | (is_rimmed & (full > 0.3 * areas))
    return np.asarray(kept[labels])


def _only_near(depth: Pixels, dark: Flags) -> Pixels:
    """Flattens the dips that were not taken for openings, so that no usual threshold finds them."""
    labels = cv2.connectedComponents((depth > HALFWAY).view(np.uint8))[1].astype(int)
    # A shallow pit with one deep corner is no opening.
    is_open = 2 * np.bincount(labels[dark], minlength=labels.max() + 1) > np.bincount(
        labels.ravel()
    )
    is_open[0] = False
    return np.where(grown(is_open[labels], 3), depth, np.minimum(depth, HALFWAY))


def _within_steep_edges(
    image: Pixels, light: Pixels, specimen: Flags, least: float
) -> tuple[Flags, bool]:
    """Marks what is darker than the darkest shade along which edges are steep, and says if they stand out.

    A split by shade alone would take the film between halos, or the ground between grains, for pores.
    """
    ratio = cv2.GaussianBlur(image / np.maximum(light, 1e-3), (0, 0), 0.8)
    slopes = np.hypot(*np.gradient(ratio))[specimen]
    darkest, brightest = np.quantile(ratio[specimen][:: ratio.size // 300_000 + 1], [0.001, 0.95])
    levels = np.linspace(darkest, brightest, 25)
    bins = np.digitize(ratio[specimen], levels)
    # Weighted by the slope, each length of contour counts alike.
    steepness = (np.bincount(bins, slopes**2, 26) / (np.bincount(bins, slopes, 26) + 1e-9))[1:-1]
    steepness = ndimage.gaussian_filter1d(steepness, 1, mode="nearest")
    best = np.maximum.accumulate(steepness)
    is_past = (steepness < 0.85 * best) & (best > 0.6 * best[-1])
    peak = int(steepness[: is_past.argmax() if is_past.any() else None].argmax())
    dark = specimen & (ratio < levels[peak : peak + 2].mean())
    usual = _local_mean(image, specimen & ~dark, _field_px(image) / 12)
    dark &= image < np.minimum(usual - least, (1 - _LEAST_DEPTH) * usual)
    return dark, bool(steepness[peak] > 1.4 * steepness[peak:].min())


def _is_mottled(shades: Pixels, specimen: Flags, *, wider: float = 1.4) -> bool:
    """Whether dark and bright patches are alike: in one bell-shaped distribution, and in their widths.

    Args:
        wider: Dark patches that are this many times as wide as the bright ones are holes.
    """
    sample = shades[specimen][:: shades.size // 300_000 + 1].astype(float)
    scores = (sample - sample.mean()) / (sample.std() or 1)
    if not (abs(np.mean(scores**3)) < 0.25 and np.mean(scores**4) > 2.6):
        return False
    low, high = np.quantile(sample, [0.2, 0.8])
    dark, bright = (
        cv2.distanceTransform((part & specimen).view(np.uint8), cv2.DIST_L2, 5).sum()
        for part in (shades < low, shades > high)
    )
    return bool(dark <= wider * bright)


def _centred_on_edges(depth: Pixels, dark: Flags, *, highest_edge: float = 0.3) -> Pixels:
    """Puts HALFWAY where the edges are steepest, which a glowing rim moves towards the surface.

    Args:
        highest_edge: An edge lies at no less than this share of the depth.
    """
    edges = grown(dark, 2) & grown(~dark, 2)
    steepness = sum(slope[edges].astype(float) ** 2 for slope in np.gradient(depth)) ** 2
    if not np.any(steepness):
        return depth
    level = float(np.clip(np.average(depth[edges], weights=steepness), highest_edge, HALFWAY))
    return np.asarray(1 - (1 - depth) * (1 - HALFWAY) / (1 - level))


def _local_mean(values: Pixels, where: Flags, sigma_px: float) -> Pixels:
    """A Gaussian mean of the chosen pixels, which falls back on their overall mean far from any."""
    step = max(sigma_px / 3, 1)
    size = [max(round(side / step), 1) for side in values.shape[::-1]]
    totals, weights = (
        cv2.GaussianBlur(
            cv2.resize(part, size, interpolation=cv2.INTER_AREA), (0, 0), sigma_px / step
        )
        for part in (values * where, where.astype(np.float32))
    )
    slight = 0.01 * weights.mean() + 1e-12
    mean = (totals + slight * totals.mean() / (weights.mean() + 1e-12)) / (weights + slight)
    return np.asarray(cv2.resize(mean, values.shape[::-1], interpolation=cv2.INTER_CUBIC))


def openings(depth: Pixels, threshold: float) -> Integers:
    """Numbers the connected openings. One that never gets deep is only a dip in the surface."""
    mask = depth > threshold
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    deep = np.bincount(labels[depth > threshold + DEEPER_PERCENT / 100], minlength=count) > 0
    kept = deep & (statistics[:, cv2.CC_STAT_AREA] >= LEAST_AREA_PX)
    return renumbered(labels.astype(np.int64), kept[1:])
