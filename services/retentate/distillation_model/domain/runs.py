"""A table of runs, as fractions, with the impossible ones refused."""

import re
from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.errors import InputError
from retentate.core.names import listed, split_suffix, suggestion
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import convertible
from retentate.core.wording import counted, joined
from retentate.distillation_model.domain.case import HIGHEST_DEGC, LOWEST_DEGC, MAX_STAGES, Case
from retentate.distillation_model.domain.conditions import Condition, read_conditions
from retentate.distillation_model.domain.product import Product, product_of
from retentate.distillation_model.domain.quantities import (
    quantities,
    temperature_names,
)

MIN_RUNS = 3  # fewer leave none to withhold
MAX_RUNS = 1000  # which bounds the time
MAX_VALUES = 20_000  # measured values, which bounds the memory
_BOOKKEEPING = r"(run|std|standard)(order|no|number)?|id|no"


@dataclass(frozen=True)
class Runs:
    """`values` has a column for each of `names`, with NaN where it was not measured.

    Attributes:
        case: The case at the feed rate and pressures of these runs.
        settings: Each stage's temperature in °C, and then each of `conditions`.
    """

    case: Case
    product: Product
    conditions: list[Condition]
    settings: Floats
    names: list[str]
    values: Floats
    rows: Floats
    notes: list[str]

    @property
    def temperatures_degc(self) -> Floats:
        return self.settings[:, : len(self.case.stages)]

    @property
    def ranges_degc(self) -> Floats:
        return np.quantile(self.temperatures_degc, [0, 1], axis=0).T

    def take(self, chosen: Flags) -> "Runs":
        return replace(
            self, settings=self.settings[chosen], values=self.values[chosen], rows=self.rows[chosen]
        )


def stage_count(table: Table) -> int:
    """How many evaporators a table has temperatures and streams for."""
    keys = [_key(column) for column in table.columns]
    given = [n for n in range(1, MAX_STAGES + 1) if f"t{n}" in keys]
    measured = [
        n for n in range(1, MAX_STAGES + 1) if any(re.search(rf"[dr]{n}f?$", k) for k in keys)
    ]
    return max([*measured, *(n for n in given if n <= 2), 1])


def read_runs(table: Table, case: Case, *, feed_is_known: bool) -> Runs:
    columns: dict[str, str] = {}
    read = set(map(_key, [*quantities(case), *temperature_names(case)]))
    for column in table.columns:
        key = _full_key(column, case)
        if columns.setdefault(key, column) != column and key in read:
            raise InputError(
                f"{table.source} has both {listed([columns[key], column])}, which mean the same. Remove one."
            )
    found = {name: columns[_key(name)] for name in quantities(case) if _key(name) in columns}
    measured = {name: _fractions(table, column) for name, column in found.items()}
    measured = {name: values for name, values in measured.items() if np.isfinite(values).any()}
    product = product_of(case, measured)
    if not measured:
        raise InputError(
            f"{table.source} has no values under any of {listed(product.names(case))}. Its columns "
            f"are {listed(list(table.columns))}. Rename those that were measured."
        )
    values = np.column_stack(list(measured.values()))
    _check_stages(table, case, columns)
    made = np.asarray(np.isfinite(values).any(axis=1))
    temperatures = np.column_stack(
        [_celsius(table, columns.get(_key(name), name)) for name in temperature_names(case)]
    )
    plausible = (temperatures >= LOWEST_DEGC) & (temperatures <= HIGHEST_DEGC)
    _refuse(
        table,
        made & ~plausible.all(axis=1),
        f"lacks a temperature from {LOWEST_DEGC} to {HIGHEST_DEGC} °C",
    )
    _check_balances(table, case, measured, feed_is_known=feed_is_known)
    if not MIN_RUNS <= made.sum() <= MAX_RUNS or values[made].size > MAX_VALUES:
        raise InputError(
            f"A fit takes {MIN_RUNS} to {MAX_RUNS:,} measured runs and {MAX_VALUES:,} values, and "
            f"{table.source} has {made.sum():,} runs."
        )
    case, conditions, others = read_conditions(table, case, made)
    settings = np.column_stack([temperatures, *(others[c.name] for c in conditions)])

    notes = [f"Row {joined(table.rows[~made])} had no measurement."] * bool((~made).any())
    for key, column in columns.items():
        if key not in read and column not in others and not re.fullmatch(_BOOKKEEPING, key):
            notes.append(f"The column {column} was not used.{suggestion(column, quantities(case))}")
    rows = table.rows.astype(float)
    return Runs(case, product, conditions, settings, list(measured), values, rows, notes).take(made)


