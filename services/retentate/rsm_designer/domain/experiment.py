"""An experiment's factors, blocks and responses, from a table or a filled-in run sheet."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.encoding import MAX_LEVELS, Encoded, encode, encode_levels
from retentate.core.errors import InputError
from retentate.core.marks import without_marks
from retentate.core.names import listed, matching_columns, quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.declared.options import FactorOptions
from retentate.rsm_designer.domain.factors import MAX_FACTORS, Factor, coded_matrix
from retentate.rsm_designer.domain.header import roles_in
from retentate.rsm_designer.domain.numbering import left_out, planned_runs, run_numbers
from retentate.rsm_designer.domain.regression import Runs
from retentate.rsm_designer.domain.sheet import (
    BOOKKEEPING,
    MAX_FITTED_RUNS,
    SheetDescription,
    description_in,
)
from retentate.rsm_designer.domain.structure import MAX_BLOCKS, whole_plot_column, with_mixture

MAX_RESPONSES = 20  # more cannot be read in a report


@dataclass(frozen=True)
class Experiment:
    """The rows that have every factor. A response is NaN where it was not measured.

    Attributes:
        table: The table, less what was set aside.
        inputs: Each factor's column.
        numbers: Each row's place among the table's runs, from 1, or its number on the run sheet.
        rows: Each row's number in the file.
        model: The model that a run sheet was designed for.
        unfitted: A run sheet's numeric columns that have too little in them to be responses.
        declared: The factors whose ranges were stated, and not just observed.
        constraints: As typed, for the run sheet or the fit.
        may_hide_constraints: Whether the runs could have been planned under some that are not known.
        planned: The numbers of a run sheet's runs, made or not.
        ratios: For each response that is a signal-to-noise ratio, what is better.
    """

    table: Table
    factors: tuple[Factor, ...]
    inputs: list[Encoded]
    block: Encoded | None
    responses: list[Encoded]
    numbers: Integers
    rows: Integers
    model: str
    unfitted: Sequence[str] = ()
    declared: frozenset[str] = frozenset()
    constraints: Sequence[str] = ()
    may_hide_constraints: bool = False
    is_optimal_plan: bool = False
    planned: Sequence[int] = ()
    ratios: Mapping[str, str] = field(default_factory=dict)

    def runs(self, measured: np.typing.NDArray[np.bool_]) -> Runs:
        actual = np.column_stack([column.values[measured] for column in self.inputs])
        blocks = self.block.values[measured] if self.block else np.zeros(len(actual))
        numbered = np.unique(blocks, return_inverse=True)[1].astype(np.int64)
        return Runs(self.factors, coded_matrix(self.factors, actual), numbered)


def experiment_from(
    table: Table,
    factors: Sequence[FactorOptions],
    responses: Sequence[str],
    block: str,
    constraints: Sequence[str] = (),
    leave_out: Sequence[int] = (),
) -> Experiment:
    sheet = None if factors else description_in(table)
    planned = sheet or _still_described(table, factors)
    if sheet:
        factors = [
            FactorOptions(f.name, levels=f.levels)
            if f.levels
            else FactorOptions(f.name, f.low, f.high, (), f.integer)
            for f in sheet.factors
        ]
    elif planned:  # a factor that is named with no range keeps the sheet's
        ranges = {f.name: f for f in planned.factors if not f.levels}
        factors = [
            replace(f, low=own.low, high=own.high)
            if f.low is None and not f.levels and (own := ranges.get(table.find(f.name)))
            else f
            for f in factors
        ]
    block = block or (
        "block" if planned and planned.blocked and (sheet or table.has("block")) else ""
    )
    roles = roles_in(table)
    if not sheet and not factors:
        factors = [
            FactorOptions(name) for name in roles.factors if name not in map(table.find, responses)
        ]
        block = block or roles.block
    names = [table.find(factor.name) for factor in factors]
    unfitted: list[str] = []
    if not responses and (sheet or roles.responses):
        responses = [
            name
            for name in (table.columns if sheet else roles.responses)
            if name not in names
            and not matching_columns(name, BOOKKEEPING)
            and (
                (cells := table.columns[name]).problem
                or (cells.type == "number" and cells.values.null_count < len(table.rows))
            )
        ]
        if not responses:
            raise InputError(f"No results have been filled in on {table.source} yet.")
        # A note such as the operator's number, or an analysis just begun, must not stop the rest.
        if usable := [name for name in responses if can_be_fitted(table.numbers(name))]:
            responses, unfitted = usable, [name for name in responses if name not in usable]
    if lacking := ["factors"] * (not factors) + ["responses"] * (not responses):
        raise InputError(
            f"{table.source} does not say which columns are {' and which are '.join(lacking)}. Name "
            f"them with {' and '.join(map(option, lacking))}. "
            f"Its columns are {listed(list(table.columns))}."
        )
    table = without_marks(
        table, [*responses, *(n for n, f in zip(names, factors, strict=True) if not f.levels)]
    )
    if len(factors) > MAX_FACTORS or len(responses) > MAX_RESPONSES:
        raise InputError(
            f"Name 1 to {MAX_FACTORS} factors with {option('factors')}, and 1 to {MAX_RESPONSES} responses "
            f"with {option('responses')}."
        )
    if len(table.rows) > MAX_FITTED_RUNS:
        raise InputError(
            f"A response surface may have {MAX_FITTED_RUNS:,} runs. For a log, use flux train."
        )
    used = [*names, *map(table.find, responses), *([table.find(block)] if block else [])]
    if repeated := [name for name in dict.fromkeys(used) if used.count(name) > 1]:
        raise InputError(
            "A column may be a factor, a response or the block, "
            f"but {listed(repeated)} is named more than once."
        )

    measured = [Encoded(table.find(n), table.numbers(n), table.column(n).unit) for n in responses]
    wanted = np.asarray(np.isfinite([response.values for response in measured]).any(axis=0))
    if not wanted.any():
        raise InputError(f"{table.describe(responses[0])} is empty.")
    numbers = run_numbers(table, used)
    wanted &= ~left_out(table, numbers, leave_out)
    if not wanted.any():
        raise InputError(f"{option('leave_out')} leaves no run to fit.")
    inputs = [_column(table, factor) for factor in factors]
    block = block or whole_plot_column(table, inputs, wanted, used)
    blocks = encode_levels(table, block, MAX_BLOCKS) if block else None
    for column in (*inputs, *([blocks] if blocks else [])):
        if (blank := wanted & np.isnan(column.values)).any():
            marked = table.columns[column.name].marked[blank.argmax()]
            raise InputError(
                f"{table.describe(column.name)} {'has a mark for no value' if marked else 'is empty'} "
                f"in row {table.rows[blank.argmax()]}."
            )

    def kept(column: Encoded) -> Encoded:
        if not column.levels:
            return replace(column, values=column.values[wanted])
        present, values = np.unique(column.values[wanted], return_inverse=True)
        return replace(
            column,
            values=values.astype(float),
            levels=tuple(column.levels[int(n)] for n in present),
        )

    inputs = [kept(column) for column in inputs]
    return Experiment(
        table,
        with_mixture([_factor(table, *pair) for pair in zip(factors, inputs, strict=True)], inputs),
        inputs,
        blocks and kept(blocks),
        [kept(response) for response in measured],
        numbers[wanted],
        table.rows[wanted],
        sheet.model if sheet else "",
        unfitted,
        frozenset(table.find(f.name) for f in factors if f.low is not None or f.high is not None),
        stated := [*(planned.constraints or () if planned else ()), *constraints],
        not stated and not (planned and planned.constraints is not None),
        table.has("point_type") and "optimal" in table.column("point_type").values.to_pylist(),
        planned_runs(numbers, planned.runs).tolist() if planned else (),
    )


def _still_described(table: Table, factors: Sequence[FactorOptions]) -> SheetDescription | None:
    """Naming a sheet's own factors loses nothing else that it records."""
    with suppress(InputError):
        sheet = description_in(table)
        if sheet and {f.name for f in sheet.factors} == {table.find(f.name) for f in factors}:
            return sheet
    return None


