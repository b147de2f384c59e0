"""The parts that every report is made of. Text is always plain text; the template escapes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite, nan
from typing import TYPE_CHECKING, Any

from retentate.core.units import unit_in_header
from retentate.core.wording import figure
from retentate.declared.results import Estimate
from retentate.report.charts.plot import Chart

if TYPE_CHECKING:
    import pandas as pd

Tables = Mapping[str, "pd.DataFrame"]


@dataclass(frozen=True)
class Grid:
    """A table. `emphasised` lists the rows to set in bold."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    emphasised: Sequence[int] = ()


@dataclass(frozen=True)
class KeyFigure:
    """One of the few numbers that a report opens with. `beside` is its interval, or what it rests on."""

    label: str
    value: str
    beside: str = ""


@dataclass(frozen=True)
class Picture:
    """A JPEG or PNG that is stored with the result, as `pictures/FILE`."""

    file: str
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Grid | Chart | Picture]


@dataclass(frozen=True)
class Conclusion:
    """What a report opens with after its headline, and what the command line prints."""

    findings: Sequence[str]
    cautions: Sequence[str] = field(default_factory=list)


def interval(estimate: Estimate) -> str:
    return f"{figure(estimate.low)} to {figure(estimate.high)}"


def with_interval(estimate: Estimate, unit: str = "", scale: float = 1.0) -> list[str]:
    """Returns the cells of a value and of its interval. One that was given, not estimated, has none."""
    value, low, high = (scale * end for end in (estimate.value, estimate.low, estimate.high))
    unit = unit if unit in ("", "%") else f" {unit}"
    span = (
        f"{figure(low)} to {figure(high)}{unit}"
        if isfinite(high)
        else f"{figure(low)}{unit} or more"
    )
    return [
        f"{figure(value)}{unit}" if isfinite(value) else "Not foreseen",
        span if isfinite(low) and low != high else "",
    ]


def key_figure(
    label: str, value: Estimate | float | None, unit: str = "", scale: float = 1.0, beside: str = ""
) -> list[KeyFigure]:
    """Returns none for a value that is not known. An estimate has its interval beside it."""
    estimate = (
        value
        if isinstance(value, Estimate)
        else Estimate(nan if value is None else value, nan, nan)
    )
    shown, span = with_interval(estimate, unit, scale)
    is_known = isfinite(estimate.value) or span
    return (
        [
            KeyFigure(
                label,
                shown,
                f"95% interval:\n{span.removesuffix(unit).strip()}" if span else beside,
            )
        ]
        if is_known
        else []
    )


def ranging(value: float | None, low: float | None, high: float | None) -> Estimate:
    return Estimate(*(nan if end is None else end for end in (value, low, high)))


def assumptions_section(rows: Mapping[str, str]) -> Section:
    table = [[role[:1].upper() + role[1:], value] for role, value in rows.items()]
    return Section("What was assumed", [Grid(["Role", "Taken from"], table)])


def labelled(name: str, unit: str) -> str:
    """Adds a unit to a name, unless the name shows it already."""
    return name if not unit or unit_in_header(name) == unit else f"{name} ({unit})"


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    return [dict(zip(table.columns, row, strict=True)) for row in table.itertuples(index=False)]
