"""A file's cells as text, before anything is known of the table among them."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Flags, Integers
from retentate.data_ingest.domain.cells import trimmed
from retentate.data_ingest.domain.text_bytes import filled

# A row's number as a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Block:
    """Rows that have equally many cells, as columns of trimmed text in which an empty cell is null."""

    numbers: Integers
    columns: list[pa.Array]

    @classmethod
    def of(cls, numbers: Integers, columns: Iterable[pa.Array]) -> "Block":
        """Trims the cells, and leaves out the rows that are then empty."""
        block = cls(numbers, list(map(trimmed, columns)))
        return block.where(filled(block.labels))

    @property
    def labels(self) -> pa.Array:
        """The first filled cell of each row."""
        return pc.coalesce(*self.columns) if self.columns[0].null_count else self.columns[0]

    def where(self, kept: Flags) -> "Block":
        if kept.all():
            return self
        start, count = int(kept.argmax()), int(np.count_nonzero(kept))
        if kept[start : start + count].all():  # as under a header, and then nothing is copied
            own = slice(start, start + count)
            return Block(self.numbers[own], [column[own] for column in self.columns])
        mask = pa.array(kept)
        return Block(self.numbers[kept], [column.filter(mask) for column in self.columns])

    def rows(self, limit: int | None = None) -> Iterator[Row]:
        numbers = self.numbers[:limit].tolist()
        if not numbers:
            return iter(())
        cells = pa.concat_arrays([c[:limit] for c in self.columns]).fill_null("").to_pylist()
        return ((number, cells[row :: len(numbers)]) for row, number in enumerate(numbers))


@dataclass(frozen=True)
class Sheet:
    """One sheet of a workbook, or a text file.

    Attributes:
        name: The sheet's name in a workbook; empty for a text file.
        separator: A text file's separator; empty for a workbook or a single column.
        blocks: All of its filled rows.
        from_1904: Whether date serials count from 1904, as in old workbooks from a Mac.
    """

    name: str
    separator: str
    blocks: Sequence[Block] = ()
    from_1904: bool = False

    def head(self, count: int) -> list[Row]:
        return list(islice(heapq.merge(*(block.rows(count) for block in self.blocks)), count))


def blocks_of(rows: Iterator[Row], *, batch_rows: int = 50_000) -> Iterator[Block]:
    """Gathers rows a batch at a time, as Python's strings are large.

    Args:
        batch_rows: How many are converted at once, which bounds the memory.
    """
    while True:
        numbers, cells = defaultdict[int, list[int]](list), defaultdict[int, list[str]](list)
        for number, row in islice(rows, batch_rows):
            numbers[len(row)].append(number)
            cells[len(row)] += row
        if not numbers:
            return
        for width in filter(None, numbers):
            text = pa.array(cells[width], pa.string())
            yield Block.of(np.array(numbers[width]), (text[n::width] for n in range(width)))
