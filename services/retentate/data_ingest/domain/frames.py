"""A DataFrame that was sent as Arrow, whose columns keep their types."""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.encoding import MAX_LEVELS
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.table import Column, Table
from retentate.core.units import unit_in_header
from retentate.core.zones import zone_named
from retentate.data_ingest.domain import limits
from retentate.data_ingest.domain.cells import as_microseconds, trimmed
from retentate.data_ingest.domain.clock_changes import in_zone
from retentate.data_ingest.domain.layout import distinct_names
from retentate.data_ingest.domain.text_bytes import matching

MAGIC = b"ARROW1\0\0"
_PLAIN_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)"


def read_frame(data: bytes, source: str) -> tuple[Table, set[str]]:
    """Returns the table, and the columns of labels. Its other text is still to be read as a file's.

    Rows count from 2, as they would under a header.
    """
    try:
        frame = _validated(pa.py_buffer(data)[len(MAGIC) :], source)
        names = distinct_names(frame.column_names, [], source)
        names = [name or f"column {index} (unnamed)" for index, name in enumerate(names, 1)]
        # With nothing but text, the frame is a file that was read without types.
        untyped = all(map(_is_text, frame.schema.types))
        columns, labels, text_bytes = {}, set(), 0
        for name, chunks in zip(names, frame.columns, strict=True):
            if (text_bytes := text_bytes + _text_bytes(chunks)) > limits.MAX_TEXT_BYTES:
                raise limits.too_much_text(source)
            columns[name] = column = _column(chunks, name, source)
            if pa.types.is_dictionary(chunks.type) or (
                column.type == "text" and _are_labels(column, untyped=untyped)
            ):
                labels.add(name)
    except (pa.ArrowException, OSError, struct.error, UnicodeError):
        raise InputError(f"{source} is not an Arrow table, or is damaged.") from None
    return Table(source, columns, np.arange(2, frame.num_rows + 2)), labels


def _validated(stream: pa.Buffer, source: str) -> pa.Table:
    for message in pa.ipc.MessageReader.open_stream(stream):
        if _is_compressed(message):
            raise InputError(
                f"{source} is compressed, so its size is unknown. Save it uncompressed."
            )
    frame = pa.ipc.open_stream(stream).read_all()
    if frame.num_columns > limits.MAX_COLUMNS:
        raise limits.too_wide(1, source)
    if frame.num_rows > limits.MAX_ROWS or frame.num_rows * frame.num_columns > limits.MAX_CELLS:
        raise limits.too_long(source)
    if not frame.num_rows or not frame.num_columns:
        raise InputError(f"{source} has no rows of data.")
    frame.validate(full=True)
    return frame


def _is_compressed(message: pa.Message) -> bool:
    """Looks in the message's flatbuffer, since pyarrow would unpack a batch before saying."""
    header = message.metadata.to_pybytes()

    def child(table: int, field: int) -> int:
        fields = table - struct.unpack_from("<i", header, table)[0]
        if 4 + 2 * field >= struct.unpack_from("<H", header, fields)[0]:
            return 0
        offset = struct.unpack_from("<H", header, fields + 4 + 2 * field)[0]
        return int(offset and table + offset + struct.unpack_from("<I", header, table + offset)[0])

    if message.type == "schema":
        return False
    batch = child(struct.unpack_from("<I", header)[0], 2)
    return bool(child(child(batch, 1) if message.type == "dictionary" else batch, 3))


def _is_text(type_: pa.DataType) -> bool:
    return bool(pa.types.is_string(type_) or pa.types.is_large_string(type_))


def _text_bytes(chunks: pa.ChunkedArray) -> int:
    """What a column takes once its categories are written out."""
    if not (pa.types.is_dictionary(chunks.type) and _is_text(chunks.type.value_type)):
        return 0
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in chunks.chunks)
    return sum(pc.sum(own).as_py() or 0 for own in lengths)


def _column(chunks: pa.ChunkedArray, name: str, source: str) -> Column:
    kind, unit, types = chunks.type, unit_in_header(name), pa.types
    values = chunks.combine_chunks()
    if types.is_dictionary(kind):
        kept = types.is_primitive(kind.value_type) or _is_text(kind.value_type)
        if kept:
            return Column(trimmed(values.dictionary.cast(pa.string()).take(values.indices)), unit)
    if _is_text(kind):
        return Column(trimmed(values.cast(pa.string())), unit)
    if types.is_boolean(kind):
        return Column(values, unit)
    if (
        types.is_integer(kind)
        or types.is_floating(kind)
        or types.is_decimal(kind)
        or types.is_null(kind)
    ):
        # Through text, single precision's 0.1 stays 0.1.
        numbers = values.cast(pa.string()) if types.is_float32(kind) else values
        numbers = numbers.cast(pa.float64(), safe=False)
        return Column(pc.if_else(pc.is_finite(numbers), numbers, None), unit)
    if types.is_time(kind):
        values = values.cast(pa.time64("us"), safe=False).cast(pa.int64())
    if types.is_time(kind) or types.is_duration(kind):
        return Column(values.cast(pa.duration("us"), safe=False), unit)
    if types.is_date(kind) or types.is_timestamp(kind):
        zone = getattr(kind, "tz", None)
        column = Column(values.cast(pa.timestamp("us", zone), safe=False), unit)
        return in_zone(as_microseconds(column), zone_named(zone)) if zone else column
    raise InputError(
        f"Column {quoted(name)} of {source} does not hold numbers, text or times. Convert or drop "
        "that column."
    )


def _are_labels(column: Column, *, untyped: bool) -> bool:
    """Whether text that could be read as numbers was meant as text, as "1.1" and "1.10" are."""
    distinct = pc.unique(column.values).drop_null()
    if column.unit or not 0 < len(distinct) <= 1000 or not matching(distinct, _PLAIN_NUMBER).all():
        return False
    would_merge = len(set(map(float, distinct.to_pylist()))) < len(distinct)
    few = len(distinct) <= min(MAX_LEVELS, len(column.values) / 2)
    return would_merge or (few and not untyped)
