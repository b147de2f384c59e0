"""Questions about a long column of text that its bytes answer far sooner than its cells do."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from retentate.core.arrays import Flags

Bytes = NDArray[np.uint8]
_PIECE_BYTES = 1 << 17  # which stay in the processor's cache from one step to the next
_MOST_GROWTH = 32  # times, lest a few long cells at the top ask for much more than the file holds


def flags(values: pa.Array) -> Flags:
    """Returns true-or-false cells as an array, with null as false."""
    if not len(values):
        return np.zeros(0, dtype=bool)
    whole = values.fill_null(False) if values.null_count else values
    bits = np.unpackbits(np.frombuffer(whole.buffers()[1], np.uint8), bitorder="little")
    return bits[whole.offset : whole.offset + len(whole)].view(bool)


def filled(values: pa.Array) -> Flags:
    return flags(values.is_valid()) if values.null_count else np.ones(len(values), dtype=bool)


def matching(text: pa.Array, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def parsed_as(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Returns the values, if Arrow reads every cell as one of this kind."""
    tried_first = 200  # cells, since Arrow goes on to the end after a failure
    try:
        if len(text) > tried_first:
            text[:tried_first].cast(kind)
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def blanked(text: pa.Array, where: Flags) -> pa.Array:
    """Makes these cells null, and copies no text."""
    if not where.any():
        return text
    return _assembled(*offsets_and_bytes(text), filled(text) & ~where)


def or_else(text: pa.Array, whole: pa.Array) -> pa.Array:
    """Fills the gaps in `text`, which was made from some of the cells of `whole`, with the others."""
    return text if text.null_count == whole.null_count else pc.coalesce(text, whole)


def bytes_of(text: pa.Array) -> Bytes:
    """Returns the bytes of all the cells. There may be others among them, of cells that are null."""
    offsets, data = offsets_and_bytes(text)
    return data[offsets[0] : offsets[-1]]


def lines_of(text: bytes) -> pa.Array:
    """Returns the lines of a file in UTF-8, each with its line break."""
    data = np.frombuffer(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), np.uint8)
    offsets = np.r_[0, np.flatnonzero(data == ord("\n")) + 1, len(data)].astype(np.int32)
    return _assembled(offsets, data, np.ones(len(offsets) - 1, dtype=bool))


def count_of(data: Bytes, letter: str) -> int:
    return sum(int(np.count_nonzero(piece == ord(letter))) for piece in _pieces(data))


def may_hold(text: pa.Array, letter: str) -> bool:
    """False is certain. True may come of a cell that is null."""
    return any((piece == ord(letter)).any() for piece in _pieces(bytes_of(text)))


def lengths(text: pa.Array) -> NDArray[np.int32]:
    """Returns each cell's count of bytes, which means nothing for one that is null."""
    offsets = offsets_and_bytes(text)[0]
    return offsets[1:] - offsets[:-1]


def first_bytes(text: pa.Array) -> Bytes:
    """Returns each cell's first byte, which means nothing for one that is empty or null."""
    offsets, data = offsets_and_bytes(text)
    return data.take(offsets[:-1], mode="clip")


def last_bytes(text: pa.Array) -> Bytes:
    """Returns each cell's last byte, which means nothing for one that is empty or null."""
    offsets, data = offsets_and_bytes(text)
    return data.take(offsets[1:] - 1, mode="clip")


def are_digits(data: Bytes) -> Flags:
    return (data >= ord("0")) & (data <= ord("9"))


def with_replaced(text: pa.Array, first: str, last: str, new: str) -> pa.Array:
    """Puts `new` in place of each ASCII character from `first` to `last`."""
    offsets, data = offsets_and_bytes(text)
    old = data[offsets[0] : offsets[-1]]
    changed = np.frombuffer(pa.allocate_buffer(len(old)), np.uint8)
    for piece, target in zip(_pieces(old), _pieces(changed), strict=True):
        is_inside = piece - np.uint8(ord(first)) <= ord(last) - ord(first)
        np.subtract(piece, (piece - np.uint8(ord(new))) * is_inside.view(np.uint8), out=target)
    return _assembled(offsets - offsets[0], changed, filled(text))


class GrowingText:
    """A column that is put together from pieces with no nulls, each of which can then be freed."""

    def __init__(self, expected_cells: int) -> None:
        self._expected, self._count = expected_cells, 0
        self._offsets, self._data = np.zeros(1, np.int32), np.zeros(0, np.uint8)

    def extend(self, text: pa.Array) -> None:
        offsets, data = offsets_and_bytes(text)
        start, count = int(self._offsets[self._count]), self._count + len(text)
        end = start + int(offsets[-1] - offsets[0])
        # Room for what seems to be coming, which costs nothing until it is filled.
        growth = (
            min(1.2 * self._expected / count, _MOST_GROWTH) if 0 < count <= self._expected else 2
        )
        self._offsets = _with_room(self._offsets, self._count + 1, count + 1, growth)
        self._data = _with_room(self._data, start, end, growth)
        self._data[start:end] = data[offsets[0] : offsets[-1]]
        np.add(offsets[1:], start - offsets[0], out=self._offsets[self._count + 1 : count + 1])
        self._count = count

    def whole(self) -> pa.Array:
        offsets = self._offsets[: self._count + 1]
        return _assembled(offsets, self._data[: offsets[-1]], np.ones(self._count, dtype=bool))


def _with_room(old: NDArray[Any], used: int, needed: int, growth: float) -> NDArray[Any]:
    if needed <= len(old):
        return old
    new = np.frombuffer(pa.allocate_buffer(int(needed * growth) * old.itemsize), old.dtype)
    new[:used] = old[:used]
    return new


def offsets_and_bytes(text: pa.Array) -> tuple[NDArray[np.int32], Bytes]:
    _, offsets, data = text.buffers()
    return (
        np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
        if len(text)
        else np.zeros(1, np.int32),
        np.frombuffer(data or b"\0", np.uint8),
    )


def _assembled(offsets: NDArray[np.int32], data: Bytes, valid: Flags) -> pa.Array:
    bits = None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [bits, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(valid), buffers)


def _pieces(data: Bytes) -> Iterator[Bytes]:
    return (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))
