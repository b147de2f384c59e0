"""What a job function is given, and what it returns."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from google.longrunning.operations_pb2 import Operation
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from retentate.core.arrays import Pixels
from retentate.core.formats import BULK_FILE, FORMAT_VERSION
from retentate.core.marks import how_read
from retentate.core.progress import Progress
from retentate.core.records import details_of, plain, require_known_type
from retentate.core.table import Table, columns_to_parquet
from retentate.declared.forms import RESULT_TYPES
from retentate.imaging.batch import Batch
from retentate.imaging.tiles import from_shard
from retentate.runtime.ledger import is_done
from retentate.runtime.manifests import reference_to
from retentate.runtime.operations import job_id_of
from retentate.runtime.platform import Platform
from retentate.runtime.provenance import code_digest
from retentate.runtime.status import error_of
from retentate.v1.catalog_pb2 import KIND_BATCH, KIND_DATASET, KIND_MODEL, KIND_RESULT, Item, Kind
from retentate.v1.jobs_pb2 import JobRecord, PartGroup
from retentate.v1.prediction_pb2 import Signature

_MAX_AWAITED = 16  # parts that a waiting job watches, so that its record stays small
_MAX_GROUPED = 64  # parts in a group, so that a kill loses little
GROUP_VALUES = "values of the group"


@dataclass(frozen=True)
class Outcome:
    """A job's product: a model if it has a signature, else a result.

    Attributes:
        details: One of the types in `retentate.declared.results`. It becomes result.json, and
            chooses the report and a model's predictor.
        headline: The answer in one sentence.
        tables: Each becomes NAME.parquet, and NAME.csv in a report.
        settings: Defaults that the job resolved, to store beside the request's own settings.
        files: Further files, such as a model's weights.
        bulk: The addresses of files that are stored already, by name.
        kind: What to store it as, if its signature does not say.
        simulated: Set if it is simulated even though its inputs are not.
        notes: What was skipped.
        origin: For an upload, where it came from.
        read: The table that it came from, for what was set aside or inferred in reading it.
        then: Called with the stored item, at least once, before the job counts as done.
    """

    details: Any
    headline: str
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    signature: Signature | None = None
    bulk: Mapping[str, str] = field(default_factory=dict)
    kind: Kind.ValueType | None = None
    simulated: bool = False
    notes: Sequence[str] = ()
    origin: str = ""
    read: Table | None = None
    then: Callable[[Item], None] = lambda item: None

    def extended(
        self, tables: Mapping[str, Mapping[str, Any]], settings: Mapping[str, Any], **details: Any
    ) -> "Outcome":
        return replace(
            self,
            details=replace(self.details, **details),
            tables={**self.tables, **tables},
            settings={**self.settings, **settings},
        )

    def stored_files(self) -> dict[str, bytes]:
        summary = {
            "format_version": FORMAT_VERSION,
            "headline": self.headline,
            **plain(self.details),
        }
        summary |= how_read(self.read) if self.read else {}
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


@dataclass(frozen=True)
class Job(Platform):
    """One attempt at a job. It notes the items that are read, for the manifest.

    `request` is the message as it was accepted, for passing parts of it on.
    """

    record: JobRecord
    request: Any
    progress: Progress
    _inputs: dict[tuple[int, str], Item] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return str(self.request.job.name)

    @property
    def seed(self) -> int:
        return int(self.request.job.seed)

    @property
    def project(self) -> str:
        """That of the first item read that is in one."""
        projects = (self.repository.labels.of(item).project for item in self._inputs.values())
        return next(filter(None, projects), "")

    def item(self, kind: Kind.ValueType, reference: str) -> Item:
        item = self._inputs[kind, reference] = self.repository.get(kind, reference, pinned=True)
        if kind != KIND_DATASET:
            require_known_type(item.type, item.type_version)
        return item

    def details(self, item: Item) -> Any:
        return details_of(item.type, self.repository.result(item))

    def table(self, reference: str, units: Mapping[str, str] | None = None) -> Table:
        stored = self.repository.read(self.item(KIND_DATASET, reference), "table.parquet")
        return Table.from_parquet(stored).with_units(units or {})

    def batch(self, reference: str) -> Batch:
        return self.repository.batch(self.item(KIND_BATCH, reference))

    def pixels(self, shard_sha256: str) -> Pixels:
        return from_shard(self.repository.read_blob(shard_sha256))

    def parts(
        self,
        method: str,
        requests: Sequence[Message],
        step: str,
        progress: tuple[float, float],
        sizes: Sequence[float] = (),
    ) -> list[dict[str, Any]]:
        """Queues a part for each request, for any replica, and returns their values once all end.

        A part that some earlier job finished with the same code is not run again. `sizes` may give
        each one's work, as a share of what is worth a part of its own, and smaller ones are grouped.
        """
        code = code_digest(self.service)
        records = [
            self.ledger.submit_part(self.record, method, request, code)
            for request in (_grouped(requests, sizes) if sizes else requests)
        ]
        values = (MessageToDict(record.value) for record in _ended(records, step, progress))
        return [own for value in values for own in value.get(GROUP_VALUES, [value])]

    def outcome_of(self, operation: Operation, step: str, progress: float) -> Item:
        """Returns what another service's operation stored, once it has ended."""
        record = self.ledger.get(job_id_of(operation))
        return _ended([record], step, (progress, progress))[0].item

    def draft(self, outcome: Outcome) -> Item:
        message = type(outcome.details).__name__
        type_ = next(name for name, (own, _) in RESULT_TYPES.items() if own == message)
        return Item(
            kind=outcome.kind or (KIND_RESULT if outcome.signature is None else KIND_MODEL),
            notes=plain(outcome.notes),
            origin=outcome.origin,
            type=type_,
            type_version=RESULT_TYPES[type_][1],
            description=outcome.headline,
            signature=outcome.signature,
            inputs=list(map(reference_to, self._inputs.values())),
            simulated=outcome.simulated or any(item.simulated for item in self._inputs.values()),
        )


def scratch_prefix(job_id: str) -> str:
    return f"scratch/{job_id}/"


def _grouped(requests: Sequence[Message], sizes: Sequence[float]) -> Iterator[Message]:
    """A request's own checksum decides whether it ends its group, so a new one changes only one group."""
    group = PartGroup()
    for request, size in zip(requests, sizes, strict=True):
        if size >= 1:
            yield from [group, request] if group.requests else [request]
            group = PartGroup()
            continue
        group.requests.add().Pack(request, deterministic=True)
        luck = zlib.crc32(group.requests[-1].value) / 2**32
        if luck < size or len(group.requests) == _MAX_GROUPED:
            yield group
            group = PartGroup()
    yield from [group] if group.requests else []


def _ended(records: list[JobRecord], step: str, progress: tuple[float, float]) -> list[JobRecord]:
    for record in records:
        if record.HasField("error"):
            raise error_of(record.error)
    if pending := [record.id for record in records if not is_done(record)]:
        # Queues keep order, so a sample that ends with the last is enough to wait for.
        sample = pending[:: -(len(pending) // _MAX_AWAITED + 1)][::-1]
        start = progress[1] - (progress[1] - progress[0]) * len(pending) / len(records)
        raise Waiting(sample, step, (start, progress[1]))
    return records
