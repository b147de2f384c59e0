"""The flux-model service."""

import functools
import threading
from typing import Any

from retentate.core.settings import load_settings
from retentate.flux_model.predictors import LOADERS
from retentate.flux_model.suggestions import SuggestionApi
from retentate.runtime.loading import Service, imported_when_run
from retentate.runtime.platform import Platform
from retentate.runtime.prediction import PredictApi


class _LateMonitorApi:
    """Imports the monitors at their first call, so that other commands start sooner."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    @functools.cached_property
    def _api(self) -> object:
        from retentate.flux_model.monitors.api import MonitorApi

        return MonitorApi(self._platform)

    def __getattr__(self, call: str) -> Any:
        if "monitor" not in call and call != "append_readings":
            raise AttributeError(call)
        return getattr(self._api, call)


def create(platform: Platform) -> Service:
    def watch(stopping: threading.Event) -> None:
        from retentate.flux_model.monitors.watch import Watch

        Watch(platform, load_settings(), stopping).run()

    trial = imported_when_run("retentate.flux_model.jobs.trials.run_trial")
    apis = PredictApi(platform.repository, LOADERS), SuggestionApi(platform.repository)
    return Service((*apis, _LateMonitorApi(platform)), {"RunTrial": trial}, watch)
