"""Which images form a condition, and how conditions and counts compare."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc, stdtrit

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import split_suffix
from retentate.core.options import option
from retentate.core.units import convert, convertible
from retentate.core.wording import figure
from retentate.declared.results import Anova, CountBias, SampleDifference
from retentate.imaging.batch import Batch, BatchImage

MAX_CONDITIONS = 200  # more cannot be read in a report
_LABELS = re.compile(
    r"(?i)(rep(licate|eat)?|notes?|comments?|id|image|field|position|spot|date|time)\b"
)


@dataclass(frozen=True)
class Condition:
    """`members` indexes the batch's images."""

    label: str
    concentration_mg_l: float | None
    members: list[int]
    is_scaled: bool = False

    @property
    def density_unit(self) -> str:
        return "per_um2" if self.is_scaled else "per_megapixel"

    @property
    def length_unit(self) -> str:
        return "nm" if self.is_scaled else "px"


def concentration_column(batch: Batch, among: Sequence[str]) -> str | None:
    def is_concentration(name: str) -> bool:
        unit = batch.units[name]
        numeric = not any(isinstance(image.conditions.get(name), str) for image in batch.images)
        return numeric and bool(unit) and (unit.lower() == "ppm" or convertible(unit, "mg/L"))

    return next(filter(is_concentration, among), None)


def default_columns(batch: Batch) -> list[str]:
    """Leaves out columns that only label images: by their names, or since no two images agree.

    One with a unit is a quantity whatever its name, as `Time (min)` is.
    """
    concentration = concentration_column(batch, list(batch.units))
    return [
        name
        for name in batch.units
        if name == concentration
        or not (
            (_LABELS.match(name.replace("_", " ")) and not batch.units[name])
            or len({i.conditions.get(name) for i in batch.images}) in (1, max(len(batch.images), 3))
        )
    ]


def conditions_of(
    batch: Batch, images: Sequence[BatchImage], columns: Sequence[str]
) -> list[Condition]:
    """Measured and synthetic images never share a condition, nor do those with and without a scale."""
    groups: dict[tuple[float | str | None, ...], list[int]] = {}
    for number, image in enumerate(images):
        own = (*map(image.conditions.get, columns), not image.pixel_size_nm, image.origin)
        groups.setdefault(own, []).append(number)
    if len(groups) > MAX_CONDITIONS:
        raise InputError(
            f"The images fall into {len(groups):,} conditions, and the limit is {MAX_CONDITIONS}. "
            f"Name the columns that matter with {option('conditions')}."
        )
    some_unscaled, mixed = (len({key[place] for key in groups}) > 1 for place in (-2, -1))
    concentration = concentration_column(batch, columns)
    conditions = []
    for key in sorted(
        groups, key=lambda key: [(type(v).__name__, 0 if v is None else v) for v in key]
    ):
        words = [
            _words(name, value, batch.units[name])
            for name, value in zip(columns, key, strict=False)
        ]
        amount = key[columns.index(concentration)] if concentration else None
        if concentration and amount is not None:
            unit = batch.units[concentration]
            amount = (
                float(amount)
                if unit.lower() == "ppm"
                else convert(float(amount), unit, "mg/L", concentration)
            )
        label = ", ".join(filter(None, [*words, str(key[-1]) * mixed])) or (
            "other images" if columns else "all images"
        )
        if some_unscaled:
            plain = {"all images": "images with a scale"}.get(label, label)
            bare = {"all images": "images with no scale"}.get(label, f"{label}, no scale")
            label = bare if key[-2] else plain
        amount = None if amount is None else float(amount)
        conditions.append(Condition(label, amount, groups[key], not key[-2]))
    return conditions


