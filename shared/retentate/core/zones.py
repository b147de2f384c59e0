"""Time zones, as users name them."""

import datetime
import functools
import re
import zoneinfo

from retentate.core.errors import InputError
from retentate.core.names import quoted, suggestion
from retentate.core.options import option


@functools.lru_cache(64)
def zone_named(name: str) -> datetime.tzinfo:
    if match := re.fullmatch(r"(?i)(?:utc|gmt)?([-+])(1[0-4]|0?\d)(?::?([0-5]\d))?", name.strip()):
        offset = datetime.timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return datetime.timezone(offset if match[1] == "+" else -offset)
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
    if found := known.get(name.strip().lower().replace(" ", "_")):
        return zoneinfo.ZoneInfo(found)
    raise InputError(
        f"{option('time_zone')} {quoted(name)} is not a zone such as Europe/Berlin, UTC or +05:30."
        f"{suggestion(name, known.values())}"
    )


def offset_name(offset_min: float) -> str:
    hours, minutes = divmod(abs(round(offset_min)), 60)
    return f"{'-' if offset_min < 0 else '+'}{hours:02d}:{minutes:02d}"
