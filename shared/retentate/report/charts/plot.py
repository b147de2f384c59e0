"""What a chart shows, in the words of those who make one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, TypeVar

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, INK, GREY = "#CC79A7", "#56B4E9", "#1c2733", "#7a8591"
# Lengths of dash and gap, in pixels.
SOLID, DASHED, DOTTED, DASH_DOT = (1, 0), (6, 3), (2, 3), (7, 3, 2, 3)
Thing = TypeVar("Thing")


@dataclass(frozen=True)
class Look:
    """Dashes and shapes tell series apart in grey print too."""

    colour: str
    dash: tuple[int, ...] = SOLID
    shape: str = "circle"


MEASURED, MODEL, GUIDE, LIMIT = (
    Look(INK),
    Look(BLUE),
    Look(GREY),
    Look(VERMILION, DASHED, "diamond"),
)
LEFT_OUT = Look(VERMILION, shape="cross")
LOOKS = (
    MODEL,
    Look(ORANGE, DASHED, "square"),
    Look(GREEN, DASH_DOT, "triangle-up"),
    Look(VERMILION, DOTTED, "diamond"),
    Look(PURPLE, SOLID, "triangle-down"),
    Look(SKY, DASHED, "cross"),
)


def with_looks(things: Iterable[Thing]) -> list[tuple[Thing, Look]]:
    return list(zip(things, cycle(LOOKS)))


@dataclass(frozen=True)
class Axis:
    """An end that is not given follows the data.

    Attributes:
        title: With its unit.
        names: Stand at 0, 1, 2 and so on, in place of numbers.
        is_time: Makes it zoom and pan, as dates always do.
    """

    title: str
    low: Any = None
    high: Any = None
    is_log: bool = False
    names: Sequence[str] = ()
    is_time: bool = False
    is_hidden: bool = False


MINUTES = Axis("Time (min)", 0, is_time=True)


@dataclass(frozen=True)
class Series:
    """`columns` may have `x`, `y`, `x2`, `y2`, `note` and `shade`. With no x or y, it spans the plot."""

    mark: str
    columns: dict[str, Any]
    label: str
    look: Look
    size: float = 1.0
    opacity: float = 1.0


@dataclass
class Plot:
    """One pair of axes. Series with the same label share an entry in the legend.

    A `note` is shown on hover. It is one text, or one for each point.
    """

    x: Axis
    y: Axis
    height_px: int = 240
    title: str = ""
    shades: Axis | None = None
    series: list[Series] = field(default_factory=list)

    def dots(
        self,
        x: Any,
        y: Any,
        label: str = "",
        look: Look = MEASURED,
        *,
        size: float = 1,
        note: Any = "",
    ) -> None:
        """With a size of 0, they only give their values on hover."""
        self._add("point", label, look, size, 0.85, x=x, y=y, note=note)

    def line(
        self,
        x: Any,
        y: Any,
        label: str = "",
        look: Look = MODEL,
        *,
        size: float = 1,
        note: str = "",
    ) -> None:
        """A wide line is pale, and stands behind another."""
        self._add("line", label, look, size, 1 if size < 2 else 0.2, x=x, y=y, note=note)

    def band(
        self, x: Any, low: Any, high: Any, label: str = "95% interval", look: Look = MODEL
    ) -> None:
        self._add("area", label, look, 1, 0.18, x=x, y=low, y2=high)

    def rule(self, label: str = "", look: Look = GUIDE, *, note: Any = "", **at: Any) -> None:
        """Draws across the plot at `x` or `y`, or from there to `x2` and `y2`."""
        self._add("rule", label, look, 1, 1, note=note, **at)

    def ticks(self, x: Any, label: str, look: Look, note: Any) -> None:
        """Marks times along the foot of the plot."""
        self._add("point", label, look, 1.6, 1, x=x, note=note)

    def box(self, label: str = "", look: Look = MODEL, *, note: Any = "", **ends: Any) -> None:
        """Shades from `x` to `x2`, or from `y` to `y2`. With all four it is a solid bar."""
        self._add("rect", label, look, 1, 1 if len(ends) > 2 else 0.18, note=note, **ends)

    def text(self, x: Any, y: Any, words: Any) -> None:
        self._add("text", "", MEASURED, 1, 1, x=x, y=y, note=words)

    def patch(self, x: Any, y: Any, shade: float) -> None:
        """Fills a polygon with the colour that `shades` gives to this value."""
        self._add("patch", "", MODEL, 1, 1, x=x, y=y, shade=shade)

    def region(self, x: Any, y: Any, label: str, look: Look, opacity: float = 0.3) -> None:
        """Fills a polygon with one colour."""
        self._add("region", label, look, 1, opacity, x=x, y=y)

    def _add(
        self, mark: str, label: str, look: Look, size: float, opacity: float, **columns: Any
    ) -> None:
        self.series.append(Series(mark, columns, str(label), look, size, opacity))


@dataclass(frozen=True)
class Chart:
    """A figure, saved as NAME.svg and NAME.png. Plots whose x is time are stacked, and move together."""

    name: str
    caption: str
    plots: Sequence[Plot]
