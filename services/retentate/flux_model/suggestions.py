"""The call that says which analyses suit a dataset."""

import numpy as np

from retentate.core.table import Table
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_DATASET
from retentate.v1.flux_model_pb2 import SuggestAnalysesRequest, SuggestedAnalyses

_LOOKED_AT_ROWS = 100_000  # more than a bench run has, and few enough for a page to wait for


class SuggestionApi:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def suggest_analyses(self, request: SuggestAnalysesRequest) -> SuggestedAnalyses:
        # Imported here, so that a service which only predicts is spared it.
        from retentate.flux_model.domain.suitability import suited_commands

        item = self._repository.get(KIND_DATASET, request.dataset)
        table = Table.from_parquet(self._repository.read(item, "table.parquet"))
        head = table.take(np.arange(min(len(table.rows), _LOOKED_AT_ROWS)))
        head = head.with_units(request.units).with_roles(request.roles)
        return SuggestedAnalyses(
            commands=suited_commands(head, is_several=request.is_one_of_several)
        )
