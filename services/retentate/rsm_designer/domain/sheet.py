"""The run sheet, which carries its own description so that it can be fitted when it comes back."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION, require_known_format
from retentate.core.names import listed, matching_columns
from retentate.core.options import option
from retentate.core.table import Table
from retentate.rsm_designer.domain.factors import Factor
from retentate.rsm_designer.domain.terms import MODELS

if TYPE_CHECKING:  # reading a sheet needs none of the libraries that make designs
    from retentate.rsm_designer.domain.designs import Design

# Every row repeats the description, so that sorting or deleting rows cannot lose it.
DESCRIPTION = "design (do not edit)"
BOOKKEEPING = ("run", "standard_order", "block", "point_type")
MAX_FITTED_RUNS = 20_000  # a larger table is a log, for `flux train`


@dataclass(frozen=True)
class SheetDescription:
    factors: tuple[Factor, ...]
    model: str
    blocked: bool
    constraints: Sequence[str] | None  # which older sheets did not record
    runs: int = 0  # nor this


def run_sheet(
    design: "Design",
    factors: Sequence[Factor],
    responses: Sequence[str],
    constraints: Sequence[str],
) -> dict[str, Any]:
    names = [*BOOKKEEPING, DESCRIPTION, *(factor.name for factor in factors), *responses]
    if clashes := [
        name
        for name in names
        if len(matching_columns(name.casefold(), [n.casefold() for n in names])) > 1
        or not name.strip()
    ]:
        raise InputError(
            f"The run sheet's columns need names that differ: {listed(list(dict.fromkeys(clashes)))}."
        )
    count, blocked = len(design.settings), bool(design.blocks.max() > 1)
    described = [
        [f.name, list(f.levels)] if f.levels else [f.name, f.low, f.high, f.integer]
        for f in factors
    ]
    description: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "model": design.model,
        "blocked": blocked,
        "runs": count,
    }
    description["constraints"] = list(constraints)
    text = json.dumps(
        description | {"factors": described}, ensure_ascii=False, separators=(",", ":")
    )
    return {
        "run": np.arange(1, count + 1),
        **({"block": design.blocks} if blocked else {}),
        **{
            factor.name: np.array(factor.levels)[values.astype(int)] if factor.levels else values
            for factor, values in zip(factors, design.settings.T, strict=True)
        },
        **{name: np.full(count, np.nan) for name in responses},
        "standard_order": design.standard_order,
        "point_type": design.kinds,
        DESCRIPTION: [text] * count,
    }


def description_in(table: Table) -> SheetDescription | None:
    if not table.has(DESCRIPTION):
        return None
    try:
        fields = json.loads(table.column(DESCRIPTION).values.drop_null()[0].as_py())
        require_known_format(fields["format_version"], table.source)
        factors = tuple(
            Factor(str(entry[0]), levels=tuple(map(str, entry[1])))
            if len(entry) == 2
            else Factor(str(entry[0]), float(entry[1]), float(entry[2]), integer=bool(entry[3]))
            for entry in fields["factors"]
        )
        constraints = list(map(str, fields["constraints"])) if "constraints" in fields else None
        if fields["model"] not in MODELS:
            raise LookupError(fields["model"])
        runs = min(int(fields.get("runs", 0)), MAX_FITTED_RUNS)
        return SheetDescription(
            factors, str(fields["model"]), bool(fields["blocked"]), constraints, runs
        )
    except (ValueError, OverflowError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"{table.describe(DESCRIPTION)} was changed. Name the factors with {option('factors')}."
        ) from None
