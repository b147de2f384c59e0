"""The clock on which a monitor keeps its readings, so that a reading has one time however it arrives.

With a time zone that is UTC. With none it is the plant's wall clock, where the second pass through a
repeated hour is a microsecond later than the first.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from retentate.core.arrays import Floats, Integers
from retentate.core.table import Column
from retentate.core.zones import offset_name, zone_named

MINUTE_US, DAY_US = 60_000_000, 86_400_000_000
_EPOCH = datetime.datetime(1970, 1, 1)
# Each change of a wall clock: the minute that it jumped to, and by how many minutes.
Jumps = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Clock:
    zone: datetime.tzinfo | None

    @classmethod
    def named(cls, zone: str) -> "Clock":
        return cls(zone_named(zone) if zone else None)

    def kept_us(self, column: Column) -> tuple[Floats, Jumps]:
        """Returns a column of timestamps as they are kept, with NaN for none, and the jumps that it shows."""
        times = column.values.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float)
        if own := column.values.type.tz:
            if self.zone:
                return times, ()
            times += _offset_min(zone_named(own), 0) * MINUTE_US
        wall, jumps, ahead_min = times.copy(), [], 0.0
        for moment_min, then_min in column.clock_changes:
            step_min, since_min = then_min - ahead_min, times / MINUTE_US - moment_min
            wall[since_min >= 0] += step_min * MINUTE_US
            wall[(since_min >= 0) & (since_min < -step_min)] += 1
            jumps.append((moment_min + then_min, step_min))
            ahead_min = then_min
        return wall, jumps

    def column(self, times_us: Integers, jumps: Jumps) -> Column:
        """Returns kept times as the reader of a whole file would, on the clock that the log began with."""
        if self.zone:
            hours_us = np.arange(times_us[0] // DAY_US * DAY_US, times_us[-1] + DAY_US, DAY_US // 4)
            offsets = np.array([_offset_min(self.zone, int(at)) for at in hours_us])
            home_min = _offset_min(self.zone, int(times_us[0]))
            changed = np.flatnonzero(np.diff(offsets)) + 1
            changes = [(hours_us[n] / MINUTE_US + home_min, offsets[n] - home_min) for n in changed]
            return Column(
                pa.array(times_us, pa.timestamp("us", offset_name(home_min))), clock_changes=changes
            )
        steady, changes, ahead_min = times_us.copy(), [], 0.0
        for wall_min, step_min in sorted(set(jumps)):
            since_min = times_us / MINUTE_US - wall_min
            is_repeat = (since_min >= 0) & (since_min < -step_min) & (times_us % 1000 == 1)
            steady -= is_repeat + (is_repeat | (since_min >= max(-step_min, 0))) * round(
                step_min * MINUTE_US
            )
            ahead_min += step_min
            changes.append((wall_min - ahead_min, ahead_min))
        return Column(pa.array(steady, pa.timestamp("us")), clock_changes=changes)

    def of_epoch(self, epoch_us: int) -> int:
        """A log with no zone is taken to keep this machine's time."""
        return epoch_us if self.zone else epoch_us + round(_offset_min(None, epoch_us) * MINUTE_US)

    def epoch_s(self, kept_us: int) -> float:
        return (2 * kept_us - self.of_epoch(kept_us)) / 1e6

    def of_moment(self, moment: datetime.datetime) -> int:
        if not (self.zone or moment.tzinfo):
            return (moment - _EPOCH) // datetime.timedelta(microseconds=1)
        return self.of_epoch(
            round(moment.replace(tzinfo=moment.tzinfo or self.zone).timestamp() * 1e6)
        )

    def iso(self, kept_us: int) -> str:
        moment = _EPOCH + datetime.timedelta(microseconds=int(kept_us))
        local = moment.replace(tzinfo=datetime.UTC).astimezone(self.zone) if self.zone else moment
        return local.isoformat(timespec="seconds")


def _offset_min(zone: datetime.tzinfo | None, epoch_us: int) -> float:
    moment = datetime.datetime.fromtimestamp(
        max(epoch_us, 2 * DAY_US) / 1e6, datetime.UTC
    ).astimezone(zone)
    return (moment.utcoffset() or datetime.timedelta()).total_seconds() / 60
