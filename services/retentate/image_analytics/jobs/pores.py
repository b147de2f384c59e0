"""The MeasurePores job, and its part that handles one image."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from retentate.core.arrays import Flags, Floats, Pixels
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import columns_of, pieces_to_parquet
from retentate.core.wording import counted, figure, joined
from retentate.declared.options import MeasurePoresOptions
from retentate.declared.results import PoreCondition, PoreResult
from retentate.image_analytics.domain import comparison, exports, fibres, kinds, pores
from retentate.image_analytics.domain.comparison import Condition
from retentate.image_analytics.domain.distribution import Distribution
from retentate.image_analytics.domain.editing import edited
from retentate.image_analytics.domain.overlaps import split_overlaps
from retentate.image_analytics.domain.porosity_range import porosity_range
from retentate.image_analytics.domain.sections import Section, find_section
from retentate.image_analytics.domain.shapes import (
    Shapes,
    lie_in,
    percentiles,
    renumbered,
    specimen_mask,
)
from retentate.image_analytics.domain.vacuum import beyond_the_specimen
from retentate.image_analytics.jobs import images as each
from retentate.image_analytics.jobs import own_masks
from retentate.image_analytics.jobs.corrections import corrected, edits_in
from retentate.imaging.batch import BatchImage
from retentate.imaging.png import eight_bit
from retentate.runtime.image_parts import part_size, source_of
from retentate.runtime.job import Job, Outcome
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import BatchAnalyzed, Item
from retentate.v1.image_analytics_pb2 import PoreAnalysis

MAX_PORES = 20_000_000  # in a batch, which bounds the memory
_NUDGE = 0.1  # of the pores' depth: how far people's thresholds differ
_OF_MATS = " In a fibre mat, the pores are the gaps. For the fibres, use `sem fibres`."


def measure_image(request: PoreAnalysis, job: Job) -> dict[str, Any]:
    pixels = job.pixels(request.shard_sha256)
    boxes = each.overprinted_in(request.image)
    specimen = specimen_mask(pixels.shape, boxes[: len(boxes) - request.image.drawn_boxes])
    grey, unsteady, caution = eight_bit(pixels), None, ""
    section = find_section(grey, specimen)
    mat = fibres.find_fibres(grey, specimen, fibres.QUICK_POINTS)
    kind = kinds.kind_given(grey, specimen, section, mat)
    is_masked = request.HasField("own_mask")
    if kind in (kinds.SECTION, kinds.DEPOSIT) and not (request.any_kind or is_masked):
        return {"fault": each.other_kind(kind)}
    if is_masked:
        is_open, caution = own_masks.pores_in(request.own_mask, job, pixels, request.info_bar_px)
        depth, layers = (is_open & specimen).astype(np.float32), {}
    else:
        if kind == kinds.MAT:
            depth = fibres.gap_depths(grey, specimen, mat)
        else:
            in_view = np.count_nonzero(specimen)
            specimen, depth = _without_the_void(
                pixels, specimen, section if kind == kinds.PART else None
            )
            if kind == kinds.SURFACE and np.count_nonzero(specimen) < in_view:
                kind = kinds.PART
            # A threshold or an edit by hand is the user's own judgement.
            if request.threshold == pores.HALFWAY and not request.image.edits:
                unsteady = porosity_range(pixels, specimen, depth)
        layers = {"depths": job.repository.put_blob(exports.depth_percents(depth, specimen))}
        # The depths are moved, and not the threshold, since pores are parted at HALFWAY.
        depth = (depth + np.float32(pores.HALFWAY - request.threshold)) * specimen
    job.progress(0.4, "Measuring")
    wide, usual, narrow = (pores.openings(depth, pores.HALFWAY + n * _NUDGE) for n in (-1, 0, 1))
    labels = split_overlaps(usual, depth)
    shapes = Shapes.of_labels(labels)
    if (
        request.image.drawn_boxes
    ):  # only now, so that the rest of the image stays as the user saw it
        if not (specimen := specimen & specimen_mask(pixels.shape, boxes)).any():
            raise InputError(
                f"{option('corrections')} excludes the whole specimen of an image. Use smaller boxes."
            )
        kept = lie_in(specimen, shapes.centres)
        labels, shapes = renumbered(labels, kept), shapes.take(kept)
        wide, usual, narrow = (part * specimen for part in (wide, usual, narrow))
    if request.image.edits:
        now = edited(labels, shapes, specimen, edits_in(request.image))
        gone, new = (labels > 0) & (now.labels == 0), (labels == 0) & (now.labels > 0) & specimen
        # A pore's rim at the looser threshold goes with it.
        gone = ndimage.binary_dilation(gone, iterations=2) & (now.labels == 0)
        wide, usual, narrow = (
            ((part > 0) & ~gone | new).astype(int) for part in (wide, usual, narrow)
        )
        labels, shapes = now.labels, now.shapes
    found = each.stored_findings(request.image, job, vars(shapes), labels, specimen, labels > 0)
    return {
        "count": len(shapes.area_px2),
        "area_px": int(specimen.sum()),
        "open_px": [int(np.count_nonzero(part)) for part in (narrow, usual, wide)],
        "exports": found | layers,
        "kind": kind,
        "unsteady": unsteady,
        "mask_caution": caution,
        "threshold": None if is_masked else request.threshold,
    }


def _without_the_void(
    pixels: Pixels, specimen: Flags, part: Section | None
) -> tuple[Flags, Pixels]:
    """Returns the specimen and its depths. Without a `part`'s face, only the depths show a void."""
    depth = None
    if part:
        void = part.beyond_its_face(pixels.shape)
    else:
        void = beyond_the_specimen(pixels, depth := pores.depth_map(pixels, specimen))
    if void.any() and (specimen & ~void).mean() > 0.1:
        specimen, depth = specimen & ~void, None
    return specimen, pores.depth_map(pixels, specimen) if depth is None else depth


