"""A terminal's capture of a balance, whose lines hold spaces and commas of their own."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Integers
from retentate.data_ingest.domain import balances
from retentate.data_ingest.domain.shapes import Shapes
from retentate.data_ingest.domain.sheets import Block
from retentate.data_ingest.domain.text_bytes import lines_of
from retentate.data_ingest.domain.times import is_moment

_MOST_CELLS = 3  # the date, the clock and the reading
_STAMPED = re.compile(
    r"(?i)\[?(?P<time>(?:[\d./-]{6,10}[ t]+)?\d+:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[ap]m)?)\]?"
    r"(?: *->|:)?[ \t,;|]+(?P<rest>.*)"
)


def capture_blocks(sample: list[str], text: bytes) -> list[Block] | None:
    """Returns each line as a reading, perhaps after a time, or None if the `sample` is no capture's."""
    split = _splitter(_readings(pa.array(sample, pa.string()))[1].to_pylist())
    if not split:
        return None
    numbers, readings = _readings(lines_of(text))
    shapes = Shapes.of(readings)
    parts = shapes.split(split, _MOST_CELLS)
    widths = np.array([len(split(shape.as_py())) for shape in shapes.distinct])
    cells, blocks = [part.text for part in parts], []
    for width in dict.fromkeys(widths.tolist()):
        own = Block(numbers, cells[:width]).where(shapes.each(widths == width))
        blocks.append(Block.of(own.numbers, own.columns))
    return blocks


def _readings(lines: pa.Array) -> tuple[Integers, pa.Array]:
    """Returns the lines that are not chatter, and their numbers. A time on its own line joins the next."""
    (line,) = Shapes.of(lines).split(lambda whole: [whole.strip()], 1)
    is_time, is_chatter = np.zeros((2, len(line.sizes)), dtype=bool)
    for index, shape in enumerate(line.of_shapes.fill_null("")):
        is_time[index] = is_moment(text := shape.as_py())
        is_chatter[index] = not text or bool(balances.CHATTER.fullmatch(text))
    kept = np.flatnonzero(line.shapes.each(is_time | ~is_chatter))
    are_times, stripped = line.shapes.each(is_time)[kept], line.text
    places = np.flatnonzero(~are_times)
    readings = stripped.take(kept[places])
    # The date may have a line too.
    times_before = np.diff(places, prepend=-1) - 1
    for back in range(1, min(times_before.max(initial=0), 2) + 1):
        times = stripped.take(
            pa.array(kept.take(places - back, mode="clip"), mask=times_before < back)
        )
        readings = pc.binary_join_element_wise(times, readings, " ", null_handling="skip")
    return kept[places] + 1, readings


def _splitter(sample: list[str]) -> Callable[[str], list[str]] | None:
    # A balance may be overloaded for most of a log, so its status lines have no say.
    sample = [line for line in sample if not balances.is_status(_time_and_rest(line)[1])]
    if not sample:
        return None
    late = [_time_and_rest(line) for line in sample[len(sample) // 2 :]]
    lines = [rest for _, rest in late if balances.is_line(rest)]
    # `0,12.5 g` is two cells, and `12,5 g` under a header with a comma may be.
    if any(re.search(r"\d,\d.*[.,]", rest) for rest in lines) or (
        any(re.search(r"\d,\d", rest) for rest in lines) and re.search(r"\D,", sample[0])
    ):
        return None
    if 2 * len(lines) <= len(late) or not any(map(balances.is_reading, lines)):
        return None
    if not any(time for time, _ in late):
        return lambda line: [line.strip()]
    headings = [line for line in sample[: len(sample) // 2] if not _time_and_rest(line)[0]]
    if any(mark in "".join(sample[-2:]) and mark in "".join(headings) for mark in ",;\t|"):
        return None  # it has a header, and the separator of any table
    # Under `Date Time Weight`, the date and the clock are a cell each.
    cuts = 1 + any(re.match(r"(?i)dat\w+ +(time|zeit|uhrzeit) +\S", line) for line in headings)

    def split(line: str) -> list[str]:
        time, rest = _time_and_rest(line)
        return [*time.split(maxsplit=cuts - 1), rest] if time else rest.split(maxsplit=cuts)

    return split


def _time_and_rest(line: str) -> tuple[str, str]:
    match = _STAMPED.fullmatch(line := line.strip())
    return (match["time"], match["rest"]) if match and is_moment(match["time"]) else ("", line)
