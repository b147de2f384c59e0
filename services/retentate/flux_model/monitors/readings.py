"""A monitor's readings: one row for each time, in which the value that arrived last wins."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from retentate.core.arrays import Integers
from retentate.core.table import Column, Table, read_parquet
from retentate.flux_model.monitors.clock import Clock, Jumps
from retentate.v1.monitors_pb2 import MonitorDefinition

# Stands for a mark such as `Bad Input`. Unlike an empty cell, an analysis does not read across it.
MARKED = np.inf
TYPES = {"number": pa.float64(), "boolean": pa.bool_(), "text": pa.string()}


@dataclass(frozen=True)
class Readings:
    """`columns` are the definition's, after its time. `received_ns` (n,) is when each row last arrived."""

    times_us: Integers
    received_ns: Integers
    columns: Sequence[pa.Array]
    jumps: Jumps = ()

    def __len__(self) -> int:
        return len(self.times_us)

    def take(self, rows: Integers) -> "Readings":
        columns = [column.take(rows) for column in self.columns]
        return Readings(self.times_us[rows], self.received_ns[rows], columns, self.jumps)

    def to_bytes(self) -> bytes:
        arrays = [self.times_us, self.received_ns, *self.columns]
        names = ["time_us", "received_ns", *map(str, range(len(self.columns)))]
        table = pa.table(arrays, names, metadata={"jumps": json.dumps(self.jumps)})
        encodings = dict.fromkeys(names[:2], "DELTA_BINARY_PACKED")
        pq.write_table(
            table,
            sink := pa.BufferOutputStream(),
            compression="zstd",
            use_dictionary=names[2:],
            column_encoding=encodings,
            write_statistics=False,
            store_schema=True,
        )
        return bytes(sink.getvalue())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Readings":
        table = read_parquet(data)
        times, received, *columns = (column.combine_chunks() for column in table.columns)
        jumps = [(at, step) for at, step in json.loads(table.schema.metadata[b"jumps"])]
        return cls(times.to_numpy(), received.to_numpy(), columns, jumps)

    def table(self, definition: MonitorDefinition) -> Table:
        """Returns them as the file of the whole log would have been read."""
        time, *others = definition.columns
        clock = Clock.named(definition.reading.time_zone)
        columns = {time.name: clock.column(self.times_us, self.jumps)}
        for declared, values in zip(others, self.columns, strict=True):
            column = Column(values, declared.unit)
            if declared.type == "number" and pc.any(marked := pc.is_inf(values)).as_py():
                written = pc.if_else(marked, "no value", None)
                column = Column(pc.if_else(marked, None, values), declared.unit, written=written)
            columns[declared.name] = column
        table = Table(f"the monitor {definition.name}", columns, np.arange(len(self)) + 2)
        if not self.jumps:
            return table
        order = pc.sort_indices(columns[time.name].values).to_numpy()
        return replace(table.take(order), rows=table.rows)


def merged(parts: Sequence[Readings]) -> Readings:
    """An empty cell or a mark never replaces a value, so tags may arrive apart."""
    parts = sorted(parts, key=lambda part: part.times_us[0])
    whole = Readings(
        np.concatenate([part.times_us for part in parts]),
        np.concatenate([part.received_ns for part in parts]),
        [pa.concat_arrays(own) for own in zip(*(part.columns for part in parts), strict=True)],
        sorted({jump for part in parts for jump in part.jumps}),
    )
    if (np.diff(whole.times_us) > 0).all():
        return whole
    order = np.lexsort((whole.received_ns, whole.times_us))
    starts = np.flatnonzero(np.diff(whole.times_us[order], prepend=whole.times_us.min() - 1))
    count, columns = len(order), []
    for column in whole.columns:
        worth = column.is_valid().to_numpy(zero_copy_only=False).astype(np.int64)
        if column.type == TYPES["number"]:
            worth += np.isfinite(column.to_numpy(zero_copy_only=False))
        winners = np.maximum.reduceat(worth[order] * count + np.arange(count), starts) % count
        columns.append(column.take(order[winners]))
    lasts = order[np.r_[starts[1:], count] - 1]
    return Readings(whole.times_us[lasts], whole.received_ns[lasts], columns, whole.jumps)
