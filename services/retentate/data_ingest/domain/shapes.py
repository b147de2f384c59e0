"""Matches a pattern against a long column once for each shape that its cells have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from retentate.core.arrays import Flags
from retentate.data_ingest.domain.text_bytes import (
    blanked,
    filled,
    matching,
    offsets_and_bytes,
    with_replaced,
)


@dataclass(frozen=True)
class Shapes:
    """A column's cells, sorted by their shape: `12.5 g` and `47.3 g` have the same one.

    A million cells have few shapes, so a pattern is tried on those. It must treat the digits that
    were merged alike.

    Attributes:
        text: The cells.
        distinct: Each shape, as a cell that has it. One is null if any cell is.
        index: For each cell, the place of its shape in `distinct`.
    """

    text: pa.Array
    distinct: pa.Array
    index: NDArray[np.int32]

    @classmethod
    def of(cls, text: pa.Array, first: str = "0", last: str = "9") -> "Shapes":
        """Merges the digits from `first` to `last`."""
        coded = pc.dictionary_encode(with_replaced(text, first, last, first), "encode")
        return cls(text, coded.dictionary, coded.indices.to_numpy())

    def each(self, of_shapes: NDArray[Any]) -> NDArray[Any]:
        """Gives each cell the value of its shape."""
        if len(of_shapes) and (of_shapes == of_shapes[0]).all():
            return np.full(len(self.index), of_shapes[0])
        return of_shapes.take(self.index)

    def matching(self, pattern: str) -> Flags:
        return self.each(matching(self.distinct, pattern))

    def groups(self, pattern: str) -> dict[str, "Group"]:
        """Returns the pattern's named groups. They are empty in a cell that it does not match."""
        spans = pc.extract_regex_span(self.distinct, pattern)
        matched = filled(spans)
        groups = {}
        for field in spans.type:
            own = np.zeros((len(spans), 2), np.int32)
            own[matched & filled(pc.struct_field(spans, field.name))] = (
                pc.struct_field(spans, field.name).flatten().to_numpy().reshape(-1, 2)
            )
            groups[field.name] = Group(self, own[:, 0], own[:, 1])
        return groups

    def split(self, splitter: Callable[[str], Sequence[str]], most_parts: int) -> list["Group"]:
        """Returns the parts that a function cuts from each cell, which must have no nulls."""
        spans = np.zeros((most_parts, 2, len(self.distinct)), np.int32)
        for index, shape in enumerate(self.distinct):
            whole, parts, end = shape.as_py().encode(), splitter(shape.as_py()), 0
            for place, part in enumerate(map(str.encode, parts)):
                # What parts the cells may be like the start of the last.
                start = whole.rindex(part) if place == len(parts) - 1 else whole.index(part, end)
                spans[place, :, index], end = (start, len(part)), start + len(part)
        return [Group(self, starts, sizes) for starts, sizes in spans]


@dataclass(frozen=True)
class Group:
    """Where a pattern's group lies in each shape, in bytes."""

    shapes: Shapes
    starts: NDArray[np.int32]
    sizes: NDArray[np.int32]

    @property
    def present(self) -> Flags:
        """The cells in which it is not empty."""
        return self.shapes.each(self.sizes > 0)

    @property
    def of_shapes(self) -> pa.Array:
        """Its text in each shape, or null."""
        return _cut(self.shapes.distinct, self.starts, self.sizes)

    @property
    def text(self) -> pa.Array:
        """Its text in each cell, or null."""
        if not self.sizes.any():
            return pa.nulls(len(self.shapes.index), pa.string())
        return _cut(self.shapes.text, self.shapes.each(self.starts), self.shapes.each(self.sizes))

    @property
    def whole_numbers(self) -> NDArray[np.int32]:
        """Its value in each cell, or 0 where it is empty. It must be of nine digits at most."""
        offsets, data = offsets_and_bytes(self.shapes.text)
        numbers = np.zeros(len(self.shapes.index), np.int32)
        if self.sizes.any():
            places = np.add(offsets[:-1], self.shapes.each(self.starts), dtype=np.intp)
            for place in range(self.sizes.max(), 0, -1):
                has_digit = self.shapes.each(self.sizes >= place)
                numbers *= 10
                numbers += (data.take(places, mode="clip") - ord("0")) * has_digit
                places += has_digit
        return numbers


def _cut(text: pa.Array, starts: NDArray[np.int32], sizes: NDArray[np.int32]) -> pa.Array:
    """Sees the wanted parts and what lies between them as cells, and keeps every other one."""
    offsets, data = offsets_and_bytes(text)
    edges = np.full(2 * len(text) + 1, offsets[-1])
    edges[:-1:2] = offsets[:-1] + starts
    edges[1::2] = edges[:-1:2] + sizes
    halves = pa.Array.from_buffers(
        pa.binary(), 2 * len(text), [None, pa.py_buffer(edges), pa.py_buffer(data)]
    )
    parts = halves.take(np.arange(0, 2 * len(text), 2, dtype=np.int32))
    return blanked(parts.view(pa.string()), sizes == 0)
