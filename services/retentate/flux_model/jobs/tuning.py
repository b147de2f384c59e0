"""The TuneNetwork job: the bioreactor paper's ten steps."""

from retentate.core.progress import stage
from retentate.core.table import columns_of
from retentate.declared.options import TuneNetworkOptions
from retentate.declared.results import TrialSetting, TuningStudy
from retentate.flux_model.domain.learning import tuning
from retentate.flux_model.domain.learning.confirmation import confirm, described, retrain
from retentate.flux_model.domain.learning.findings import trained_findings
from retentate.flux_model.domain.learning.training import baseline_errors
from retentate.flux_model.jobs.experiments import run_experiment
from retentate.flux_model.jobs.training import as_outcome
from retentate.flux_model.jobs.trials import Trials, prepared
from retentate.runtime.job import Job, Outcome
from retentate.v1.catalog_pb2 import KIND_DATASET
from retentate.v1.flux_model_pb2 import TuningTrial

_EXPECTED_TRIALS = {"rsm": 35, "paper": 66, "ovat": 120}
_RANDOM_SPLIT_CAUTION = (
    "Random rows were withheld, as you asked. If neighbouring rows are alike, the error on new "
    "data will be larger than this one."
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
        confirm(findings, trials.run) if findings else (tuning.one_at_a_time(trials.run), [])
    )

    count = 5 if method == "rsm" else 1  # the default averages several networks
    progress = stage(job.progress, 0.9, 0.97, "Retraining and testing")
    plan, blend, validation, phases = retrain(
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
    outcome = as_outcome(
        trained_findings(examples, plan, blend, validation, seed, "tuned", baselines), examples
    )
    return outcome.extended(
        {"trials": columns_of(trials.rows)}, {}, tuning=study, cautions=cautions
    )