def _key(column: str) -> str:
    """`D2/F (%)` is d2_f, and `T1 (°C)` is t1_degc."""
    bare = re.sub(r"[\W_]", "", split_suffix(column)[0].lower().replace("ω", "omega"))
    bare = re.sub(r"^(evaporator|evap)?temp(erature)?", "t", bare)
    return re.sub(r"(pct|percent)$|((?<=^t\d)|(?<=^t))(degc|degf|c|k)$", "", bare)


def _full_key(column: str, case: Case) -> str:
    """One stage needs no number, and `purity` stands for the product's name."""
    key = _key(column)
    if key == "purity":
        if len(case.stages) == 1 and not case.product_stream:
            raise InputError(
                f"Is {column} that of the distillate or of the residue? Name it purity_d or purity_r."
            )
        return _key(product_of(case, {}).purity)
    key = re.sub("^purity", _key(case.product), key)
    if len(case.stages) > 1:
        return key
    numbered = {
        _key(name).replace("1f", "f").removesuffix("1"): _key(name) for name in quantities(case)
    }
    key = re.sub(
        r"^(d)istillate(yield|fraction|ratio|cut)?$|^(r)esidue(yield|fraction)?$", r"\1\3f", key
    )
    return (numbered | {"t": "t1"}).get(key, key)


def _check_stages(table: Table, case: Case, columns: dict[str, str]) -> None:
    """Runs of a longer or shorter train would be fitted as if they were of this one."""
    stages = len(case.stages)
    given = [n for n in range(1, MAX_STAGES + 1) if f"t{n}" in columns]
    measured = [n for n in given if any(re.search(rf"[dr]{n}f?$", key) for key in columns)]
    if given and (given[-1] < stages or max(measured, default=0) > stages):
        raise InputError(
            f"{table.source} has temperatures for {counted(given[-1], 'stage')}, and the case has "
            f"{stages}. Give a column for each stage, or a {option('case')} with a [[stage]] for each column."
        )


def _celsius(table: Table, column: str) -> Floats:
    return table.numbers(column, "degC" if convertible(table.column(column).unit, "degC") else None)


def _fractions(table: Table, column: str) -> Floats:
    """A column is in per cent if it says so, or if most of it is above 1."""
    if table.columns[column].values.null_count == len(table.rows):
        return np.full(len(table.rows), np.nan)
    values, unit = table.numbers(column), table.column(column).unit.lower()
    if (
        "%" in column + unit
        or unit in ("pct", "percent")
        or np.mean(values[np.isfinite(values)] > 1) > 0.5
    ):
        low, high = values[values > 1].min(initial=np.inf), values[values > 1].max(initial=0)
        stray = (
            (values < 1)
            & (values < low / 15)
            & (100 * values > low / 2)
            & (100 * values < 2 * high)
        )
        _refuse(table, stray, f"seems to have a fraction among the percentages of {column}")
        values = values / 100
    _refuse(table, (values < 0) | (values > 1), f"has a {column} below 0 or above 100%")
    return values


def _check_balances(
    table: Table, case: Case, measured: dict[str, Floats], *, feed_is_known: bool
) -> None:
    tolerance = 0.05  # the share by which measuring may put fractions over a mass balance
    named, last = quantities(case), len(case.stages)
    zeros = np.zeros(len(table.rows))

    def total(names: list[str]) -> Floats:
        return sum((np.nan_to_num(measured.get(name, zeros)) for name in names), zeros)

    flows = [*(f"d{stage + 1}_f" for stage in range(last)), f"r{last}_f"]
    slack = tolerance * (flows[-1] in measured)
    _refuse(
        table,
        total(flows) > 1 + slack + 1e-9,
        f"takes out more than was fed ({' + '.join(n for n in flows if n in measured)})",
    )
    for stream in (name.removesuffix("_f") for name in named if not named[name].components):
        parts = [f"{component.name}_{stream}" for component in case.components]
        _refuse(
            table,
            total(parts) > 1 + tolerance,
            f"has fractions in {stream.upper()} that add up to more than 100%",
        )
    if feed_is_known:
        fed = case.feed[[component.product for component in case.components]].sum()
        taken = sum(
            (total([flow]) * total([f"{case.product}_{flow[:-2]}"]) for flow in flows), zeros
        )
        _refuse(
            table,
            taken > fed * (1 + tolerance),
            f"recovers more {case.product} than the feed's {fed:.1%}",
        )


def _refuse(table: Table, faulty: Flags, reason: str) -> None:
    if faulty.any():
        first, *others = table.rows[faulty]
        raise InputError(
            f"Row {first} of {table.source} {reason}."
            + (f" So does row {joined(others)}." if others else "")
        )
