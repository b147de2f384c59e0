"""The AugmentDesign job."""

from dataclasses import replace

import numpy as np

from retentate.core.wording import counted
from retentate.declared.options import AugmentDesignOptions
from retentate.rsm_designer.domain.augmentation import augmented
from retentate.rsm_designer.domain.experiment import experiment_from
from retentate.rsm_designer.domain.sheet import run_sheet
from retentate.rsm_designer.jobs.design import described
from retentate.runtime.job import Job, Outcome


def augment_design(options: AugmentDesignOptions, job: Job) -> Outcome:
    table = job.table(options.dataset, options.units)
    experiment = experiment_from(
        table, options.factors, options.responses, options.block, options.constraints
    )
    design, notes = augmented(experiment, options, job.seed, job.progress)
    names = [r.name for r in experiment.responses]
    added = len(design.settings) - len(experiment.rows)
    sheet = run_sheet(design, experiment.factors, names, experiment.constraints)
    for response in experiment.responses:
        sheet[response.name] = np.r_[response.values, np.full(added, np.nan)]
    if unmade := len(table.rows) - len(experiment.rows):
        notes.append(f"Rows with no result, which were left out: {unmade}.")
    result, tables = described(design, experiment.factors, names, experiment.constraints, notes)
    return Outcome(
        replace(result, kind=f"augmented with {options.add} runs"),
        (
            f"The sheet adds {counted(added, f'{options.add} run')} to the "
            f"{len(experiment.rows)} that were made."
        ),
        {"run_sheet": sheet, **tables},
        {"model": design.model},
        read=experiment.table,
    )
