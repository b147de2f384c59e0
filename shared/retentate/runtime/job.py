"""What a job function is given, and what it returns."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from importlib.metadata import version as installed_version
from typing import Any

import numpy as np
from google.longrunning.operations_pb2 import Operation
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from retentate.core.arrays import Pixels
from retentate.core.formats import BULK_FILE, FORMAT_VERSION
from retentate.core.progress import Progress
from retentate.core.table import Table, columns_to_parquet
from retentate.imaging.batch import INDEX_FILE, Batch
from retentate.imaging.tiles import from_shard
from retentate.runtime.ledger import is_done
from retentate.runtime.platform import Platform
from retentate.runtime.repository import reference_to
from retentate.runtime.status import error_of
from retentate.v1.catalog_pb2 import KIND_BATCH, KIND_DATASET, KIND_MODEL, KIND_RESULT, Item, Kind
from retentate.v1.jobs_pb2 import JobRecord
from retentate.v1.prediction_pb2 import Signature

_MAX_AWAITED = 16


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
        bulk: The addresses of files that are stored already, by name.
        kind: What to store it as, if its signature does not say.
        simulated: Set if it is simulated even though its inputs are not.
        notes: What was skipped.
        then: Called with the stored item, at least once, before the job counts as done.
    """

    type: str
    headline: str
    summary: Mapping[str, Any]
    tables: Mapping[str, Mapping[str, Any]]
    settings: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    signature: Signature | None = None
    bulk: Mapping[str, str] = field(default_factory=dict)
    kind: Kind.ValueType | None = None
    simulated: bool = False
    notes: Sequence[str] = ()
    then: Callable[[Item], None] = lambda item: None

    def extended(
        self,
        summary: Mapping[str, Any],
        tables: Mapping[str, Mapping[str, Any]],
        settings: Mapping[str, Any],
    ) -> "Outcome":
        return replace(
            self,
            summary={**self.summary, **summary},
            tables={**self.tables, **tables},
            settings={**self.settings, **settings},
        )

    def stored_files(self) -> dict[str, bytes]:
        summary = {"format_version": FORMAT_VERSION, "headline": self.headline, **self.summary}
        bulk = {"format_version": FORMAT_VERSION, "files": self.bulk}
        return {
            **({BULK_FILE: json.dumps(bulk).encode()} if self.bulk else {}),
            "result.json": json.dumps(plain(summary), allow_nan=False).encode(),
            **{f"{name}.parquet": columns_to_parquet(rows) for name, rows in self.tables.items()},
            **self.files,
        }


class Waiting(Exception):  # noqa: N818
    """Raised by a job that needs others to end first. It is then run again from the top."""

    def __init__(self, job_ids: list[str], step: str, progress: tuple[float, float]) -> None:
        self.job_ids, self.step, self.progress = job_ids, step, progress


class Job:
    """One attempt at a job. It notes the items that are read, for the manifest."""

    def __init__(self, platform: Platform, record: JobRecord, progress: Progress) -> None:
        self.id = record.id
        self.progress = progress
        # A prefix for objects that outlive an attempt. They are deleted when the job ends.
        self.scratch = scratch_prefix(record.id)
        self.platform, self.peers = platform, platform.peers
        self.repository = platform.repository
        self.objects, self.events = platform.objects, platform.events
        self._ledger = platform.ledger
        self._record = record
        self._inputs: dict[tuple[int, str], Item] = {}

    def item(self, kind: Kind.ValueType, reference: str) -> Item:
        self._inputs[kind, reference] = self.repository.get(kind, reference, pinned=True)
        return self._inputs[kind, reference]

    def table(self, reference: str) -> Table:
        dataset = self.item(KIND_DATASET, reference)
        return Table.from_parquet(self.repository.read(dataset, "table.parquet"))

    def batch(self, reference: str) -> Batch:
        return Batch.from_json(self.repository.read(self.item(KIND_BATCH, reference), INDEX_FILE))

    def pixels(self, shard_sha256: str) -> Pixels:
        return from_shard(self.repository.read_blob(shard_sha256))

    def parts(
        self, method: str, requests: Sequence[Message], step: str, progress: tuple[float, float]
    ) -> list[dict[str, Any]]:
        """Queues a part for each request, for any replica, and returns their values once all end.

        A part that some earlier job finished is not run again.
        """
        version = installed_version("retentate").encode()
        keys = (hashlib.sha256(version + r.SerializeToString(deterministic=True)) for r in requests)
        records = [
            self._ledger.submit_part(self._record, method, request, key.hexdigest())
            for request, key in zip(requests, keys, strict=True)
        ]
        return [MessageToDict(record.value) for record in _ended(records, step, progress)]

    def outcome_of(self, operation: Operation, step: str, progress: float) -> Item:
        """Returns what another service's operation stored, once it has ended."""
        record = self._ledger.get(operation.name.rpartition("/")[2])
        return _ended([record], step, (progress, progress))[0].item

    def draft(self, outcome: Outcome) -> Item:
        return Item(
            kind=outcome.kind or (KIND_RESULT if outcome.signature is None else KIND_MODEL),
            notes=outcome.notes,
            type=outcome.type,
            description=outcome.headline,
            signature=outcome.signature,
            inputs=list(map(reference_to, self._inputs.values())),
            simulated=outcome.simulated or any(item.simulated for item in self._inputs.values()),
        )


def scratch_prefix(job_id: str) -> str:
    return f"scratch/{job_id}/"


def _ended(records: list[JobRecord], step: str, progress: tuple[float, float]) -> list[JobRecord]:
    for record in records:
        if record.HasField("error"):
            raise error_of(record.error.code, record.error.message)
    if pending := [record.id for record in records if not is_done(record)]:
        # Queues keep order, so a sample that ends with the last is enough to wait for.
        sample = pending[:: -(len(pending) // _MAX_AWAITED + 1)][::-1]
        start = progress[1] - (progress[1] - progress[0]) * len(pending) / len(records)
        raise Waiting(sample, step, (start, progress[1]))
    return records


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
