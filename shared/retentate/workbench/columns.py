"""Which of a table's columns a form is filled in with.

A wrong column gives a wrong number, and an empty field only a question. So a column is offered only if
its name and its unit both fit, and no other could be meant.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from retentate.core.forms import Analysis
from retentate.core.names import RUN_COLUMN, split_suffix
from retentate.core.units import convertible
from retentate.v1.catalog_pb2 import Item, TableColumn
from retentate.workbench.pages import Texts


@dataclass(frozen=True)
class Role:
    """The name must match every pattern in `words`, unless its unit is one of `telling`."""

    units: tuple[str, ...]
    words: tuple[str, ...]
    telling: tuple[str, ...] = ()


_FEED, _PERMEATE, _RETENTATE = (
    "feed|inlet|raw",
    "perm|filtrate|product",
    "retentate|concentrate|conc |brine|reject",
)
_SALTS, _SALINE = ("mg/L", "uS/cm", "ppm"), r"tds|cond|salin|nacl|\bec\b"
# What marks a column as something beside the process's own reading.
_ASIDE = r"set ?point|\bsp\b|\bair|back ?(wash|flush)|\bcip\b|ambient|room|pump|valve|drop|limit|norm|tare"
_NOT_PERMEATE = f"^(?!.*({_FEED}|{_RETENTATE}|cross|recirc|tank|buffer))"
_NOT_THE_RIG = r"^(?!.*(\bamb|outside|chiller|bath|jacket|motor|cpu|balance))"
_ROLES = {
    "time": Role(("min",), (r"time|elapsed|zeit|^t$",)),
    "flux": Role(("LMH", "L/h"), (rf"flux|^j$|{_PERMEATE}", _NOT_PERMEATE), ("LMH",)),
    "mass": Role(("g",), (rf"mass|weight|balance|gewicht|{_PERMEATE}",)),
    "volume": Role(("L",), (rf"vol|^v$|{_PERMEATE}", _NOT_PERMEATE)),
    "pressure": Role(
        ("bar",),
        (
            r"\btmp\b|trans ?membrane|^(pressure|p|druck)( \w{1,4})?$",
            _NOT_PERMEATE,
            f"^(?!.*({_PERMEATE}|\\b(in|out)\\b))",
        ),
    ),
    "temperature": Role(("degC",), (r"temp|^t$", _NOT_THE_RIG)),
    "feed_pressure": Role(("bar",), (_FEED,)),
    "concentrate_pressure": Role(("bar",), (_RETENTATE,)),
    "retentate_pressure": Role(("bar",), (f"{_RETENTATE}|outlet",)),
    "permeate_pressure": Role(("bar",), (_PERMEATE,)),
    "permeate_flow": Role(("L/h", "LMH"), (f"{_PERMEATE}|flux",)),
    "concentrate_flow": Role(("L/h",), (_RETENTATE,)),
    "recovery": Role(("%",), ("^recovery",)),
    "feed_salinity": Role(_SALTS, (_FEED, _SALINE)),
    "permeate_salinity": Role(_SALTS, (_PERMEATE, _SALINE)),
    "phase": Role((), ("^(phase|step|stage)$",)),
    "group": Role((), (f"^{RUN_COLUMN.pattern.removeprefix('(?i)')}$",)),
}
# These may lack a unit, which the analysis then asks for.
_PLAINLY_NAMED = ("time", "flux", "mass", "volume", "pressure")


def roles_in(columns: Sequence[TableColumn]) -> set[str]:
    is_dated = any(column.type in ("timestamp", "clock") for column in columns)
    return {keyword for keyword in _ROLES if _columns_for(keyword, columns)} | (
        {"time"} if is_dated else set()
    )


def filled_in(analysis: Analysis, item: Item) -> Texts:
    texts: Texts = {}
    for declared in (o for o in analysis.options if o.column and o.keyword in _ROLES):
        rivals = [o.keyword for o in analysis.options if o.one_of and o.one_of == declared.one_of]
        found = _columns_for(declared.keyword, item.columns)
        if declared.keyword == "time":
            dated = [c.name for c in item.columns if c.type in ("timestamp", "clock")]
            # A bench log's date may be only the day of the test, and a plant's timer starts again.
            is_plant = any(o.keyword == "cleanings" for o in analysis.options)
            found = (dated or found) if is_plant else (found or dated)
        are_stages = declared.repeated and len({re.sub(r"\d+", "", name) for name in found}) == 1
        if (len(found) == 1 or are_stages) and not texts.keys() & set(rivals):
            texts[declared.keyword] = found
    # Each of these is another way to give the first.
    for first, others in (("pressure", "_pressure"), ("concentrate_flow", "recovery")):
        texts = {
            k: names for k, names in texts.items() if not (first in texts and k.endswith(others))
        }
    return texts


def _columns_for(keyword: str, columns: Sequence[TableColumn]) -> list[str]:
    role, found = _ROLES[keyword], []
    for column in columns:
        name = re.sub(r"[\s_.-]+", " ", split_suffix(column.name)[0].lower())
        is_named = all(re.search(words, name) for words in role.words) and not re.search(
            _ASIDE, name
        )
        if not role.units:
            fits = is_named and (keyword != "phase" or column.type == "text")
        elif column.unit:
            is_told = any(convertible(column.unit, u) for u in role.telling) and not re.search(
                _ASIDE, name
            )
            fits = is_told or (is_named and any(convertible(column.unit, u) for u in role.units))
        else:
            fits = is_named and keyword in _PLAINLY_NAMED and not re.search(_PERMEATE, name)
        if fits and (column.type == "number" or not role.units):
            found.append(column.name)
    runs = [name for name in found if re.match("(?i)run|replicate", name)]
    return runs if keyword == "group" and runs else found
