"""Reads one tag at another's times, and never across a long gap."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.table import Table

_LONG_GAP_STEPS = 5  # of a tag's usual steps: a logger may miss a few readings, but no more
_FEW_READINGS = 12  # fewer do not show how often a tag is logged


def is_rising(time_min: Floats) -> bool:
    """Whether no time is missing or before the last, so that nothing needs sorting."""
    return bool((time_min[1:] >= time_min[:-1]).all())


def longest_step_min(time_min: Floats) -> float:
    """Returns the longest step between rising times that is not yet a gap."""
    steps = np.diff(time_min)
    steps = steps[steps > 0]
    if not len(steps):
        return 0.0
    # The waits of a tag that is logged only when it changes vary widely, so take a high quantile.
    usual = np.quantile(steps, 0.5 if _is_regular(steps) else 0.9, method="lower")
    return _LONG_GAP_STEPS * float(usual)


def _is_regular(steps: Floats) -> bool:
    """Whether 70% of the steps are within a fifth of the usual one, as a clock's are."""
    errors = np.abs(steps / np.median(steps) - 1) if len(steps) else np.ones(1)
    return bool(np.mean(errors < 0.2) >= 0.7)


@dataclass(frozen=True)
class Tag:
    """One column's readings in time order. A NaN is a mark for no value, which nothing crosses.

    `in_steps` says that each reading is a new setting, which holds until the next.
    """

    rows: Integers
    time_min: Floats
    values: Floats
    in_steps: bool = False

    @classmethod
    def of(cls, table: Table, name: str, time_min: Floats, values: Floats) -> "Tag":
        logged = np.isfinite(values) | table.columns[table.find(name)].marked
        rows = np.flatnonzero(logged & np.isfinite(time_min))
        if len(rows) == len(values) and is_rising(time_min):
            return cls(rows, time_min, values)  # a long log's columns are too large to copy
        rows = rows[np.argsort(time_min[rows], kind="stable")]
        return cls(rows, time_min[rows], values[rows])

    def within(self, first_min: float, last_min: float) -> "Tag":
        """Keeps one stretch, with its times counted from its start."""
        near = slice(*np.searchsorted(self.time_min, [first_min - 1e-7, last_min + 1e-7]))
        return Tag(self.rows[near], np.round(self.time_min[near] - first_min, 7), self.values[near])

    @property
    def steps_min(self) -> Floats:
        steps = np.diff(self.time_min)
        return steps[steps > 0]

    @cached_property
    def is_sampled(self) -> bool:
        """Whether it is logged by the clock, and not when it changes."""
        return not self.in_steps and _is_regular(self.steps_min)

    def with_steps_detected(self, other: "Tag") -> "Tag":
        """Sets `in_steps` if a far more frequent tag jumps just when this one is logged."""
        if not 0 < 3 * len(self.rows) <= len(other.rows):
            return self
        if len(self.rows) == 1:
            return replace(self, in_steps=True)

        def jump(at_min: Floats) -> float:
            after = np.clip(np.searchsorted(other.time_min, at_min), 1, len(other.rows) - 2)
            changes = np.abs(other.values[after + 1] - other.values[after - 1])
            return float(np.median(np.nan_to_num(changes)))

        halfway_min = (self.time_min[1:] + self.time_min[:-1]) / 2
        return replace(self, in_steps=jump(self.time_min[1:]) > 3 * jump(halfway_min))

    def interpolated_at(self, at_min: Floats, bridged_min: float = 0.0) -> Floats:
        """Interpolates a quantity that cannot jump, such as a temperature. One reading holds throughout."""
        if (known := np.isfinite(self.values)).all() and np.array_equal(at_min, self.time_min):
            return self.values
        time_min, values = self.time_min[known], self.values[known]
        if len(time_min) < 2:
            return np.full(len(at_min), values[0] if len(values) else np.nan)
        before, after = _around(time_min, at_min)
        # Outside the readings, the gap runs from the nearest one.
        gap_min = np.maximum(time_min[after], at_min) - np.minimum(time_min[before], at_min)
        longest_min = longest_step_min(time_min)
        # A reading holds for less long than a line between two does.
        reach_min = np.where(before == after, longest_min / _LONG_GAP_STEPS, longest_min)
        short = gap_min <= np.maximum(reach_min, bridged_min)
        return np.where(short, np.interp(at_min, time_min, values), np.nan)

    def at(self, at_min: Floats, slack_min: float, *, is_state: bool = False) -> Floats:
        """Reads a quantity that jumps when the plant changes state, at times (m,).

        A reading within `slack_min` counts as taken at that time. With `is_state` the values are
        labels, each of which holds until the next.
        """
        if not len(self.rows):
            return np.full(len(at_min), np.nan)
        before, after = _around(self.time_min, at_min)
        since_min, until_min = at_min - self.time_min[before], self.time_min[after] - at_min
        earlier, later = self.values[before], self.values[after]
        nearest = np.where(np.abs(since_min) <= np.abs(until_min), earlier, later)
        is_near = np.minimum(np.abs(since_min), np.abs(until_min)) <= slack_min
        # A few settings say nothing of how long one usually lasts.
        if is_state or (self.in_steps and len(self.rows) < _FEW_READINGS):
            return np.where(is_near, nearest, np.where(since_min >= 0, earlier, np.nan))
        longest_min = longest_step_min(self.time_min)
        between: Flags = (since_min >= 0) & (since_min + np.maximum(until_min, 0) <= longest_min)
        if self.is_sampled:
            between &= until_min >= 0
        same_state = (np.abs(later - earlier) <= np.abs(earlier) / 10) & (not self.in_steps)
        line = np.interp(at_min, self.time_min, self.values)
        inside = np.where(same_state, line, nearest if self.is_sampled else earlier)
        return np.where(is_near, nearest, np.where(between, inside, np.nan))


def _around(time_min: Floats, at_min: Floats) -> tuple[Integers, Integers]:
    """Returns the readings at or before each time, and at or after it, or else the nearest."""
    before = np.searchsorted(time_min, at_min, "right") - 1
    return np.maximum(before, 0), np.minimum(np.searchsorted(time_min, at_min), len(time_min) - 1)


def shares_rows(tag: Tag, base: Tag) -> bool:
    """Whether the tag is in four of five of the base's rows, so that the rest are only gaps."""
    if np.array_equal(base.rows, tag.rows):
        return True
    return bool(not len(base.rows) or np.isin(base.rows, tag.rows).mean() >= 0.8)


def reference_tag(tags: list[Tag]) -> Tag:
    """Chooses whose times to use: the slowest that is logged by the clock, or else the most frequent."""
    if all(np.array_equal(tag.rows, tags[0].rows) for tag in tags):
        return tags[0]
    if sampled := [tag for tag in tags if tag.is_sampled and len(tag.rows) >= _FEW_READINGS]:
        return min(sampled, key=lambda tag: -np.median(tag.steps_min))
    return max(tags, key=lambda tag: len(tag.rows))


def on_rows_of(base: Tag, tag: Tag, length: int, *, is_state: bool = False) -> Floats:
    """Returns a column of `length` that has the tag's value in each of the base's rows."""
    column = np.full(length, np.nan)
    if shares_rows(tag, base):
        column[tag.rows] = tag.values
    else:
        steps = base.steps_min
        slack_min = 0.25 * float(np.median(steps)) if len(steps) else 0.0
        column[base.rows] = tag.at(base.time_min, slack_min, is_state=is_state)
    return column
