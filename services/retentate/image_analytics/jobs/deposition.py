"""Gathers every image's measures into a batch's tables and summary."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from retentate.core.errors import InputError
from retentate.core.table import pieces_to_parquet
from retentate.core.wording import counted, figure
from retentate.declared.options import AnalyzeBatchOptions
from retentate.declared.results import ConditionSummary, DepositionResult, Overlay, SkippedFile
from retentate.image_analytics.domain import clustering, comparison, evenness
from retentate.image_analytics.domain.comparison import Condition, Feed
from retentate.image_analytics.domain.measures import Measures
from retentate.image_analytics.domain.overlays import overlay
from retentate.image_analytics.jobs.sizing import Sizing
from retentate.imaging.batch import Batch
from retentate.imaging.tiles import GRID
from retentate.runtime.job import Job, Outcome, columns_of

_MAX_PICTURES = 6
# Edges for diameters, 3% apart from a tenth of a nanometre or pixel.
_EDGES = 0.1 * 1.03 ** np.arange(640)
# Beyond these ratios, images count as being at different magnifications; chosen by judgement.
_MAX_SCALE_RATIO, _MAX_DIAMETER_RATIO = 1.05, 1.5


class DepositionSummary:
    """Holds one image's particles at a time, so that memory stays flat."""

    def __init__(
        self, options: AnalyzeBatchOptions, job: Job, batch: Batch, sizing: Sizing, blobs: list[str]
    ) -> None:
        self._options, self._job, self._batch = options, job, batch
        self._sizing, self._blobs = sizing, blobs
        self._scales_nm = [
            image.scale_nm(options.detection.pixel_size_nm) for image in sizing.images
        ]
        self._scaled = all(self._scales_nm)
        self._density = "per_um2" if self._scaled else "per_megapixel"
        self._rows: list[dict[str, Any]] = []
        self._cells: list[evenness.Quadrats] = []
        self._ripleys: list[clustering.Ripley | None] = []

    def outcome(self, conditions: list[Condition], feed: Feed | None) -> Outcome:
        if feed and not (self._scaled and any(c.concentration_mg_l for c in conditions)):
            raise InputError(
                "The share retained needs every image's pixel size, and concentrations."
            )
        histograms = np.zeros((len(conditions), len(_EDGES) - 1), int)
        particles = pieces_to_parquet(self._particles(conditions, histograms))
        described, details = [], []
        for condition, histogram in zip(conditions, histograms, strict=True):
            self._job.progress(0.96, "Comparing with random deposition")
            row, detail = self._describe(condition, histogram, feed)
            described.append(row)
            details.append(detail)
        pictures, shown = self._pictures(conditions)
        own = np.array(
            [(r["count"], r["own_count"]) for r in self._rows if r["own_count"] is not None]
        ).reshape(-1, 2)
        result = DepositionResult(
            images=len(self._rows),
            particles=sum(row["count"] for row in self._rows),
            scaled=self._scaled,
            incomparable=not self._scaled and self._magnifications_differ(),
            origins=sorted({image.origin for image in self._sizing.images}),
            estimated_diameters_px=[size or np.nan for size in self._sizing.estimated_px],
            conditions=[ConditionSummary(**row) for row in described],
            anova=comparison.anova([self._column(self._density, c) for c in conditions]),
            bias=comparison.bias(own[:, 0], own[:, 1]),
            skipped=[SkippedFile(*entry) for entry in self._sizing.skipped.items()],
            pictures=[Overlay(**entry) for entry in shown],
            detector="",
            cluster_preset=self._options.clusters,
        )
        tables = {"images": columns_of(self._rows), "conditions": columns_of(described)}
        for name in ("cells", "diameters", "ripley"):
            if rows := [row for detail in details for row in detail.get(name, [])]:
                tables[name] = columns_of(rows)
        files = {"particles.parquet": particles, **pictures}
        return Outcome(result, self._headline(result), tables, files=files)

    def _magnifications_differ(self) -> bool:
        """Where there is no scale, only the particles' size in pixels can show it."""
        scales, sought = list(filter(None, self._scales_nm)), self._sizing.diameters_px
        return any(
            max(sizes) > ratio * min(sizes)
            for sizes, ratio in ((scales, _MAX_SCALE_RATIO), (sought, _MAX_DIAMETER_RATIO))
            if sizes
        )

    def _measures(self, number: int) -> Measures:
        return Measures.from_bytes(self._job.repository.read_blob(self._blobs[number]))

    def _particles(self, conditions: list[Condition], histograms: Any) -> Iterator[dict[str, Any]]:
        """Yields each image's rows of particles.csv, and records its other measures meanwhile."""
        condition_of = {member: index for index, c in enumerate(conditions) for member in c.members}
        for number, image in enumerate(self._sizing.images):
            self._job.progress(0.9 + 0.06 * number / len(self._blobs), "Gathering the images")
            measures, scale_nm = self._measures(number), self._scales_nm[number]
            found, values = measures.particles, measures.values
            cut = found.cut_by_edge((image.height_px, image.width_px))
            whole = found.diameters_px[~cut] * (scale_nm if self._scaled and scale_nm else 1)
            histograms[condition_of[number]] += np.histogram(whole, _EDGES)[0]
            row = {
                "file": image.file,
                "pixel_size_nm": scale_nm,
                "info_bar_px": image.info_bar_px,
                "count": len(found),
                "gini": values["gini"],
                "condition": conditions[condition_of[number]].label,
                "origin": image.origin,
                "per_um2": scale_nm and (values["per_megapixel"] or 0) / scale_nm**2,
                **values,
                "sought_diameter_px": self._sizing.diameters_px[number],
                "own_count": image.own_count,
                "width_px": image.width_px,
                "height_px": image.height_px,
            }
            for name in self._batch.units:
                row[f"{name} (batch)" if name in row else name] = image.conditions.get(name)
            self._rows.append(row)
            self._cells.append(measures.cells)
            self._ripleys.append(measures.ripley)
            yield {
                "file": np.full(len(found), image.file),
                "x_px": found.centres[:, 0].round(2),
                "y_px": found.centres[:, 1].round(2),
                "diameter_px": found.diameters_px.round(2),
                "cut_by_edge": cut,
                "cluster": measures.clusters.astype(np.int32),
            }

    def _column(self, name: str, condition: Condition) -> Any:
        return np.array([self._rows[number][name] for number in condition.members], dtype=float)

    def _describe(
        self, condition: Condition, histogram: Any, feed: Feed | None
    ) -> tuple[dict[str, Any], dict[str, list[dict[str, Any]]]]:
        counts, members = self._column("count", condition), condition.members
        density, low, high = comparison.mean_interval(self._column(self._density, condition))
        even = evenness.condition_evenness([self._cells[n] for n in members], self._job.seed)
        sizes = dict.fromkeys(("diameter_p10", "diameter_median", "diameter_p90"))
        if histogram.any():
            shares = np.concatenate([[0], histogram.cumsum() / histogram.sum()])
            sizes = dict(zip(sizes, np.interp([0.1, 0.5, 0.9], shares, _EDGES), strict=True))
        judged = asdict(even) if even else dict.fromkeys(evenness.Evenness.__dataclass_fields__)
        profile, by_chance = judged.pop("profile"), judged.pop("profile_by_chance")
        row = {
            "condition": condition.label,
            "concentration_mg_l": condition.concentration_mg_l,
            "images": len(members),
            "mean_count": counts.mean(),
            "count_sd": counts.std(ddof=1) if len(counts) > 1 else None,
            "density": density,
            "density_low": low and max(low, 0.0),
            "density_high": high,
            "density_unit": self._density,
            "per_megapixel": self._column("per_megapixel", condition).mean(),
            "coverage": self._column("coverage", condition).mean(),
            **sizes,
            "diameter_unit": "nm" if self._scaled else "px",
            "mean_clusters": self._column("clusters", condition).mean(),
            "share_in_clusters": np.nansum(self._column("share_in_clusters", condition) * counts)
            / max(counts.sum(), 1),
            **judged,
            "share_retained": feed
            and self._retained(condition, feed, density, sizes["diameter_median"]),
        }
        tables = {
            "diameters": {
                "low": _EDGES[:-1][histogram > 0],
                "high": _EDGES[1:][histogram > 0],
                "count": histogram[histogram > 0],
            }
        }
        if even:
            tables["cells"] = {
                "cell": np.arange(1, GRID**2 + 1),
                "mean_count": np.mean([self._cells[n].counts for n in members], axis=0),
                "ranked_count": profile,
                "ranked_by_chance": by_chance,
                "lorenz": even.profile.cumsum() / even.profile.sum(),
            }
        if curves := [curve for n in members if (curve := self._ripleys[n])]:
            tables["ripley"] = clustering.pooled_l(curves)
        return row, {
            name: [
                {"condition": condition.label, **dict(zip(t, v, strict=True))}
                for v in zip(*t.values(), strict=True)
            ]
            for name, t in tables.items()
        }

    def _retained(
        self, condition: Condition, feed: Feed, per_um2: float, found_nm: float | None
    ) -> float | None:
        """A stated diameter is trusted above a measured one, since the mass goes with its cube."""
        first = condition.members[0]
        stated = self._sizing.images[first].diameter or self._options.detection.diameter
        diameter_nm = (
            self._sizing.diameters_px[first] * (self._scales_nm[first] or 0) if stated else found_nm
        )
        if not (condition.concentration_mg_l and diameter_nm):
            return None
        return per_um2 / feed.fed_per_um2(condition.concentration_mg_l, diameter_nm / 1000)

    def _pictures(
        self, conditions: list[Condition]
    ) -> tuple[dict[str, bytes], list[dict[str, Any]]]:
        """Shows each condition's median image, or a spread of images if there is one condition."""
        ordered = [sorted(c.members, key=lambda n: self._rows[n]["count"]) for c in conditions]
        choice = (
            [members[len(members) // 2] for members in ordered] if len(ordered) > 1 else ordered[0]
        )
        files, shown = {}, list[dict[str, Any]]()
        for index in np.unique(np.linspace(0, len(choice) - 1, _MAX_PICTURES).round().astype(int)):
            number, name = choice[index], f"overlay{len(shown) + 1}.jpg"
            measures, row = self._measures(number), self._rows[number]
            pixels = self._job.pixels(self._sizing.images[number].shard)
            files[f"pictures/{name}"] = overlay(
                pixels, measures.particles, measures.clusters, row["sought_diameter_px"]
            )
            shown.append(
                {"picture": name}
                | {key: row[key] for key in ("file", "count", "clusters", "origin")}
            )
        return files, shown

    def _headline(self, result: DepositionResult) -> str:
        unit = "per µm²" if self._scaled else "a megapixel"
        ordered = sorted(result.conditions, key=lambda row: row.density)
        found = f"{counted(result.particles, 'particle')} in {counted(result.images, 'image')}"
        least, most = ordered[0], ordered[-1]
        if least is most:
            return f"{found}, or {figure(most.density)} {unit}."
        return (
            f"{found}, from {figure(least.density)} {unit} ({least.condition}) to "
            f"{figure(most.density)} ({most.condition})."
        )
