"""The MeasureFibres job, and its part that handles one image."""

from typing import Any

import numpy as np

from retentate.core.table import columns_of
from retentate.core.wording import figure, joined, with_ends
from retentate.declared.options import MeasureFibresOptions
from retentate.declared.results import FibreCondition, FibreResult
from retentate.image_analytics.domain import kinds
from retentate.image_analytics.domain.distribution import Distribution
from retentate.image_analytics.domain.fibre_sides import RESOLVED_PX, to_the_sides
from retentate.image_analytics.domain.fibres import find_fibres, porosities
from retentate.image_analytics.jobs.structures import (
    MeasuredBatch,
    image_of,
    mean_of,
    stored_lines,
)
from retentate.runtime.job import Job, Outcome
from retentate.v1.image_analytics_pb2 import StructureAnalysis

_SHARES = (np.arange(200) + 0.5) / 200  # an image's diameters are kept as these quantiles
_ANGLES_DEG = np.arange(0, 181, 10)


def measure_image(request: StructureAnalysis, job: Job) -> dict[str, Any]:
    grey, specimen = image_of(request, job)
    found = find_fibres(grey, specimen)
    kind = kinds.kind_of(grey, specimen, found)
    if len(found.weights) < 30:
        return {"kind": kind, "fault": "shows no fibres with two clear edges. Use a sharper image."}
    sized = to_the_sides(grey, found)
    sizes = np.quantile(sized.diameters_px, _SHARES, weights=sized.weights, method="inverted_cdf")
    directions = np.histogram(found.angles_deg, _ANGLES_DEG, weights=found.weights)[0]
    porosity, low, high = porosities(grey, specimen, found)
    return {
        "kind": kind,
        "diameters_px": sizes.tolist(),
        "directions": (directions / directions.sum()).tolist(),
        "alignment": abs(found.mean_direction),
        "orientation_deg": float(np.degrees(np.angle(found.mean_direction)) / 2 % 180),
        "porosity": porosity,
        "porosity_low": low,
        "porosity_high": high,
        "exports": stored_lines(job, specimen, sized.ends_px[:: len(sized.weights) // 700 + 1]),
    }


def measure_fibres(options: MeasureFibresOptions, job: Job) -> Outcome:
    batch = MeasuredBatch(options, job, "MeasureImageFibres", kinds.MAT)
    sizes_px, porosity = batch.column("diameters_px"), batch.column("porosity")
    medians_px, sizes = np.median(sizes_px, axis=1), sizes_px * batch.scales[:, None]
    conditions, bins, directions = [], [], []
    for own in batch.conditions:
        (distribution := Distribution()).add(
            pooled := sizes[own.members].ravel(), np.ones(len(pooled))
        )
        bins += [
            {k: v for k, v in row.items() if k != "count"} for row in distribution.rows(own.label)
        ]
        shares = batch.column("directions")[own.members].mean(axis=0)
        directions += [
            {"condition": own.label, "angle_deg": a + 5, "share": s}
            for a, s in zip(_ANGLES_DEG, shares, strict=False)
        ]
        p10, p90 = np.quantile(pooled, [0.1, 0.9])
        conditions.append(
            FibreCondition(
                condition=own.label,
                images=len(own.members),
                diameter_unit=own.length_unit,
                diameter=mean_of(medians_px * batch.scales, own),
                diameter_p10=p10,
                diameter_p90=p90,
                porosity=mean_of(porosity, own),
                alignment=batch.column("alignment")[own.members].mean(),
            )
        )
    thin = [
        image.file
        for image, size in zip(batch.images, medians_px, strict=True)
        if size < RESOLVED_PX
    ]
    caution = (
        f"In {joined(thin or [''], 3)}, most fibres are under {RESOLVED_PX} pixels "
        "across, so blur can change their size by over 10%. Use a higher magnification."
    )
    measures = {"diameter": medians_px * batch.scales, "porosity": porosity}
    result = FibreResult(conditions=conditions, **batch.fields(measures, [caution] * bool(thin)))
    rows = [
        {
            "median_diameter_px": size,
            "median_diameter_nm": image.pixel_size_nm and size * image.pixel_size_nm,
        }
        | {
            "mean_diameter_px": np.mean(value["diameters_px"]),
            "diameter_sd_px": np.std(value["diameters_px"]),
        }
        | {
            key: value[key]
            for key in ("porosity", "porosity_low", "porosity_high", "orientation_deg", "alignment")
        }
        for image, value, size in zip(batch.images, batch.values, medians_px, strict=True)
    ]
    return batch.outcome(
        result,
        _headline(result),
        rows,
        {"diameters": columns_of(bins), "orientation": columns_of(directions)},
    )


def _headline(result: FibreResult) -> str:
    if len(result.conditions) > 1:
        each = (
            f"{figure(c.diameter.value)} {c.diameter_unit} for {c.condition}"
            for c in result.conditions
        )
        return f"The fibres' median diameter is {joined(each, 5)}."
    [own] = result.conditions
    return (
        "The fibres' median diameter is "
        f"{with_ends(own.diameter, own.diameter_unit)}. The gaps between fibres are "
        f"{own.porosity.value:.0%} of the image."
    )