def measure_pores(options: MeasurePoresOptions, job: Job) -> Outcome:
    resolved_px = 5.0  # a smaller pore is mostly blur
    stored = job.batch(options.batch)
    by_hand = corrected(job, options.batch, options.corrections, "pores")
    batch = by_hand.batch.rescaled(options.pixel_size_nm, options.scale_bar_nm)
    images = batch.images
    columns = list(map(batch.condition, options.conditions)) or comparison.default_columns(batch)
    masks = own_masks.by_image(job, options.own_masks, batch)
    parts = [
        PoreAnalysis(
            own_mask=masks.get(i.file),
            info_bar_px=i.info_bar_px,
            any_kind=options.any_kind,
            shard_sha256=i.shard,
            image=source_of(i, masks=options.masks, rois=options.rois),
        )
        for i in images
    ]
    for part, image, before in zip(parts, images, stored.images, strict=True):
        part.threshold = by_hand.thresholds.get(image.file, options.threshold)
        part.image.drawn_boxes = len(image.overprinted) - len(before.overprinted)
        part.image.edits.extend(by_hand.sent_edits(image.file))
    values = job.parts(
        "MeasureImagePores", parts, "Finding pores", (0.02, 0.9), list(map(part_size, images))
    )
    faults = [value.get("fault", "") for value in values]
    kept, skipped = each.sorted_out(images, faults, batch.skipped)
    images, values = [images[n] for n in kept], [values[n] for n in kept]
    samples = comparison.conditions_of(batch, images, columns)
    conditions = [
        part for sample in samples for part in comparison.by_magnification(sample, images)
    ]
    if sum(value["count"] for value in values) > MAX_PORES:
        raise InputError(
            f"The batch has more than {MAX_PORES:,} pores. Split it into smaller batches."
        )
    owners = {member: index for index, c in enumerate(conditions) for member in c.members}
    sizes, rows = [(Distribution(), Distribution()) for _ in conditions], []

    def pieces() -> Iterator[dict[str, Any]]:
        for number, (image, value) in enumerate(zip(images, values, strict=True)):
            job.progress(0.9 + 0.08 * number / len(images), "Gathering the images")
            shapes = Shapes(**each.measures_of(value, job))
            lengths = (shapes.diameters_px, shapes.inscribed_px)
            for distribution, lengths_px in zip(sizes[owners[number]], lengths, strict=True):
                # A disc that was added by hand is its own inscribed circle.
                lengths_px = np.where(np.isnan(lengths_px), shapes.diameters_px, lengths_px)
                distribution.add(lengths_px * (image.pixel_size_nm or 1), shapes.edge_weights)
            rows.append(_image_row(image, value, shapes, conditions[owners[number]].label))
            yield {
                "file": np.full(len(shapes.cut), image.file),
                "x_px": shapes.centres[:, 0].round(2),
                "y_px": shapes.centres[:, 1].round(2),
                "diameter_px": shapes.diameters_px.round(2),
                "cut_by_edge": shapes.cut,
                **each.size_columns(shapes, image.pixel_size_nm, ("inscribed", "feret_max")),
            }

    files = {"pores.parquet": pieces_to_parquet(pieces())}
    described = [_described(c, rows, *own) for c, own in zip(conditions, sizes, strict=True)]
    scales, pictures = each.shown_scales(images, job)
    shown, overlays = each.shown_overlays(images, values, job)
    result = PoreResult(
        images=len(images),
        pores=sum(row["count"] for row in rows),
        conditions=described,
        unresolved=[
            row["file"] for row in rows if (row["median_diameter_px"] or np.inf) < resolved_px
        ],
        skipped=skipped,
        pictures=shown,
        scales=scales,
        scale_notes=each.scale_notes(images) + _of_masks(images, values),
        corrections=by_hand.applied,
        has_own_masks=all(value["threshold"] is None for value in values),
        differences=comparison.differences(
            comparison.at_one_magnification(samples, images), _compared(rows)
        ),
    )
    tables = {"images": columns_of(rows), "conditions": columns_of(described)}
    bins = [row for c, (own, _) in zip(conditions, sizes, strict=True) for row in own.rows(c.label)]

    def announce(item: Item) -> None:
        by_hand.store(job.repository)
        event = BatchAnalyzed(batch=options.batch, result=reference_to(item), images=len(images))
        job.events.publish("retentate.batch.pores", event.SerializeToString())

    return Outcome(
        result,
        _headline(result, images, [value["kind"] for value in values]),
        tables | ({"diameters": columns_of(bins)} if bins else {}),
        {"conditions": columns, "corrections": by_hand.applied},
        files | pictures | overlays,
        bulk=each.export_names(images, values),
        then=announce,
    )


