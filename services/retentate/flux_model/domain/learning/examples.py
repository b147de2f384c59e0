"""Turns a table into a learning problem, and chooses its cross-validation scheme."""

from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.encoding import Encoded, encode, encode_levels
from retentate.core.errors import InputError
from retentate.core.names import listed, quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.declared.options import TrainingDataOptions
from retentate.flux_model.domain.learning import splits
from retentate.flux_model.domain.learning.blend import one_hot
from retentate.flux_model.domain.learning.preparation import prepared_for_learning, time_column
from retentate.flux_model.domain.learning.problem import Problem
from retentate.flux_model.domain.learning.roles import features_of, given_roles, target_role
from retentate.flux_model.domain.logs.replicates import restarts

MIN_ROWS = 8  # fewer leave nothing to withhold
MAX_FEATURES = 60  # inputs, which bounds the time


@dataclass(frozen=True)
class Examples:
    """The usable rows, in time order within each run.

    Attributes:
        table: The table, less what was set aside.
        inputs: The model's inputs, the time column among them.
        rows: The position of each in the table.
        run_names: The name of each of the problem's runs.
        notes: What was dropped or inferred.
        asked: The inputs' names, in the order in which the user gave them.
    """

    table: Table
    problem: Problem
    inputs: list[Encoded]
    target: Encoded
    rows: Integers
    run_names: list[str]
    notes: list[str]
    asked: list[str]

    def take(self, keep: Integers) -> "Examples":
        inputs = [replace(column, values=column.values[keep]) for column in self.inputs]
        target = replace(self.target, values=self.target.values[keep])
        problem = self.problem.take(keep)
        return replace(self, problem=problem, inputs=inputs, target=target, rows=self.rows[keep])

    def with_target(self, target: Encoded) -> "Examples":
        old = self.problem
        problem = Problem.of(old.x, target.values, old.features, old.target_role, old.runs)
        return replace(self, problem=problem, target=target)


def examples_from(table: Table, columns: TrainingDataOptions) -> Examples:
    """Cleans and encodes the chosen columns, and infers the runs if none are named."""
    names = list(dict.fromkeys(map(table.find, filter(None, [*columns.inputs, columns.time]))))
    if not names:
        raise InputError(
            f"Name at least one column to predict from, with {option('inputs')} or {option('time')}."
        )
    name = table.find(columns.target)
    if name in names:
        raise InputError(f"{quoted(name)} cannot be both the target and an input.")
    table = prepared_for_learning(table, name, names, columns.time, columns.group)
    target = Encoded(name, table.numbers(name), table.columns[name].unit)
    # In order of name, so that the order of the options changes nothing.
    asked, names = names, sorted(names)
    given = given_roles(columns.roles, [name, *names])
    inputs = [encode(table, name) for name in names]
    group = encode_levels(table, columns.group) if columns.group else None

    known = np.isfinite([c.values for c in (target, *inputs, group) if c]).all(axis=0)
    rows, notes = np.flatnonzero(known), []
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"{table.source} has {len(rows)} rows with a value in all these columns, but training "
            f"needs at least {MIN_ROWS}. Give more rows, or fewer inputs."
        )
    marked = np.any([table.columns[used].marked for used in (name, *names)], axis=0)
    if (empty := ~known & ~marked).any():
        notes.append(
            f"Rows left out for an empty cell: {empty.sum():,}, starting with row "
            f"{table.locate(int(empty.argmax()))[1]}."
        )
    if not np.ptp(target.values[rows]):
        raise InputError(f"{table.describe(name)} never changes, so there is nothing to learn.")

    time = inputs[names.index(table.find(columns.time))] if columns.time else time_column(inputs)
    if time and time.levels:
        table.numbers(time.name)  # raises, naming a row that is not a time
    runs = group.values[rows].astype(np.int64) if group else None
    run_names = list(group.levels) if group else []
    if runs is None and time:
        runs = _implied_runs(time.values[rows], [c.values[rows] for c in inputs if c is not time])
        if runs is not None:
            run_names = [f"run {number + 1}" for number in range(runs.max() + 1)]
            notes.append(f"Time starts again, so the rows were taken as {len(run_names)} runs.")
        elif not columns.time and not time.is_timestamp:
            time = None  # merely a setting, as in a designed experiment
    if runs is not None:
        present, runs = np.unique(runs, return_inverse=True)
        run_names = [run_names[number] for number in present]

    role, whole = target_role(replace(target, values=target.values[rows]), given)
    features = features_of(inputs, time, role, given)
    if len(features) > MAX_FEATURES:
        raise InputError(
            f"A model may have at most {MAX_FEATURES} inputs, and each level of a category counts "
            "as one. Give fewer inputs."
        )
    x = one_hot([column.values for column in inputs], [len(column.levels) for column in inputs])
    problem = Problem.of(x[rows], target.values[rows], features, role, runs, whole)
    inputs = [replace(column, values=column.values[rows]) for column in inputs]
    target = replace(target, values=problem.y)
    examples = Examples(table, problem, inputs, target, rows, run_names, notes, asked)
    keys = [key for key in (time.values[rows] if time else None, runs) if key is not None]
    return examples.take(np.lexsort(keys)) if keys else examples


