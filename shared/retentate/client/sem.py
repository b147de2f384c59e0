"""The sem commands. Quantities are text with a unit, such as "0.5 um" or "8 px"."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack, cast

from retentate.client.batches import Batches, BatchOptions, Images
from retentate.client.datasets import Data, Datasets
from retentate.client.jobs import Jobs, job_options
from retentate.client.requests import build
from retentate.client.result import Result
from retentate.client.watching import complete_batches
from retentate.core.errors import InputError
from retentate.core.files import write_many
from retentate.runtime.channels import TRANSFER_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1 import image_analytics_pb2
from retentate.v1.image_analytics_pb2 import Detection
from retentate.v1.image_analytics_pb2_grpc import ImageAnalyticsServiceStub


class DetectionOptions(BatchOptions, total=False):
    """How to find particles; see docs/sem.md."""

    detector: str
    diameter: str
    pixel_size: str
    polarity: str


def split_detection(options: DetectionOptions) -> tuple[Detection, BatchOptions]:
    own = Detection.DESCRIPTOR.fields_by_name
    rest = cast(BatchOptions, {key: value for key, value in options.items() if key not in own})
    return build(Detection, **{key: value for key, value in options.items() if key in own}), rest


class Sem:
    def __init__(
        self, channels: Channels, datasets: Datasets, batches: Batches, jobs: Jobs
    ) -> None:
        self._channels = channels
        self._datasets = datasets
        self._batches = batches
        self._jobs = jobs

    def analyze(
        self,
        images: Images,
        *,
        conditions: Sequence[str] = (),
        clusters: str = "",
        feed_volume: str = "",
        area: str = "",
        particle_density: str = "",
        counts: "Data | None" = None,
        name: str = "",
        seed: int = 0,
        **options: Unpack[DetectionOptions],
    ) -> Result:
        """Counts the particles in each image, and judges how they are spread."""
        detection, reading = split_detection(options)
        request = build(
            image_analytics_pb2.AnalyzeBatchRequest,
            job=job_options(name, seed),
            detection=detection,
            conditions=conditions,
            clusters=clusters,
            feed_volume=feed_volume,
            area=area,
            particle_density=particle_density,
            counts=None if counts is None else self._datasets.reference(counts, ["count"], {}),
        )
        request.batch = self._batches.reference(images, reading, name)
        return self._jobs.run(self._stub.AnalyzeBatch, request)

    def adapt(
        self,
        clean: Images,
        *,
        steps: int = 0,
        name: str = "",
        seed: int = 0,
        **options: Unpack[DetectionOptions],
    ) -> Result:
        """Stores a detector that has learnt to ignore this clean membrane. Pass its name as `detector`."""
        detection, reading = split_detection(options)
        request = build(
            image_analytics_pb2.AdaptDetectorRequest,
            job=job_options(name, seed),
            detection=detection,
            steps=steps,
        )
        request.batch = self._batches.reference(clean, reading)
        return self._jobs.run(self._stub.AdaptDetector, request)

    def tiles(
        self,
        images: Images,
        folder: str | Path,
        *,
        clahe: bool = False,
        mark: bool = False,
        size_px: int = 0,
        **options: Unpack[DetectionOptions],
    ) -> list[Path]:
        """Saves each image's 16 tiles. The paper's are `clahe=True, mark=True, size_px=200`."""
        detection, reading = split_detection(options)
        request = build(
            image_analytics_pb2.ExportTilesRequest,
            clahe=clahe,
            mark=mark,
            size_px=size_px,
            detection=detection,
        )
        request.batch = self._batches.reference(images, reading)
        with typed_errors():
            pieces = self._stub.ExportTiles(request, timeout=TRANSFER_TIMEOUT_S)
            tiles = itertools.groupby(pieces, lambda piece: Path(piece.name).name)
            return write_many(
                Path(folder), ((name, b"".join(p.data for p in group)) for name, group in tiles)
            )

    def watch(
        self,
        folder: str | Path,
        *,
        quiet_s: float = 10.0,
        ignore: Path | None = None,
        **options: Any,
    ) -> Iterator[tuple[str, Result | InputError]]:
        """Analyses each batch in a folder once it is complete, and again when it changes, for ever.

        Yields the batch's name with its result, or with what is wrong with it. `options` are those
        of `analyze`, and files under `ignore` are not looked at.
        """
        reading: Any = {
            key: options.pop(key) for key in list(options) if key in BatchOptions.__annotations__
        }
        for name, files in complete_batches(Path(folder), quiet_s, ignore):
            try:
                batch = self._batches.upload_files(files, name, **reading)
                yield name, self.analyze(f"{batch.name}@{batch.version}", **options)
            except InputError as error:
                yield name, error

    @property
    def _stub(self) -> ImageAnalyticsServiceStub:
        return ImageAnalyticsServiceStub(self._channels.to("image-analytics"))