def _compared(rows: list[dict[str, Any]]) -> dict[str, Floats]:
    porosity, size_px, scale_nm = (
        np.array([row[name] for row in rows], float)
        for name in ("porosity", "median_diameter_px", "pixel_size_nm")
    )
    return {"porosity": porosity, "pore size": size_px * np.nan_to_num(scale_nm, nan=1)}


def _of_masks(images: Sequence[BatchImage], values: Sequence[dict[str, Any]]) -> list[str]:
    cautions = {i.file: value["mask_caution"] for i, value in zip(images, values, strict=True)}
    return [
        f"The mask of {joined([file for file, own in cautions.items() if own == caution], 3)} {caution}"
        for caution in sorted(set(cautions.values()) - {""})
    ]


def _image_row(
    image: BatchImage, value: dict[str, Any], shapes: Shapes, condition: str
) -> dict[str, Any]:
    low, porosity, high = np.divide(value["open_px"], value["area_px"]).tolist()
    if unsteady := value["unsteady"]:
        low, porosity, high = min(low, unsteady[0]), np.nan, max(high, unsteady[1])
    weights, scale_nm = shapes.edge_weights, image.pixel_size_nm
    mean_px = float(np.average(shapes.diameters_px, weights=weights)) if weights.any() else None
    per_megapixel = (len(weights) - shapes.cut.sum() / 2) / value["area_px"] * 1e6
    return {
        "file": image.file,
        "pixel_size_nm": scale_nm,
        "count": len(weights),
        "porosity": porosity,
        "mean_diameter_px": mean_px,
        "mean_diameter_nm": mean_px and scale_nm and mean_px * scale_nm,
        "median_diameter_px": percentiles(shapes.diameters_px, weights)[1],
        "porosity_low": low,
        "porosity_high": high,
        "per_um2": scale_nm and per_megapixel / scale_nm**2,
        "per_megapixel": per_megapixel,
        "shows": value["kind"],
        "condition": condition,
        "origin": image.origin,
        "info_bar_px": image.info_bar_px,
        **each.scale_columns(image),
        "threshold": value["threshold"],
    }


