"""The MeasureThickness job, and its part that handles one image."""

from typing import Any

import numpy as np

from retentate.core.wording import figure, joined, with_ends
from retentate.declared.options import MeasureThicknessOptions
from retentate.declared.results import ThicknessCondition, ThicknessResult
from retentate.image_analytics.domain import kinds
from retentate.image_analytics.domain.sections import find_section
from retentate.image_analytics.jobs.structures import (
    MeasuredBatch,
    image_of,
    mean_of,
    stored_lines,
)
from retentate.runtime.job import Job, Outcome
from retentate.v1.image_analytics_pb2 import StructureAnalysis

_NO_FACES = (
    "shows no cross-section with both of its faces in view. Use a lower magnification. "
    f"For a surface, use {kinds.COMMANDS[kinds.SURFACE]}."
)


def measure_image(request: StructureAnalysis, job: Job) -> dict[str, Any]:
    grey, specimen = image_of(request, job)
    found = find_section(grey, specimen)
    kind = kinds.kind_given(grey, specimen, found)
    if kind in (kinds.SURFACE, kinds.PART):  # a close view of a section may show no face
        kind = kinds.SECTION
    if not (found and found.is_whole):
        return {"kind": kind, "fault": _NO_FACES}
    return {
        "kind": kind,
        "along_px": found.along_px.tolist(),
        "profile_px": found.thickness_px.tolist(),
        "thickness_px": float(np.median(found.thickness_px)),
        "thickness_sd_px": float(found.thickness_px.std()),
        "thickness_min_px": float(found.thickness_px.min()),
        "thickness_max_px": float(found.thickness_px.max()),
        "tilt_deg": found.tilt_deg,
        "exports": stored_lines(job, specimen, found.faces_px),
    }


def measure_thickness(options: MeasureThicknessOptions, job: Job) -> Outcome:
    batch = MeasuredBatch(options, job, "MeasureImageThickness", kinds.SECTION)
    scales = np.array([(image.pixel_size_nm or 1000) / 1000 for image in batch.images])
    thickness, deviation = (
        batch.column(name) * scales for name in ("thickness_px", "thickness_sd_px")
    )
    conditions = [
        ThicknessCondition(
            condition=own.label,
            images=len(own.members),
            unit="µm" if own.is_scaled else "px",
            thickness=mean_of(thickness, own),
            deviation=deviation[own.members].mean(),
        )
        for own in batch.conditions
    ]
    result = ThicknessResult(conditions=conditions, **batch.fields({"thickness": thickness}))
    rows = [
        {key: value[key] for key in sorted(value) if key.startswith(("thickness", "tilt"))}
        | {"thickness_um": image.pixel_size_nm and own}
        for image, value, own in zip(batch.images, batch.values, thickness, strict=True)
    ]
    counts = [len(value["along_px"]) for value in batch.values]
    along, profile = (
        np.concatenate([value[key] for value in batch.values]) for key in ("along_px", "profile_px")
    )
    to_um = np.repeat([(image.pixel_size_nm or np.nan) / 1000 for image in batch.images], counts)
    profiles = {
        "file": np.repeat([image.file for image in batch.images], counts),
        "along_px": along,
        "thickness_px": profile,
    }
    profiles |= {"along_um": along * to_um, "thickness_um": profile * to_um}
    return batch.outcome(result, _headline(result), rows, {"profiles": profiles})


def _headline(result: ThicknessResult) -> str:
    if len(result.conditions) > 1:
        each = (
            f"{figure(c.thickness.value)} {c.unit} for {c.condition}" for c in result.conditions
        )
        return f"The thickness is {joined(each, 5)}."
    [own] = result.conditions
    return (
        f"The thickness is {with_ends(own.thickness, own.unit)}, with a standard "
        f"deviation of {figure(own.deviation, 2)} {own.unit} along the section."
    )
