"""The buffer that a run took during diafiltration."""

import re
from dataclasses import replace
from itertools import product

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.names import quoted
from retentate.core.roles import words_of
from retentate.flux_model.domain.fitting.batch_fit import ConcentrationRun
from retentate.flux_model.domain.fitting.model import running_time
from retentate.flux_model.domain.fitting.points import collected
from retentate.flux_model.domain.logs.replicates import labels_of
from retentate.flux_model.domain.logs.run import Run
from retentate.membrane.series import spells

_DIAFILTRATION = r"^(df ?\d*|dia ?fil.*|buffer exchange|wash(ing)?|cvd)$"


def with_buffer(run: Run, plain: ConcentrationRun) -> ConcentrationRun:
    """Takes it from a column of the buffer added, or from rows that are called DF, at constant volume."""
    passed = np.interp(
        running_time(run.time_min, run.series.pauses()) + run.lead_min, *collected(run)
    )
    if "buffer" in run:
        run.require_unit("buffer", "L")
        added = run.table.numbers(run.columns["buffer"], "L")[run.rows] / (run.area_m2 or 1)
        return replace(plain, buffer=(passed, np.maximum.accumulate(np.nan_to_num(added))))
    if (washing := _washing(run)) is None:
        return plain
    starts, ends = (rows[washing[spells(washing)[0]]] for rows in spells(washing))

    def washed(early: float, late: float) -> ConcentrationRun:
        rows = np.column_stack([starts - early, ends - 1 + late]).ravel()
        edges = np.interp(rows, np.arange(len(passed)), passed)
        return replace(
            plain,
            buffer=(
                edges,
                np.r_[0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2 == 0))],
            ),
        )

    # It began and ended somewhere between two readings, and the tank is small enough for that to matter.
    return min(
        (washed(*shares) for shares in product(np.linspace(0, 1, 7), repeat=2)), key=_roughness
    )


def _washing(run: Run) -> Flags | None:
    for name, column in run.table.columns.items():
        if column.type == "text" and column.values.null_count < len(run.table.rows):
            codes, labels = labels_of(run.table, name)
            washing = np.array(
                [bool(re.fullmatch(_DIAFILTRATION, words_of(text))) for text in labels]
            )[codes[run.rows]]
            if washing.any():
                run.note(
                    f"The rows that {quoted(name)} marks as diafiltration were taken to be at "
                    "constant volume."
                )
                return washing
    return None


def _roughness(run: ConcentrationRun) -> float:
    """Returns how far the flux is from a smooth curve in the concentration, with a drift in time."""
    points: Floats = run.points.permeate_l_m2
    assert run.buffer
    if (points - np.interp(points, *run.buffer)).max() >= run.feed_l_m2:
        return np.inf
    terms = np.column_stack([np.vander(np.log(run.concentration(points)), 2), run.points.time_min])
    return float(
        np.std(run.points.flux_lmh - terms @ np.linalg.lstsq(terms, run.points.flux_lmh)[0])
    )
