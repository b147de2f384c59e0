"""Whether runs can be compared at all."""

import numpy as np

from retentate.core.errors import InputError
from retentate.core.wording import figure
from retentate.flux_model.domain.comparison.measures import Course

_SAME_PRESSURE = 1.05  # as a ratio: pressures that are set alike by hand differ by less


def require_distinct(courses: list[Course], names: list[str]) -> None:
    """A copy would pass for a replicate that agrees perfectly."""
    seen: dict[bytes, str] = {}
    for course, name in zip(courses, names, strict=True):
        if (first := seen.setdefault(course.flux_lmh.tobytes(), name)) != name:
            raise InputError(
                f"Runs {first} and {name} have the same readings. Leave one of them out."
            )


def unequal_conditions(courses: list[Course]) -> list[str]:
    held = {c.holds_flux for c in courses}
    bars = [c.pressure_bar for c in courses if c.pressure_bar]
    if len(held) > 1 and any(
        c.flux_lmh[-1] < 0.8 * c.flux_lmh[0] for c in courses if not c.holds_flux
    ):
        raise InputError(
            "Some runs were at constant flux, and others at constant pressure. Compare runs of one "
            "kind."
        )
    if True in held:
        return [
            "These runs were at constant flux. Each is shown as the flux that it would have had at "
            "its first pressure."
        ]
    if bars and max(bars) > _SAME_PRESSURE * min(bars):
        return [
            f"The runs' pressures go from {figure(min(bars))} to {figure(max(bars))} bar, "
            "which may explain a difference."
        ]
    return []


def confounded(courses: list[Course], groups: list[str]) -> list[str]:
    """Names each condition in which the groups differ, with its range."""
    found = []
    for key in (key for key in courses[0].conditions if all(key in c.conditions for c in courses)):
        values = np.array([course.conditions[key] for course in courses])
        means = [values[np.array(groups) == group].mean() for group in set(groups)]
        low, high, (name, unit) = min(means), max(means), key
        if high > (low + 3 if name == "temperature" else _SAME_PRESSURE * low + 0.01):
            found.append(f"{name} ({figure(low)} to {figure(high)} {unit})")
    return found