def can_be_fitted(response: Floats) -> bool:
    measured = response[np.isfinite(response)]
    return len(measured) >= 3 and bool(np.ptp(measured))


def _column(table: Table, factor: FactorOptions) -> Encoded:
    if not factor.levels:
        column = encode(table, factor.name)
        if column.is_timestamp or (column.levels and factor.low is not None):
            table.numbers(factor.name)  # raises, naming a row that is not a number
        return column
    found = encode_levels(table, factor.name, MAX_LEVELS)
    stated = Encoded(found.name, found.values, levels=tuple(factor.levels))
    labels = [_as_stated(label, factor.levels) for label in found.levels]
    is_read = table.columns[found.name].type == "number"
    renumbered = np.r_[stated.numbers_of(labels if is_read else found.levels), np.nan]
    return replace(stated, values=renumbered[np.nan_to_num(found.values, nan=-1).astype(int)])


def _as_stated(label: str, levels: Sequence[str]) -> str:
    """A level such as `0.22 um`, `5%` or `01` comes back from its file as a bare number."""

    def number(text: str) -> float:
        found = re.match(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text.replace(",", "."))
        return float(found[0]) if found else np.nan

    alike = [level for level in levels if number(level) == number(label)]
    return alike[0] if len(alike) == 1 else label


def _factor(table: Table, asked: FactorOptions, column: Encoded) -> Factor:
    if not np.ptp(column.values):
        raise InputError(f"{table.describe(column.name)} never changes, so it cannot be a factor.")
    if column.levels:
        return Factor(column.name, levels=column.levels)
    low = float(column.values.min()) if asked.low is None else asked.low
    high = float(column.values.max()) if asked.high is None else asked.high
    return Factor(column.name, low, high, integer=asked.integer)


def transform_names(experiment: Experiment, given: Mapping[str, str]) -> dict[str, str]:
    """Returns each response's transform. The key "" in `given` is for all."""
    names = [response.name for response in experiment.responses]
    chosen = dict.fromkeys(names, given.get("", "")) | dict.fromkeys(experiment.ratios, "none")
    for wanted, transform in given.items():
        if wanted and not (found := matching_columns(wanted, names)):
            raise InputError(
                f"{option('transform')} names {quoted(wanted)}, which is not a response."
            )
        if wanted:
            chosen[found[0]] = transform
    return chosen