def by_magnification(
    condition: Condition, images: Sequence[BatchImage], *, most_ratio: float = 2.0
) -> list[Condition]:
    """Splits a condition whose images differ so much in scale that they show different pores.

    Args:
        most_ratio: Pixel sizes within this factor of a group's smallest stay in that group.
    """
    sizes_nm = {number: images[number].pixel_size_nm or 0 for number in condition.members}
    groups: list[list[int]] = []
    for number in sorted(sizes_nm, key=sizes_nm.__getitem__):
        if not groups or sizes_nm[number] > most_ratio * sizes_nm[groups[-1][0]]:
            groups.append([])
        groups[-1].append(number)
    if len(groups) == 1:
        return [condition]
    parts = []
    for group in groups:
        span = " to ".join(dict.fromkeys(figure(sizes_nm[n]) for n in (group[0], group[-1])))
        label = f"{condition.label.replace('all images', 'images')} at {span} nm per pixel"
        parts.append(replace(condition, label=label, members=sorted(group)))
    return parts


def at_one_magnification(
    samples: Sequence[Condition], images: Sequence[BatchImage]
) -> list[Condition]:
    """Keeps the images of the magnification at which most samples have two, for a fair comparison."""
    scaled = [sample for sample in samples if sample.is_scaled]
    if not scaled:
        return list(samples)
    together = replace(scaled[0], members=[n for sample in scaled for n in sample.members])
    choices = (
        [replace(own, members=sorted({*own.members} & {*group.members})) for own in scaled]
        for group in by_magnification(together, images)
    )
    return max(choices, key=lambda choice: sum(len(own.members) > 1 for own in choice))


def _words(name: str, value: float | str | None, unit: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    shown = {"mg/l": "mg/L"}.get(unit.lower(), unit)
    return f"{value:g} {shown}" if unit else f"{split_suffix(name)[0]} {value:g}"


def mean_interval(values: Floats) -> tuple[float, float | None, float | None]:
    """The mean of one value for each image, and its 95% confidence limits by Student's t."""
    mean = float(values.mean())
    if len(values) < 2:
        return mean, None, None
    margin = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return mean, mean - margin, mean + margin


def anova(densities: Sequence[Floats]) -> Anova | None:
    """One-way ANOVA between conditions, on square roots, which stabilise the variance of counts."""
    degrees_of_freedom = sum(map(len, densities)) - len(densities)
    if (
        len(densities) < 2
        or not degrees_of_freedom
        or not any(np.ptp(group) for group in densities)
    ):
        return None
    from scipy.stats import f_oneway  # slow to import, and pores do not need it

    ratio, p = f_oneway(*map(np.sqrt, densities))
    return Anova(float(ratio), len(densities) - 1, degrees_of_freedom, float(p))


def differences(
    conditions: Sequence[Condition], measures: Mapping[str, Floats]
) -> list[SampleDifference]:
    """Welch's (1951) analysis of variance of each measure (images,), between replicated conditions."""
    compared, found = [c for c in conditions if c.is_scaled] or conditions, []
    for measure, values in measures.items():
        groups = [
            own
            for c in compared
            if len(own := values[c.members][np.isfinite(values[c.members])]) > 1
        ]
        if (count := len(groups)) < 2 or not np.ptp(np.concatenate(groups)):
            continue
        sizes, means = np.array([(len(own), own.mean()) for own in groups]).T
        least = (1e-3 * np.abs(means).max()) ** 2  # no image is measured more finely
        weights = sizes / [max(own.var(ddof=1), least) for own in groups]
        unequal = np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1)) / (count**2 - 1)
        between = weights @ (means - np.average(means, weights=weights)) ** 2 / (count - 1)
        p = fdtrc(count - 1, 1 / (3 * unequal), between / (1 + 2 * (count - 2) * unequal))
        found.append(SampleDifference(measure, float(p)))
    return found


def bias(found: Floats, own: Floats) -> CountBias | None:
    """The detector's total count over the user's, less 1, by the ratio estimator (Cochran, 1977)."""
    if not own.sum():
        return None
    ratio = found.sum() / own.sum()
    _, low, high = mean_interval(ratio - 1 + (found - ratio * own) / own.mean())
    return CountBias(len(own), float(ratio - 1), low=low, high=high)


@dataclass(frozen=True)
class Feed:
    volume_l: float
    area_um2: float
    density_mg_um3: float

    def fed_per_um2(self, concentration_mg_l: float, diameter_um: float) -> float:
        particle_mg = self.density_mg_um3 * np.pi * diameter_um**3 / 6
        return concentration_mg_l * self.volume_l / particle_mg / self.area_um2
