"""Days from the start of a log, as dates if the log has them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from retentate.core.wording import figure

DAY_MIN = 1440.0  # minutes in a day
_HOURS_MATTER_DAYS = 4  # in a shorter log, a date alone says too little


@dataclass(frozen=True)
class Calendar:
    """`time_zero` is a result's, and `span_days` how long its log runs."""

    time_zero: str
    span_days: float

    @property
    def has_dates(self) -> bool:
        return bool(re.match(r"\d{4}-\d\d-\d\d ", self.time_zero))

    def moments(self, days: Any) -> Any:
        """Returns datetimes, or else the days as they are."""
        if not self.has_dates:
            return np.asarray(days)
        seconds = np.rint(np.asarray(days) * 86_400).astype("timedelta64[s]")
        return np.datetime64(self.time_zero) + seconds

    def iso(self, days: Any) -> Any:
        """Returns ISO 8601 text: moments, or else durations from the start."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if self.has_dates:
            return pc.replace_substring(pa.array(self.moments(days)).cast(pa.string()), " ", "T")
        seconds = pa.array(np.rint(np.asarray(days) * 86_400).astype(int)).cast(pa.string())
        return pc.binary_join_element_wise(pa.scalar("PT"), seconds, pa.scalar("S"), pa.scalar(""))

    def said(self, day: float) -> str:
        if not self.has_dates:
            return f"day {figure(day)}"
        with_hours = self.span_days < _HOURS_MATTER_DAYS
        return str(self.moments(day))[: 16 if with_hours else 10].replace("T", " ")


def duration(days: float) -> str:
    """Returns "3.2 days" or "14 hours"."""
    for size, unit in ((1, "day"), (24, "hour"), (1440, "minute")):
        if days * size >= 1 or unit == "minute":
            break
    number = figure(days * size, 2)
    return f"{number} {unit}{'s' * (number != '1')}"