def _implied_runs(times: Floats, others: list[Floats]) -> Integers | None:
    """Finds runs that are stacked one after another, or interleaved under shared times."""
    if len(firsts := restarts(times)):
        return np.searchsorted(firsts, np.arange(len(times)), "right")
    if others and len(np.unique(times)) <= len(times) / 2:
        settings = np.unique(np.column_stack(others), axis=0, return_inverse=True)[1]
        if 1 <= settings.max() < len(times) / 5:
            return settings.astype(np.int64)
    return None


def plan_validation(examples: Examples, seed: int) -> tuple[Examples, splits.Plan]:
    """Drops runs that are exact copies, and chooses how to withhold rows."""
    constant = [column.name for column in examples.inputs if not np.ptp(column.values)]
    if len(constant) == len(examples.inputs):
        raise InputError(
            f"No input changes ({listed(constant)}), so there is nothing to learn from."
        )
    if constant:
        note = f"These inputs never change, so their effect is unknown: {listed(constant)}."
        examples = replace(examples, notes=[*examples.notes, note])
    runs = examples.problem.runs
    if runs is not None:
        copies, names, notes = splits.find_copies(examples.problem), examples.run_names, []
        for run, original in list(copies.exact.items())[:10]:
            notes.append(
                f"Run {quoted(names[run])} is a copy of run {quoted(names[original])}, and was "
                "left out."
            )
        distinct = np.setdiff1d(np.arange(len(names)), list(copies.exact))
        for family in np.flatnonzero(np.bincount(copies.family[distinct]) > 1)[:10]:
            members = [names[run] for run in distinct[copies.family[distinct] == family]]
            notes.append(f"Runs {listed(members)} share readings, so they were withheld together.")
        examples = replace(examples, notes=examples.notes + notes)
        examples = examples.take(np.flatnonzero(np.isin(runs, distinct)))
        families = copies.family[runs[np.isin(runs, distinct)]]
        if np.ptp(families):
            return examples, splits.by_runs(families, seed)
        examples = replace(
            examples,
            problem=replace(examples.problem, runs=None),
            notes=[
                *examples.notes,
                "There is only one distinct run, so the model could not be tested on a withheld "
                "run.",
            ],
        )
    time = examples.problem.column_of("time")
    if time is not None:
        examples = examples.take(np.argsort(examples.problem.x[:, time], kind="stable"))
        if (plan := splits.forward(examples.problem.x[:, time])).folds:
            return examples, plan
    categorical = all(column.levels or column.name in constant for column in examples.inputs)
    if time is None and not categorical and splits.is_design(problem := examples.problem):
        # Sorted, so that the order of the runs changes nothing.
        return examples.take(np.lexsort([problem.y, *problem.x.T])), splits.one_out(len(problem.y))
    return examples, splits.unordered(examples.problem, seed, categorical=categorical)
