"""A generator as it is stored, with what ties it to its batch."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import torch

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.parallel import core_count
from retentate.core.table import read_parquet
from retentate.image_gan.devices import chosen_device
from retentate.image_gan.domain.generator import Generator, GeneratorConfig
from retentate.image_gan.domain.trainer import tensor_bytes
from retentate.runtime.channels import CALL_TIMEOUT_S
from retentate.runtime.job import Job
from retentate.runtime.status import typed_errors
from retentate.v1.catalog_pb2 import KIND_MODEL
from retentate.v1.image_analytics_pb2 import AnalyzeBatchRequest, Detection
from retentate.v1.image_analytics_pb2_grpc import ImageAnalyticsServiceStub
from retentate.v1.jobs_pb2 import JobOptions

_ORIGIN = "model/origin.json"
_CONFIG = "model/blueprint.json"
_WEIGHTS = "model/weights.safetensors"


@dataclass(frozen=True)
class Origin:
    """`trained_shards` names the images that it learnt from, and `detection` is how they were counted."""

    batch: str
    condition: str
    unit: str
    pixel_size_nm: float | None
    detection: dict[str, str]
    trained_shards: list[str]


@dataclass(frozen=True)
class StoredGenerator:
    generator: Generator
    origin: Origin

    def files(self) -> dict[str, bytes]:
        return {
            _ORIGIN: json.dumps({"format_version": FORMAT_VERSION, **asdict(self.origin)}).encode(),
            _CONFIG: self.generator.config.to_json(),
            _WEIGHTS: tensor_bytes(self.generator.network.state_dict()),
        }

    @classmethod
    def open(cls, reference: str, job: Job) -> "StoredGenerator":
        if (model := job.item(KIND_MODEL, reference)).type != "generator":
            raise InputError("Give the name of one generator. To make one, use `gan train`.")
        torch.set_num_threads(core_count())
        origin = json.loads(job.repository.read(model, _ORIGIN))
        del origin["format_version"]
        config = GeneratorConfig.from_json(job.repository.read(model, _CONFIG))
        generator = Generator.load(config, job.repository.read(model, _WEIGHTS))
        generator.network.to(chosen_device())
        return cls(generator, Origin(**origin))


def batch_particles(
    batch: str, detection: Detection, name: str, job: Job
) -> tuple[dict[str, Floats], dict[str, float | None]]:
    """Has image-analytics find a batch's particles, and waits for it without holding a worker.

    Returns, by file, the particles (n, 3) as x, y and diameter, and the diameter sought; all in pixels.
    """
    options = JobOptions(
        name=f"{name[:90]}-particles", request_id=job.id + ("-sized" if detection.diameter else "")
    )
    request = AnalyzeBatchRequest(job=options, batch=batch, detection=detection, ungrouped=True)
    with typed_errors():
        operation = ImageAnalyticsServiceStub(job.peers.to("image-analytics")).AnalyzeBatch(
            request, timeout=CALL_TIMEOUT_S
        )
    analysis = job.outcome_of(operation, "Finding the particles", 0.01)
    table = read_parquet(job.repository.read(analysis, "particles.parquet"))
    images = read_parquet(job.repository.read(analysis, "images.parquet"))
    rows = np.column_stack([table[name].to_numpy() for name in ("x_px", "y_px", "diameter_px")])
    files, sought_px = images["file"].to_pylist(), images["sought_diameter_px"].to_pylist()
    particles = np.split(rows, np.cumsum(images["count"])[:-1])
    return dict(zip(files, particles, strict=True)), dict(zip(files, sought_px, strict=True))
