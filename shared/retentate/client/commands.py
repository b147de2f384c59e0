"""The commands, as methods."""

import atexit
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from pydantic import SecretStr

from retentate.client.analyses import Analyses
from retentate.client.batches import Batches
from retentate.client.catalog import Catalog, Library, Results
from retentate.client.connection import connect, is_embedded
from retentate.client.datasets import Data, Datasets
from retentate.client.distill import Distill, front_tables
from retentate.client.exploring import Exploring
from retentate.client.jobs import Jobs
from retentate.client.monitors import Monitors
from retentate.client.prediction import predict_table
from retentate.client.result import Result
from retentate.client.watching import Sem
from retentate.core.errors import InputError, NotFoundError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.progress import Progress, ignore_progress
from retentate.core.settings import load_settings
from retentate.declared.methods import (
    ClientMethods,
    FluxMethods,
    GanMethods,
    ReadOptions,
    RsmMethods,
)
from retentate.runtime.registry import SERVICES
from retentate.runtime.remote_model import require_predictor
from retentate.v1.catalog_pb2 import KIND_CORRECTIONS, KIND_MODEL, KIND_RESULT

if TYPE_CHECKING:
    import pandas as pd


class Commands(ClientMethods):
    """All of `Client` but the demo, which is built on this."""

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        home: str | Path | None = None,
        progress: Progress = ignore_progress,
    ) -> None:
        changes: dict[str, Any] = {}
        if server or home:
            changes = {f"{name.replace('-', '_')}_server": "" for name in SERVICES}
            changes["server"] = server or ""
        if home:
            changes["home"] = Path(home)
        if token is not None:
            changes["token"] = SecretStr(token)
        settings = load_settings().model_copy(update=changes)
        self.embedded = is_embedded(settings)
        self._channels, close = connect(settings)
        self._close = close
        atexit.register(close)
        self.data = Datasets(self._channels, progress)
        self.models = Results(self._channels, KIND_MODEL, partial(front_tables, self._channels))
        self.results = Results(self._channels, KIND_RESULT)
        self.corrections = Catalog(self._channels, KIND_CORRECTIONS)
        self.library = Library(self._channels)
        self.jobs = Jobs(self._channels, self.models, progress)
        self.batches = Batches(self._channels, self.data, self.jobs, progress)
        super().__init__(run := Analyses(self._channels, self.data, self.batches, self.jobs).run)
        self.flux, self.rsm, self.gan = FluxMethods(run), RsmMethods(run), GanMethods(run)
        self.sem, self.distill = Sem(run, self.batches), Distill(run, self._channels)
        self.monitors = Monitors(self._channels, is_embedded=self.embedded)
        self.exploring = Exploring(self._channels, self.jobs)

    def predict(
        self, model: str | Result, points: Data, **options: Unpack[ReadOptions]
    ) -> "pd.DataFrame":
        """Returns the inputs, each output X with X_low and X_high (95%), and two cautions.

        `extrapolated` marks an input beyond its range, and `far_from_runs` a point that no run came near.
        """
        item = (
            model.item if isinstance(model, Result) else self.models.get(model, without_label=True)
        )
        needed = [variable.name for variable in require_predictor(item).signature.inputs]
        return predict_table(self._channels, item, self.data.table(points, needed, options))

    def open(self, reference: str, kind: str = "") -> Result:
        """Returns the model of this name or, if there is none, the result, or else the batch.

        `kind` is `model`, `result` or `batch`, to look only among those.
        """
        catalogs = {"model": self.models, "result": self.results, "batch": self.batches}
        if kind and kind not in catalogs:
            raise InputError(
                f"{option('kind')} must be model, result or batch, not {quoted(kind)}."
            )
        if kind:
            return catalogs[kind].open(reference)
        hint = ""
        for catalog in catalogs.values():
            try:
                return catalog.open(reference)
            except NotFoundError as error:
                hint = hint or error.hint
        raise NotFoundError(f"There is no model, result or batch {quoted(reference)}.", hint)

    def close(self) -> None:
        atexit.unregister(self._close)
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
