"""The AnalyseSteps job."""

from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.options import AnalyseStepsOptions
from retentate.declared.results import StepsResult
from retentate.flux_model.domain.logs.pressure_log import pressure_log
from retentate.flux_model.domain.plant import step_test
from retentate.flux_model.jobs.pressures import in_unit, labels
from retentate.runtime.job import Job, Outcome


def analyse_steps(options: AnalyseStepsOptions, job: Job) -> Outcome:
    log = pressure_log(job.table(options.log.dataset, options.log.units), options.log)
    log = step_test.from_no_flow(log)
    threshold = step_test.DEFAULT_THRESHOLD_BAR_MIN if log.tmp_unit else None
    if options.threshold:
        threshold = in_unit(options.threshold, log.tmp_unit and "bar/min", option("threshold"))
    test = step_test.analyse_steps(log, threshold, timed=bool(log.time_zero))
    above, below = test.critical_flux.above, test.critical_flux.below
    unit = f" {log.flux_unit}".rstrip()
    if above is None:
        headline = f"The critical flux is below the first step, {figure(below)}{unit}."
    elif below is None:
        headline = f"The critical flux is above the highest step, {figure(above)}{unit}."
    else:
        headline = f"The critical flux is between {figure(above)} and {figure(below)}{unit}."
    if test.limiting_flux:
        headline += f" The limiting flux is {figure(test.limiting_flux.value)}{unit}."
    result = StepsResult(
        *labels(options.log, log),
        stepped=test.stepped,
        judged_by=test.judged_by,
        threshold_per_min=threshold,
        critical_flux=test.critical_flux,
        limiting_flux=test.limiting_flux,
    )
    return Outcome(result, headline, {"steps": test.steps, "curve": test.curve}, read=log.table)
