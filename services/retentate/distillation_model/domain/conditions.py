"""The feed rate and the pressures, where a table gives them for each run."""

import re
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.errors import InputError
from retentate.core.names import listed, split_suffix
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import convert, convertible
from retentate.distillation_model.domain.case import MAX_PRESSURE_PA, Case

# Units that end a header, as in `p_torr`.
_UNITS = {
    re.sub(r"\W", "", unit.lower()): unit
    for unit in [
        "kg/h",
        "kg/hr",
        "kg/s",
        "kg/min",
        "g/h",
        "g/min",
        "L/h",
        "mL/h",
        "mL/min",
        "Pa",
        "kPa",
        "mbar",
        "torr",
        "mmHg",
        "mtorr",
    ]
}
_SUFFIX = f"(?P<unit>{'|'.join(_UNITS)})?"
_FEED = re.compile(f"(feed(ing)?(mass)?(flow)?(rate)?|flow(rate)?|throughput|load|f|qf?){_SUFFIX}")
_PRESSURE = re.compile(
    rf"(operating|residual|system)?(p|(vacuum)?pressure|vacuum)(stage)?(?P<stage>\d)?{_SUFFIX}"
)


@dataclass(frozen=True)
class Condition:
    """A column that varies. The case holds its `usual` value, in whose unit are `low` and `high`.

    Attributes:
        stages: Those whose pressure it is, counting from 0; none for the feed rate.
    """

    name: str
    unit: str
    stages: list[int]
    low: float
    high: float

    @property
    def usual(self) -> float:
        return float(np.sqrt(self.low * self.high))


def read_conditions(
    table: Table, case: Case, made: Flags
) -> tuple[Case, list[Condition], dict[str, Floats]]:
    """Returns the case at the runs' usual conditions, those that vary, and every column that was read."""
    varied, read, owners = [], {}, dict[int, str]()
    for name, column in table.columns.items():
        key = re.sub(r"[\W_]", "", split_suffix(name)[0].lower())
        found = _FEED.fullmatch(key) or _PRESSURE.fullmatch(key)
        if not found or column.values.null_count == len(table.rows):
            continue
        unit, stages = column.unit, list[int]()
        if (ending := _UNITS.get(found["unit"])) and not convertible(unit, ending):
            unit = ending
        if found.re is _FEED and unit and not any(convertible(unit, u) for u in ("kg/s", "L/h")):
            continue  # such as the mass that was fed
        if found.re is _PRESSURE:
            stages = [n for n in range(len(case.stages)) if found["stage"] in (None, str(n + 1))]
            if not stages:
                continue
        for owned in stages or [-1]:
            if owners.setdefault(owned, name) != name:
                raise InputError(
                    f"{table.source} has both {listed([owners[owned], name])}, "
                    "which mean the same. Remove one."
                )
        values = read[name] = table.numbers(name)
        if len(lacking := table.rows[made & ~(values > 0)]):
            raise InputError(f"Row {lacking[0]} of {table.source} needs a {name} above zero.")
        condition = Condition(name, unit, stages, values[made].min(), values[made].max())
        case = _at_usual(case, condition)
        varied += [condition] * bool(condition.high > condition.low)
    return case, varied, read


def _at_usual(case: Case, condition: Condition) -> Case:
    name, unit, usual = condition.name, condition.unit, np.array([condition.usual])
    if not condition.stages:
        # A volume would need a density. Only the ratios count then, since the fit finds the scale.
        if not convertible(unit, "kg/s"):
            return case
        return case.model_copy(update={"feed_rate_kg_s": convert(usual, unit, "kg/s", name)[0]})
    if not unit:
        raise InputError(f"Give the unit of {name}, as in {option('units', f'{name}=Pa')}.")
    pressure_pa = convert(usual, unit, "Pa(a)", name)[0]
    if pressure_pa > MAX_PRESSURE_PA:
        raise InputError(
            f"{name} is about {pressure_pa:,.0f} Pa, and the model is for a vacuum of up to "
            f"{MAX_PRESSURE_PA:,.0f} Pa. Give the absolute pressure, and check its unit."
        )
    stages = [
        stage.model_copy(update={"pressure_pa": pressure_pa}) if n in condition.stages else stage
        for n, stage in enumerate(case.stages)
    ]
    return case.model_copy(update={"stages": stages})
