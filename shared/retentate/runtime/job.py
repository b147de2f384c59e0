"""What a job function is given, and what it returns."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from typing import Any

import numpy as np

from retentate.core.formats import FORMAT_VERSION
from retentate.core.progress import Progress
from retentate.core.table import Table, columns_to_parquet
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_DATASET, KIND_MODEL, KIND_RESULT, Item
from retentate.v1.prediction_pb2 import Signature


@dataclass(frozen=True)
class Outcome:
    """A job's product: a model if it has a signature, else a result.

    Attributes:
        type: Chooses the report, and for a model the predictor.
        headline: The answer in one sentence.
        summary: Becomes result.json. May hold dataclasses and arrays.
        tables: Each becomes NAME.parquet, and NAME.csv in a report.
        settings: Defaults that the job resolved, to store beside the request's own settings.
        files: Further files, such as a model's weights.
    """

    type: str
    headline: str
    summary: Mapping[str, Any]
    tables: Mapping[str, Mapping[str, Any]]
    settings: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    signature: Signature | None = None

    def stored_files(self) -> dict[str, bytes]:
        summary = {"format_version": FORMAT_VERSION, "headline": self.headline, **self.summary}
        return {
            "result.json": json.dumps(plain(summary), allow_nan=False).encode(),
            **{f"{name}.parquet": columns_to_parquet(rows) for name, rows in self.tables.items()},
            **self.files,
        }


class Job:
    """One attempt at a job. It notes the datasets that are read, for the manifest."""

    def __init__(self, repository: Repository, progress: Progress) -> None:
        self.progress = progress
        self._repository = repository
        self._inputs: dict[str, Item] = {}

    def table(self, reference: str) -> Table:
        self._inputs[reference] = dataset = self._repository.get(KIND_DATASET, reference)
        return Table.from_parquet(self._repository.read(dataset, "table.parquet"))

    def draft(self, outcome: Outcome) -> Item:
        return Item(
            kind=KIND_RESULT if outcome.signature is None else KIND_MODEL,
            type=outcome.type,
            description=outcome.headline,
            signature=outcome.signature,
            inputs=list(self._inputs),
            simulated=any(dataset.simulated for dataset in self._inputs.values()),
        )


def columns_of(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Turns rows, of which there must be one, into a table for an Outcome."""
    return {name: [row[name] for row in rows] for name in rows[0]}


def plain(value: Any) -> Any:
    """Returns a value as JSON can hold it. A number that is not finite becomes null."""
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
