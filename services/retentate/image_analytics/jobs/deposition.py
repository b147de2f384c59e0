"""Gathers every image's measures into a batch's tables and summary."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import columns_of, pieces_to_parquet
from retentate.core.wording import counted, figure
from retentate.declared.options import AnalyzeBatchOptions
from retentate.declared.results import ConditionSummary, DepositionResult, Overlay, SkippedFile
from retentate.image_analytics.domain import clustering, comparison, evenness
from retentate.image_analytics.domain.comparison import Condition, Feed
from retentate.image_analytics.domain.distribution import Distribution
from retentate.image_analytics.domain.measures import Measures
from retentate.image_analytics.domain.overlays import overlay
from retentate.image_analytics.jobs import images as each
from retentate.image_analytics.jobs.sizing import Sizing
from retentate.imaging.batch import Batch
from retentate.imaging.tiles import GRID
from retentate.runtime.job import Job, Outcome


class DepositionSummary:
    """Holds one image's particles at a time, so that memory stays flat."""

    def __init__(
        self,
        options: AnalyzeBatchOptions,
        job: Job,
        batch: Batch,
        sizing: Sizing,
        values: list[dict[str, Any]],
    ) -> None:
        self._options, self._job, self._batch = options, job, batch
        self._sizing, self._values = sizing, values
        self._scales_nm = [image.pixel_size_nm for image in sizing.images]
        self._scaled = all(self._scales_nm)
        self._rows: list[dict[str, Any]] = []
        self._cells: list[evenness.Quadrats] = []
        self._ripleys: list[clustering.Ripley | None] = []

    def outcome(self, conditions: list[Condition], feed: Feed | None) -> Outcome:
        if feed and not (self._scaled and any(c.concentration_mg_l for c in conditions)):
            raise InputError(
                "The share retained needs a pixel size for every image, and the feed's concentration. "
                f"Give {option('pixel_size')} if it is missing, and the concentration in batch.csv or in "
                "folder names such as `5 mg_L`."
            )
        histograms = [Distribution() for _ in conditions]
        particles = pieces_to_parquet(self._particles(conditions, histograms))
        described, details = [], []
        for condition, histogram in zip(conditions, histograms, strict=True):
            self._job.progress(0.96, "Comparing with random deposition")
            row, detail = self._describe(condition, histogram, feed)
            described.append(row)
            details.append(detail)
        pictures, shown = self._pictures(conditions)
        scales, bars = each.shown_scales(self._sizing.images, self._job)
        compared = [condition for condition in conditions if condition.is_scaled] or conditions
        pairs = zip(self._values, self._sizing.hints, strict=True)
        own = np.array(
            [(r["count"], r["own_count"]) for r in self._rows if r["own_count"] is not None]
        ).reshape(-1, 2)
        result = DepositionResult(
            images=len(self._rows),
            particles=sum(row["count"] for row in self._rows),
            scaled=self._scaled,
            incomparable=self._magnifications_differ(),
            origins=sorted({image.origin for image in self._sizing.images}),
            estimated_diameters_px=[
                v["sought_px"] for v, hints in pairs if v["sought_px"] and not hints.diameter_px
            ],
            conditions=[ConditionSummary(**row) for row in described],
            anova=comparison.anova([self._column(c.density_unit, c) for c in compared]),
            differences=comparison.differences(conditions, self._compared()),
            bias=comparison.bias(own[:, 0], own[:, 1]),
            skipped=[SkippedFile(*entry) for entry in self._sizing.skipped.items()],
            pictures=[Overlay(**entry) for entry in shown],
            detector="",
            cluster_preset=self._options.clusters,
            scales=scales,
            scale_notes=each.scale_notes(self._sizing.images),
            taken_for_pores=sum(value["taken_for_pores"] for value in self._values),
            may_be_pores=sum(value["may_be_pores"] for value in self._values),
        )
        tables = {"images": columns_of(self._rows), "conditions": columns_of(described)}
        for name in ("cells", "diameters", "ripley"):
            if rows := [row for detail in details for row in detail.get(name, [])]:
                tables[name] = columns_of(rows)
        files = {"particles.parquet": particles, **pictures, **bars}
        return Outcome(result, self._headline(result), tables, files=files)

    def _compared(self) -> dict[str, Floats]:
        coverage, size_px = (
            np.array([row[name] for row in self._rows], float)
            for name in ("coverage", "median_diameter_px")
        )
        return {
            "coverage": coverage,
            "particle size": size_px * [scale or 1 for scale in self._scales_nm],
        }

    def _magnifications_differ(self, *, least_count: int = 10, most_ratio: float = 1.5) -> bool:
        """Where there is no scale, only the particles' size in pixels can show it.

        Args:
            least_count: Fewer particles may be false detections on a bare membrane.
            most_ratio: Beyond this, images with no scale differ in magnification.
        """
        sizes = [
            size
            for row, hints in zip(self._rows, self._sizing.hints, strict=True)
            if not row["pixel_size_nm"]
            and (
                size := hints.diameter_px
                or row["sought_diameter_px"]
                or (row["count"] >= least_count and row["median_diameter_px"])
            )
        ]
        return bool(sizes) and max(sizes) > most_ratio * min(sizes)

    def _measures(self, number: int) -> Measures:
        return Measures.from_arrays(each.measures_of(self._values[number], self._job))

    def _particles(
        self, conditions: list[Condition], histograms: list[Distribution]
    ) -> Iterator[dict[str, Any]]:
        """Yields each image's rows of particles.csv, and records its other measures meanwhile."""
        condition_of = {member: index for index, c in enumerate(conditions) for member in c.members}
        for number, image in enumerate(self._sizing.images):
            self._job.progress(0.9 + 0.06 * number / len(self._values), "Gathering the images")
            measures, scale_nm = self._measures(number), self._scales_nm[number]
            found, values = measures.particles, measures.values
            shapes = measures.shapes
            histograms[condition_of[number]].add(
                found.diameters_px * (scale_nm or 1), shapes.edge_weights
            )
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
                "shows": self._values[number]["kind"],
                "sought_diameter_px": self._values[number]["sought_px"],
                "own_count": image.own_count,
                "width_px": image.width_px,
                "height_px": image.height_px,
                **each.scale_columns(image),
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
                "cut_by_edge": shapes.cut,
                "cluster": measures.clusters.astype(np.int32),
                **each.size_columns(shapes, scale_nm, ("feret_max", "feret_min")),
                "confidence": found.scores.astype(float).round(3),
            }

    def _column(self, name: str, condition: Condition) -> Any:
        return np.array([self._rows[number][name] for number in condition.members], dtype=float)

    def _describe(
        self, condition: Condition, histogram: Distribution, feed: Feed | None
    ) -> tuple[dict[str, Any], dict[str, list[dict[str, Any]]]]:
        counts, members = self._column("count", condition), condition.members
        density, low, high = comparison.mean_interval(
            self._column(condition.density_unit, condition)
        )
        cake, even = self._column("cake", condition).mean(), None
        if evenness.can_be_judged(counts.sum(), cake):
            even = evenness.condition_evenness([self._cells[n] for n in members], self._job.seed)
        sizes = {
            f"{kind}_{name}": size
            for kind, power in (("diameter", 0), ("volume", 3))
            for name, size in zip(
                ("p10", "median", "p90"), histogram.percentiles(power), strict=True
            )
        }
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
            "density_unit": condition.density_unit,
            "per_megapixel": self._column("per_megapixel", condition).mean(),
            "coverage": self._column("coverage", condition).mean(),
            "cake": cake,
            **sizes,
            "diameter_unit": condition.length_unit,
            "mean_clusters": self._column("clusters", condition).mean(),
            "share_in_clusters": np.nansum(self._column("share_in_clusters", condition) * counts)
            / max(counts.sum(), 1),
            **judged,
            "share_retained": feed
            and self._retained(condition, feed, density, sizes["diameter_median"]),
        }
        tables: dict[str, Any] = {}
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
        } | {"diameters": histogram.rows(condition.label)}

    def _retained(
        self, condition: Condition, feed: Feed, per_um2: float, found_nm: float | None
    ) -> float | None:
        """A stated diameter is trusted above a measured one, since the mass goes with its cube."""
        first = condition.members[0]
        stated_px = self._sizing.hints[first].diameter_px
        diameter_nm = stated_px * (self._scales_nm[first] or 0) if stated_px else found_nm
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
        for index in each.spread_over(len(choice)):
            number, name = choice[index], f"overlay{len(shown) + 1}.jpg"
            measures, row = self._measures(number), self._rows[number]
            whole = each.overlay_of(self._sizing.images[number], self._values[number], self._job)
            files[f"pictures/{name}"] = overlay(
                whole, row["width_px"], measures.particles, measures.clusters
            )
            shown.append(
                {"picture": name}
                | {key: row[key] for key in ("file", "count", "clusters", "origin")}
            )
        return files, shown

    def _headline(self, result: DepositionResult) -> str:
        rows = [row for row in result.conditions if row.density_unit == "per_um2"]
        unit = "per µm²" if rows else "per megapixel"
        least, *others = sorted(rows or result.conditions, key=lambda row: row.density)
        noun = "dark spot" if 2 * (result.may_be_pores or 0) > result.particles else "particle"
        text = f"{counted(result.particles, noun)} in {counted(result.images, 'image')}, "
        if others:
            most = others[-1]
            text += (
                f"from {figure(least.density)} {unit} ({least.condition}) to "
                f"{figure(most.density)} ({most.condition})."
            )
        else:
            where = f" ({least.condition})" * (len(result.conditions) > 1)
            text += f"{'with' if where else 'or'} {figure(least.density)} {unit}{where}."
        if caked := [row.coverage for row in result.conditions if (row.cake or 0) > 0.05]:
            text = (
                f"The deposit covers {'up to ' if others else ''}{max(caked):.0%} of the surface, with "
                f"heaps or a continuous layer. The rest has {text}"
            )
        if heaps := sum(value["is_incomplete"] for value in self._values):
            text += (
                f" In {counted(heaps, 'image')} the particles lie in heaps, and many cannot be told "
                "apart. So the count and the coverage are only lower bounds."
            )
        return text + (" The dark spots may be particles or pores." if result.may_be_pores else "")
