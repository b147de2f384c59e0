"""The AnalyzeBatch job, and its part that handles one image."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from retentate.core.arrays import Pixels
from retentate.core.batch_files import FileFinder, tidy_path
from retentate.core.encoding import labels
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.declared.options import AnalyzeBatchOptions
from retentate.declared.results import AdaptedDetector
from retentate.image_analytics.detectors import DOUBTED_SPOTS, Detector, Found, Hints
from retentate.image_analytics.domain import comparison, kinds
from retentate.image_analytics.domain.detector.inference import DIAMETER_PX
from retentate.image_analytics.domain.editing import edited
from retentate.image_analytics.domain.measures import disc_coverage, measure
from retentate.image_analytics.domain.particles import Particles
from retentate.image_analytics.jobs import images as each
from retentate.image_analytics.jobs.corrections import corrected, edits_in
from retentate.image_analytics.jobs.deposition import DepositionSummary
from retentate.image_analytics.jobs.sizing import Sizing, searchable
from retentate.imaging.batch import Batch, BatchImage
from retentate.imaging.png import eight_bit
from retentate.runtime.image_parts import image_analysis, part_size
from retentate.runtime.job import Job, Outcome
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import KIND_MODEL, BatchAnalyzed, Item
from retentate.v1.image_analytics_pb2 import ImageAnalysis

MAX_PARTICLES = 20_000_000  # in a batch, which bounds the memory


def analyze_batch(options: AnalyzeBatchOptions, job: Job) -> Outcome:
    preset, detection = options.clusters, options.detection
    fed = (options.feed_volume_l, options.area_um2, options.particle_density_mg_um3)
    feed = comparison.Feed(*filter(None, fed)) if all(fed) else None
    by_hand = corrected(job, options.batch, options.corrections, "deposition")
    if by_hand.thresholds:
        raise InputError(f"{option('corrections')} has a threshold, which only `sem pores` takes.")
    batch = by_hand.batch
    if options.counts:
        batch = _with_counts(batch, job.table(options.counts))
    columns = list(map(batch.condition, options.conditions)) or comparison.default_columns(batch)
    columns = [] if options.ungrouped else columns
    detector, model = Detector.named(job.repository, detection)
    sizing = searchable(batch, detection)

    parts = []
    for image, hints in zip(sizing.images, sizing.hints, strict=True):
        parts.append(part := image_analysis(image, hints.diameter_px, hints.polarity))
        part.method, part.weights_sha256 = detector.method, detector.weights_sha256
        part.image.masks, part.image.rois = options.masks, options.rois
        part.image.edits.extend(by_hand.sent_edits(image.file))
        part.clusters, part.seed = preset, job.seed
    sizes = list(map(part_size, sizing.images))
    values = job.parts("AnalyzeImage", parts, "Finding particles", (0.05, 0.9), sizes)
    if blanks := _with_known_pores(sizing.images, values):
        for number in blanks:
            parts[number].is_sem = True
        again, shares = [parts[n] for n in blanks], [sizes[n] for n in blanks]
        redone = job.parts("AnalyzeImage", again, "Leaving out the pores", (0.9, 0.9), shares)
        for number, value in zip(blanks, redone, strict=True):
            values[number] = value
    faults = [
        each.other_kind(kinds.SECTION) * (v["kind"] == kinds.SECTION and not options.any_kind)
        for v in values
    ]
    kept, skipped = each.sorted_out(sizing.images, faults, sizing.skipped)
    sizing = Sizing(
        [sizing.images[n] for n in kept],
        [sizing.hints[n] for n in kept],
        {own.file: own.reason for own in skipped},
    )
    values, conditions = (
        [values[n] for n in kept],
        comparison.conditions_of(batch, sizing.images, columns),
    )
    if sum(value["count"] for value in values) > MAX_PARTICLES:
        raise InputError(
            f"The batch has more than {MAX_PARTICLES:,} particles. Split it into smaller batches."
        )
    outcome = DepositionSummary(options, job, batch, sizing, values).outcome(conditions, feed)

    def announce(result: Item) -> None:
        by_hand.store(job.repository)
        event = BatchAnalyzed(
            batch=options.batch,
            result=reference_to(result),
            images=len(parts),
            skipped=len(sizing.skipped),
        )
        job.events.publish("retentate.batch.analyzed", event.SerializeToString())

    adapted = model and AdaptedDetector(
        reference_to(model),
        job.details(job.item(KIND_MODEL, reference_to(model))).blank_per_megapixel.after,
    )
    outcome = outcome.extended(
        {},
        {"conditions": columns, "corrections": by_hand.applied},
        detector=detector.method,
        adapted=adapted,
        corrections=by_hand.applied,
    )
    return replace(outcome, bulk=each.export_names(sizing.images, values), then=announce)


def _with_known_pores(images: Sequence[BatchImage], values: Sequence[dict[str, Any]]) -> list[int]:
    """Numbers the images whose dark spots were counted, though those of their like were taken for pores.

    Only its fouled images show that a membrane's spots are pores, so its blank would seem the dirtiest.
    """
    views = [(i.width_px, i.height_px, i.pixel_size_nm) for i in images]
    pores_px = defaultdict(list)
    for view, value in zip(views, values, strict=True):
        if value["taken_for_pores"] > DOUBTED_SPOTS:
            pores_px[view].append(value["spot_px"])
    return [
        number
        for number, (view, value) in enumerate(zip(views, values, strict=True))
        if value["may_be_pores"] and np.isclose(pores_px[view], value["spot_px"], rtol=0.25).any()
    ]


def analyze_image(request: ImageAnalysis, job: Job) -> dict[str, Any]:
    pixels, boxes = job.pixels(request.shard_sha256), each.overprinted_in(request.image)
    polarity = "dark" if request.dark else ("bright" if request.bright else "")
    hints = Hints(request.diameter_px or None, polarity, request.is_sem, boxes)
    found = Detector(job.repository, request.method, request.weights_sha256).search(pixels, hints)
    if request.image.edits:
        now = edited(found.labels, found.shapes, found.specimen, edits_in(request.image))
        scores = np.append(found.particles.scores, 1)[now.origins]
        kept = Particles(now.shapes.centres, now.shapes.diameters_px, scores)
        found = replace(found, particles=kept, shapes=now.shapes, labels=now.labels)
    job.progress(0.5, "Measuring")
    particles, specimen, sought_px = found.particles, found.specimen, found.sought_px
    if found.cake is None:
        in_view = np.count_nonzero(specimen) / specimen.size
        cover = disc_coverage(particles, pixels.shape, sought_px or DIAMETER_PX) / in_view, 0.0
    else:
        cover = (found.cake | (found.labels > 0))[specimen].mean(), found.cake[specimen].mean()
    measures = measure(
        particles,
        found.shapes,
        specimen,
        cover,
        request.clusters,
        request.seed,
        sought_px,
        is_incomplete=found.is_incomplete,
    )
    return {
        "count": len(particles),
        "sought_px": sought_px,
        "kind": _kind(eight_bit(pixels), found),
        "taken_for_pores": found.taken_for_pores,
        "is_incomplete": found.is_incomplete,
        "may_be_pores": found.may_be_pores,
        "spot_px": found.spot_px,
        "exports": each.stored_findings(
            request.image, job, measures.to_arrays(), found.labels, specimen, found.cake
        ),
    }


def _kind(grey: Pixels, found: Found, *, many: int = 50, sure: float = 0.9) -> str:
    """Says what the image shows. A rod looks like a section, but has a clear outline and an end in view.

    Args:
        many: With this many particles, the image is a deposit whatever its background is.
        sure: The confidence above which an outline is clear.
    """
    shares = found.shapes.area_px2 * (found.particles.scores > sure) / grey.size
    if shares.any() and kinds.crosses_the_image(found.labels == shares.argmax() + 1):
        shares[shares.argmax()] = 0
    # A section is outlined in ragged pieces, whereas a rod is one piece.
    is_ragged = found.shapes.circularity < 0.6
    if len(found.particles) >= many or max(shares[~is_ragged].sum(), *shares, 0) > 0.15:
        return kinds.DEPOSIT
    is_fouled = len(found.particles) or (found.cake is not None and found.cake.any())
    return kinds.kind_of(grey, found.specimen, is_fouled=bool(is_fouled))


def _with_counts(batch: Batch, table: Table) -> Batch:
    finder, images = FileFinder(image.file for image in batch.images), list(batch.images)
    files = labels(table.columns[table.find("file")]).to_pylist()
    for row, file, count in zip(table.rows, files, table.numbers("count"), strict=True):
        if count < 0:
            raise InputError(f"Row {row} of {table.source} has a negative count.")
        if count >= 0:
            if not (found := finder.find(tidy_path(file or ""))):
                raise InputError(
                    f"Row {row} of {table.source} names {quoted(file or '')}, which does not match "
                    "exactly one image. Give the image's path within the batch."
                )
            images[found[0]] = replace(images[found[0]], own_count=count)
    return replace(batch, images=images)
