"""What the jobs on fibres and on cross-sections do with a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from retentate.core.arrays import Flags, Floats, Pixels
from retentate.core.table import columns_of
from retentate.declared.options import MeasureFibresOptions, MeasureThicknessOptions
from retentate.declared.results import Estimate
from retentate.image_analytics.domain import comparison
from retentate.image_analytics.domain.comparison import Condition
from retentate.image_analytics.domain.shapes import specimen_mask
from retentate.image_analytics.jobs import images as each
from retentate.imaging.png import eight_bit
from retentate.runtime.image_parts import part_size, source_of
from retentate.runtime.job import Job, Outcome
from retentate.v1.image_analytics_pb2 import ImageSource, StructureAnalysis


def image_of(request: StructureAnalysis, job: Job) -> tuple[Pixels, Flags]:
    grey = eight_bit(job.pixels(request.shard_sha256))
    return grey, specimen_mask(grey.shape, each.overprinted_in(request.image))


def stored_lines(job: Job, specimen: Flags, lines_px: Floats) -> dict[str, str]:
    """Marks lines (k, n, 2) for the image's overlay."""
    marks = np.zeros(specimen.shape, np.uint8)
    thickness_px = max(specimen.shape) // 2000 + 1
    cv2.polylines(marks, list(np.rint(lines_px).astype(np.int32)), False, 1, thickness_px)
    return each.stored_findings(ImageSource(), job, {}, marks.astype(np.int64), specimen)


class MeasuredBatch:
    """Runs a part on each image, and keeps those that could be measured.

    A part returns the image's `kind`, a `fault` if it found nothing, and otherwise its `exports`.
    """

    def __init__(
        self,
        options: MeasureFibresOptions | MeasureThicknessOptions,
        job: Job,
        part: str,
        kind: str,
    ) -> None:
        self._job, batch = (
            job,
            job.batch(options.batch).rescaled(options.pixel_size_nm, options.scale_bar_nm),
        )
        self._columns = list(
            map(batch.condition, options.conditions)
        ) or comparison.default_columns(batch)
        parts = [StructureAnalysis(shard_sha256=i.shard, image=source_of(i)) for i in batch.images]
        values = job.parts(
            part, parts, "Measuring", (0.02, 0.9), list(map(part_size, batch.images))
        )
        faults = [
            value.get("fault", "")
            if options.any_kind or value["kind"] == kind
            else each.other_kind(value["kind"])
            for value in values
        ]
        kept, self._skipped = each.sorted_out(batch.images, faults, batch.skipped)
        self.images, self.values = [batch.images[n] for n in kept], [values[n] for n in kept]
        self.conditions = comparison.conditions_of(batch, self.images, self._columns)
        self.scales = np.array([image.pixel_size_nm or 1 for image in self.images])
        self._bars, self._files = each.shown_scales(self.images, job)

    def column(self, name: str) -> Floats:
        return np.array([value[name] for value in self.values], float)

    def fields(
        self, measures: Mapping[str, Floats], cautions: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Returns what both results hold. `measures` are compared between the conditions."""
        pictures, files = each.shown_overlays(self.images, self.values, self._job)
        self._files |= files
        return {
            "images": len(self.images),
            "differences": comparison.differences(self.conditions, measures),
            "skipped": self._skipped,
            "pictures": pictures,
            "scales": self._bars,
            "cautions": [*each.scale_notes(self.images), *cautions],
        }

    def outcome(
        self, result: Any, headline: str, rows: Sequence[dict[str, Any]], tables: dict[str, Any]
    ) -> Outcome:
        """`rows` has each image's own figures."""
        labels = {member: c.label for c in self.conditions for member in c.members}
        images = [
            {"file": image.file, "pixel_size_nm": image.pixel_size_nm, **row}
            | {"shows": value["kind"], "condition": labels[number], "origin": image.origin}
            | {"info_bar_px": image.info_bar_px, **each.scale_columns(image)}
            for number, (image, value, row) in enumerate(
                zip(self.images, self.values, rows, strict=True)
            )
        ]
        return Outcome(
            result,
            headline,
            {"images": columns_of(images), **tables},
            {"conditions": self._columns},
            self._files,
            bulk=each.export_names(self.images, self.values),
        )


def mean_of(values: Floats, condition: Condition) -> Estimate:
    mean, low, high = comparison.mean_interval(values[condition.members])
    return Estimate(
        mean, np.nan if low is None else max(low, 0.0), np.nan if high is None else high
    )
