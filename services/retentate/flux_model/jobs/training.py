"""The TrainModel job."""

from dataclasses import replace

from retentate.core.errors import InputError
from retentate.core.names import find_column, quoted
from retentate.core.options import option
from retentate.core.progress import stage
from retentate.core.records import shaped
from retentate.core.table import Table
from retentate.core.units import convert
from retentate.declared.options import TrainingDataOptions, TrainModelOptions
from retentate.declared.results import NetworkRecipe
from retentate.flux_model.domain.findings import Findings
from retentate.flux_model.domain.learning import protocols, training
from retentate.flux_model.domain.learning.blend import one_hot
from retentate.flux_model.domain.learning.examples import Examples, examples_from, plan_validation
from retentate.flux_model.domain.learning.findings import second_score, trained_findings
from retentate.flux_model.domain.learning.serial_study import conditions_of, serial_hybrid
from retentate.runtime.job import Job, Outcome
from retentate.runtime.prediction import runs_file, variable_of
from retentate.v1.prediction_pb2 import Signature


def train_model(options: TrainModelOptions, job: Job) -> Outcome:
    method, seed, data = _network_method(options), job.seed, options.data
    table = job.table(data.dataset, data.units)
    examples, plan = plan_validation(_examples(table, data, options.method), seed)
    second = _second_module(options, job, examples) if options.test_dataset else None
    conditions = conditions_of(options, examples, plan) if options.feed_volume_l else None

    progress = stage(job.progress, 0.02, 0.95, "Training and validating")
    if method is None:
        blend, validation = training.train_default(examples.problem, plan, seed, progress)
    else:
        blend, validation, study = training.train_network(
            examples.problem, plan, method, seed, progress
        )
    outcome = as_outcome(
        trained_findings(examples, plan, blend, validation, seed, options.method), examples
    )
    recipe = shaped(NetworkRecipe, study.recipe) if method else None
    if method is not None:
        outcome = outcome.extended({}, {}, network=recipe, phases=study.phases, search=study.search)
        if conditions is not None:
            progress = stage(job.progress, 0.95, 0.98, "Hybrid")
            hybrid, k = serial_hybrid(conditions, examples, plan, method, blend, seed, progress)
            outcome = outcome.extended({"resistance_factor": k}, {}, serial_hybrid=hybrid)
    scored = second and second_score(blend, second)
    return outcome.extended({}, {"network": recipe}, second_dataset=scored)


def as_outcome(found: Findings, examples: Examples) -> Outcome:
    inputs = sorted(examples.inputs, key=lambda column: examples.asked.index(column.name))
    signature = Signature(inputs=map(variable_of, inputs), outputs=[variable_of(examples.target)])
    return replace(
        Outcome(**vars(found)),
        files={**found.files, **runs_file(examples.inputs)},
        signature=signature,
    )


def _network_method(options: TrainModelOptions) -> training.NetworkMethod | None:
    name, data = options.method, options.data
    given = {key: value for key, value in vars(options.network).items() if value or value == 0}
    if options.feed_volume_l and name != "whey":
        raise InputError(
            f"{option('feed_volume')} is only for the serial hybrid. Leave it out, or add "
            f"{option('method', 'whey')}."
        )
    if options.search and name not in ("network", "whey"):
        raise InputError(
            f"{option('search')} needs {option('method', 'network')} or {option('method', 'whey')}."
        )
    if name == "auto":
        if given:
            raise InputError(
                f"{option(next(iter(given)))} sets up one network, so add {option('method', 'network')}."
            )
        return None
    if "hidden" in given:
        given["hidden"] = tuple(given["hidden"])
    recipe = protocols.default_recipe(name, len({*data.inputs, data.time} - {""}))
    return training.NetworkMethod(name, replace(recipe, **given), options.search)


def _examples(table: Table, data: TrainingDataOptions, method: str) -> Examples:
    examples = examples_from(table, data)
    return training.normalised(examples) if method == "whey" else examples


def _second_module(options: TrainModelOptions, job: Job, first: Examples) -> Examples:
    """Reads the test dataset in the training data's units and levels."""
    table, data = job.table(options.test_dataset), options.data
    table = table.with_units({name: unit for name, unit in data.units.items() if table.has(name)})

    def here(name: str) -> str:
        return find_column(name, list(table.columns), table.source, any_unit=True) if name else ""

    asked = TrainingDataOptions(
        target=here(data.target),
        inputs=[here(column.name) for column in first.inputs],
        time=here(data.time),
        group=data.group if table.has(data.group) else "",
        # The roles were settled on the first table, and only its model is used.
        roles=[f"{here(column.name)}=other" for column in first.inputs],
    )
    second, values = _examples(table, asked, options.method), []
    for old, new in zip(
        [*first.inputs, first.target], [*second.inputs, second.target], strict=True
    ):
        if old.levels:
            values.append(old.numbers_of(new.levels)[new.values.astype(int)])
        else:
            unit = (new.unit and old.unit) or new.unit
            values.append(convert(new.values, new.unit, unit, f"Column {quoted(new.name)}"))
    x = one_hot(values[:-1], [len(column.levels) for column in first.inputs])
    problem = replace(second.problem, x=x, y=values[-1])
    return replace(second, problem=problem)