def _described(
    condition: Condition, rows: list[dict[str, Any]], sizes: Distribution, inscribed: Distribution
) -> PoreCondition:
    def column(name: str) -> Floats:
        return np.array([rows[number][name] for number in condition.members], float)

    porosity, low, high = comparison.mean_interval(column("porosity"))
    d10, d50, d90 = sizes.percentiles()
    geometric_mean, geometric_sd = sizes.log_normal()
    return PoreCondition(
        condition=condition.label,
        images=len(condition.members),
        pores=int(column("count").sum()),
        porosity=porosity,
        is_unsteady=bool(np.isnan(porosity)),
        porosity_low=None if np.isnan(porosity) else low and max(low, 0.0),
        porosity_high=None if np.isnan(porosity) else high,
        porosity_strict=column("porosity_low").mean(),
        porosity_loose=column("porosity_high").mean(),
        density=column(condition.density_unit).mean(),
        density_unit=condition.density_unit,
        diameter_unit=condition.length_unit,
        mean_diameter=sizes.mean(),
        diameter_p10=d10,
        diameter_median=d50,
        diameter_p90=d90,
        inscribed_median=inscribed.percentiles()[1],
        geometric_mean=geometric_mean,
        geometric_sd=geometric_sd,
    )


def _headline(result: PoreResult, images: Sequence[BatchImage], shown: Sequence[str]) -> str:
    parts = [image.file for image, kind in zip(images, shown, strict=True) if kind == kinds.PART]
    is_surface = not {kinds.PART, kinds.SECTION} & set(shown)
    return (
        _figures(result, "surface porosity" if is_surface else "porosity")
        + _OF_MATS * (kinds.MAT in shown)
        + (
            f" The specimen has an edge in {joined(parts, 3)}, and what lies beyond it is left out. If that "
            "is a cross-section, the pores are those inside the membrane, and not those of its surface."
        )
        * bool(parts)
    )


def _figures(result: PoreResult, porosity: str) -> str:
    found = f"{counted(result.pores, 'pore')} in {counted(result.images, 'image')}"
    if not (steady := [row for row in result.conditions if not row.is_unsteady]):
        low = min(row.porosity_strict for row in result.conditions)
        high = max(row.porosity_loose for row in result.conditions)
        return (
            f"The {porosity} is somewhere from {low:.1%} to {high:.1%}. The pores do not stand out "
            "clearly enough for one figure."
        )
    least, *others = sorted(steady, key=lambda row: row.porosity)
    if len(result.conditions) > 1:
        ends = (f"{row.porosity:.1%} ({row.condition})" for row in (least, *others[-1:]))
        unclear = [row.condition for row in result.conditions if row.is_unsteady]
        return f"{found}, with a {porosity} {'from' if others else 'of'} {' to '.join(ends)}." + (
            f" For {joined(unclear, 3)}, there is only a range." if unclear else ""
        )
    size = f" and a mean diameter of {figure(least.mean_diameter)} {least.diameter_unit}"
    return f"{found}, with a {porosity} of {least.porosity:.1%}{size * bool(least.mean_diameter)}."
