"""The AdaptDetector job."""

import numpy as np
import torch

from retentate.core.arrays import Pixels
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.options import AdaptDetectorOptions
from retentate.declared.results import BeforeAndAfter, DetectorResult
from retentate.image_analytics.detectors import WEIGHTS_FILE, Detector, is_dark
from retentate.image_analytics.domain.detector import inference, scenes
from retentate.image_analytics.domain.detector.adaptation import adapt
from retentate.image_analytics.domain.detector.inference import DIAMETER_PX
from retentate.image_analytics.domain.detector.network import Network
from retentate.image_analytics.jobs.sizing import searchable
from retentate.runtime.job import Job, Outcome
from retentate.v1.catalog_pb2 import KIND_MODEL


def adapt_detector(options: AdaptDetectorOptions, job: Job) -> Outcome:
    most_images = 24  # used for training, which bounds the memory
    most_px = 2048  # the side of the part of each image that is used
    steps, seed, detection = options.steps, job.seed, options.detection
    batch = job.batch(options.batch)
    detector, _ = Detector.named(job.repository, detection)
    if detector.method != "learned":
        raise InputError(
            f"Only the default detector can be adapted. Leave out {option('detector')}."
        )
    if any(
        isinstance(v, float) and v and n.lower().startswith("conc")
        for i in batch.images
        for n, v in i.conditions.items()
    ):
        raise InputError(
            "Some images of this batch have a concentration above zero. Give only images of the "
            "clean membrane."
        )
    sizing = searchable(batch, detection)
    if not all(hints.diameter_px for hints in sizing.hints):
        raise InputError(
            f"Give {option('diameter')}, since a clean membrane cannot show the particles' size."
        )

    known, withheld = [], []
    for index in np.unique(np.linspace(0, len(sizing.images) - 1, most_images).astype(int)):
        image, scale = sizing.images[index], DIAMETER_PX / (sizing.hints[index].diameter_px or 0)
        reach = int(most_px / scale)
        pixels = inference.resized(job.pixels(image.shard)[:reach, :reach], scale)
        if min(pixels.shape) < 64:
            raise InputError(
                f"{image.file} is too small. Each side must be at least eight particle diameters long."
            )
        # The right-hand quarter is kept for the check, so that one image is enough.
        left, right = np.hsplit(
            -pixels if is_dark(image, detection) else pixels, [pixels.shape[1] * 3 // 4]
        )
        known.append(left)
        withheld.append(right)

    torch.set_num_threads(1)
    network = Network.from_bytes(detector.weights())
    before = _check(network, withheld, seed)
    adapt(network, known, steps, seed, job.progress)
    after = _check(network, withheld, seed)
    megapixels = sum(part.size for part in withheld) / 1e6
    result = DetectorResult(job.name, len(known), megapixels, *map(BeforeAndAfter, before, after))
    headline = (
        f"On the clean membrane, the adapted detector finds {figure(after[0], 2)} false particles "
        f"per megapixel. Before adapting, it found {figure(before[0], 2)}."
    )
    files = {WEIGHTS_FILE: network.to_bytes()}
    return Outcome(result, headline, files=files, kind=KIND_MODEL)


def _check(
    network: Network, clean: list[Pixels], seed: int, *, scene_count: int = 40
) -> tuple[float, float]:
    """Returns the false particles per megapixel, and the share of simulated beads that are found.

    Args:
        scene_count: Enough to score a detector to within a few percent.
    """
    false = sum(len(inference.detect(network, part, DIAMETER_PX, quick=True)) for part in clean)
    rng, hits, drawn = np.random.default_rng(seed), 0, 0
    for number in range(scene_count):
        scene = scenes.beads_on(scenes.real_background(clean[number % len(clean)], 1, rng), rng)
        found = inference.detect(network, scene.image, DIAMETER_PX, quick=True)
        columns, rows = np.rint(found.centres).astype(int).T
        hits += int(np.count_nonzero(np.unique(scene.labels[rows, columns])))
        drawn += int(np.count_nonzero(np.unique(scene.labels)))
    return false / sum(part.size for part in clean) * 1e6, hits / drawn
