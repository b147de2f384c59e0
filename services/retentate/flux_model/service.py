"""The flux-model service."""

from retentate.flux_model.predictors import LOADERS
from retentate.runtime.platform import Platform
from retentate.runtime.prediction import PredictApi
from retentate.runtime.registry import Service, imported_when_run


def create(platform: Platform) -> Service:
    trial = imported_when_run("retentate.flux_model.jobs.trials.run_trial")
    return Service((PredictApi(platform.repository, LOADERS),), {"RunTrial": trial})
