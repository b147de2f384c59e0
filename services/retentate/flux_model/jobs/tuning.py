"""The TuneNetwork job: the bioreactor paper's ten steps."""

from typing import Any

import numpy as np

from retentate.core.parallel import in_parallel
from retentate.core.progress import Progress, stage
from retentate.declared.options import TuneNetworkOptions
from retentate.declared.results import Phase, TrialSetting, TuningStudy
from retentate.flux_model.domain.learning import protocols, tuning
from retentate.flux_model.domain.learning.blend import Blend
from retentate.flux_model.domain.learning.learners import on_model_scale
from retentate.flux_model.domain.learning.problem import Problem
from retentate.flux_model.domain.learning.selection import Validation, select
from retentate.flux_model.domain.learning.splits import Fold, Plan
from retentate.flux_model.domain.learning.terms import Term
from retentate.flux_model.domain.learning.training import baseline_errors
from retentate.flux_model.jobs.experiments import Finding, run_experiment
from retentate.flux_model.jobs.trained import trained_outcome
from retentate.flux_model.jobs.trials import Trials, described, prepared
from retentate.nn.training import Recipe, train
from retentate.runtime.job import Job, Outcome, columns_of
from retentate.v1.catalog_pb2 import KIND_DATASET
from retentate.v1.flux_model_pb2 import TuningTrial

_EXPECTED_TRIALS = {"rsm": 35, "paper": 66, "ovat": 120}
# A trainer whose best trial is this many times worse than the best of all is not worth confirming.
_MAX_ERROR_RATIO = 1.5  # chosen by judgement
_RANDOM_SPLIT_CAUTION = (
    "Random rows were withheld, as asked. If neighbouring rows are alike, that flatters the error."
)


def tune_network(options: TuneNetworkOptions, job: Job) -> Outcome:
    method, seed = options.method, job.seed
    examples, split = prepared(job, options.data, seed, random=options.random_split)
    template = TuningTrial(
        data=job.request.data, split_seed=seed, random_split=options.random_split
    )
    trials = Trials(job, template, _EXPECTED_TRIALS[method])

    simulated = job.item(KIND_DATASET, options.data.dataset).simulated
    experiments = tuning.EXPERIMENTS.get(method, ())
    findings = [run_experiment(e, trials, job, simulated=simulated) for e in experiments]
    recipe, confirmed = (
        _confirm(findings, trials) if findings else (tuning.one_at_a_time(trials.run), [])
    )

    count = tuning.ENSEMBLE if method == "rsm" else 1
    progress = stage(job.progress, 0.9, 0.97, "Retraining and testing")
    plan, blend, validation, phases = _retrain(
        examples.problem, split, recipe, count, seed, progress
    )
    study = TuningStudy(
        method,
        split.how,
        surfaces=[finding.surface for finding in findings],
        confirmed=[TrialSetting(**row) for row in confirmed],
        chosen=TrialSetting(**described(recipe)),
        trials=len(trials.rows),
        networks=count,
        phases=phases,
    )
    cautions = examples.notes + [_RANDOM_SPLIT_CAUTION] * options.random_split
    baselines = baseline_errors(
        examples.problem, plan, seed, stage(job.progress, 0.97, 0.99, "Baselines")
    )
    outcome = trained_outcome(examples, plan, blend, validation, seed, "tuned", baselines)
    return outcome.extended(
        {"trials": columns_of(trials.rows)}, {}, tuning=study, cautions=cautions
    )


def _confirm(findings: list[Finding], trials: Trials) -> tuple[Recipe, list[dict[str, Any]]]:
    """Tries each predicted optimum and best trial afresh, since selection biases both errors low."""
    least = min(finding.best_msecv for finding in findings)
    contenders: dict[Recipe, dict[str, Any]] = {}
    for finding in findings:
        if finding.best_msecv <= _MAX_ERROR_RATIO * least:
            contenders.setdefault(
                finding.predicted,
                {"source": "surface's optimum", "expected_msecv": finding.predicted_msecv},
            )
            contenders.setdefault(
                finding.best_tried, {"source": "best trial", "expected_msecv": finding.best_msecv}
            )
    repeated = [recipe for recipe in contenders for _ in range(tuning.CONFIRMATIONS)]
    means = np.array(trials.run("confirmation", repeated)).reshape(len(contenders), -1).mean(axis=1)
    rows = [
        described(recipe) | origin | {"confirmed_msecv": mean}
        for (recipe, origin), mean in zip(contenders.items(), means, strict=True)
    ]
    return list(contenders)[means.argmin()], rows


def _retrain(
    problem: Problem, split: tuning.Split, recipe: Recipe, count: int, seed: int, progress: Progress
) -> tuple[Plan, Blend, Validation, list[Phase]]:
    """Tests networks trained on the 60%, and then trains the stored ones on all rows."""

    def fitted(rows: Problem, report: Progress) -> list[Term]:
        runs = in_parallel(
            lambda number, inner: train(
                rows.x, rows.y[:, None], recipe, count * seed + number, None, inner
            ),
            range(count),
            report,
        )
        return [Term("network", run.network.to_arrays()) for run in runs]

    def averaged(networks: list[Term], rows: Problem) -> dict[str, list[Term]]:
        share = np.array([1 / count])
        return {
            "network": [on_model_scale(term, rows).with_arrays(share=share) for term in networks]
        }

    known = problem.take(split.training)
    tested = fitted(known, stage(progress, 0, 0.4, "Testing"))
    predicted, scale = (
        np.mean([term.at(problem.x) for term in tested], axis=0),
        float(np.ptp(known.y)),
    )
    phases = [
        protocols.phase_of(name, problem.y[rows], predicted[rows], scale or 1.0)
        for name, rows in (("training", split.training), ("test", split.test))
    ]
    # In parts, so that the interval's coverage can be checked on rows that did not size it.
    plan = Plan(
        f"test-{split.how}",
        [
            Fold(split.training, part)
            for part in np.array_split(split.test, min(4, len(split.test)))
        ],
    )
    blend, validation = select(
        problem,
        plan,
        lambda rows, _: averaged(tested, known),
        stage(progress, 0.4, 1, "Retraining"),
        lambda rows, report: averaged(fitted(rows, report), rows),
    )
    return plan, blend, validation, phases
