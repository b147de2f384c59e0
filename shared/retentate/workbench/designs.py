"""Designs side by side: one table of what each can show, and one chart of their precision."""

import json
from typing import Any

from starlette.responses import Response

from retentate.client import Result
from retentate.client.recipes import recipe_of, typed
from retentate.core.errors import InputError, NotFoundError
from retentate.core.wording import figure, joined
from retentate.declared.forms import ANALYSES
from retentate.declared.results import DesignResult
from retentate.report.charts.specification import specification
from retentate.report.design_quality import percent, precision_chart
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import Item
from retentate.workbench.pages import Visit, address_of, go_to, page, route, with_query
from retentate.workbench.reports import result_of

_MOST_OTHERS = 5  # beside the first, since a chart tells six curves apart
_OFFERED = 30  # stored designs, newest first
# What describes the study, and so holds for every design of it.
_OF_THE_STUDY = (
    "factors",
    "integers",
    "limits",
    "responses",
    "constraints",
    "hard_to_change",
    "blocks",
)
_USUAL = {
    "linear": ("fractional", "plackett-burman", "dsd", "d-optimal"),
    "main-effects": ("taguchi", "dsd", "box-behnken", "d-optimal"),
    "2fi": ("factorial", "fractional", "d-optimal", "i-optimal"),
    "quadratic": ("ccd", "box-behnken", "d-optimal", "i-optimal"),
    "mixture": ("lattice", "centroid", "d-optimal", "i-optimal"),
}


def _design(result: Result) -> Result:
    if result.item.type != "design":
        raise NotFoundError(f"{result.reference} is not a design.")
    return result


def _study(item: Item) -> dict[str, Any]:
    """Returns the options that other designs share, or none for runs that were added to earlier ones."""
    recipe = recipe_of(item)
    if not recipe or recipe.analysis is not ANALYSES["CreateDesign"]:
        return {}
    return {
        option.keyword: typed(option, recipe.texts[option.keyword])
        for option in recipe.analysis.options
        if option.keyword in _OF_THE_STUDY and option.keyword in recipe.texts
    }


def _figures(design: DesignResult) -> dict[str, str]:
    lacking = [*design.aliased, *design.inestimable]
    return {
        "Kind": design.kind or "–",
        "Model": design.model,
        "Runs": f"{design.runs:,}",
        "Degrees of freedom for error": f"{design.residual_df:,}",
        "Least power of a main effect": percent(design.least_main_effect_power),
        "Least power of any term": percent(design.least_power),
        "Worst alias correlation": figure(design.worst_alias_correlation, 2),
        "Mean prediction variance": figure(design.mean_prediction_variance),
        "Greatest prediction variance": figure(design.greatest_prediction_variance),
        "Terms that it cannot separate": joined(lacking, 3) or "None",
    }


def _cautions(designs: list[Result]) -> list[str]:
    def basis(design: DesignResult) -> tuple[Any, ...]:
        ranges = sorted((f.name, f.low, f.high, *f.levels) for f in design.factors)
        return design.model, ranges, sorted(design.constraints or ())

    found = []
    if differing := [d.reference for d in designs if basis(d.details) != basis(designs[0].details)]:
        found.append(
            f"The model or the region of {joined(differing)} is not that of {designs[0].reference}. "
            "Each design's figures are for its own model and region, so they cannot be compared directly. "
            "A smaller model always looks more precise."
        )
    if older := [d.reference for d in designs if "precision" not in d.tables]:
        found.append(
            f"No power or precision was stored for {joined(older)}. Plan it again to get them."
        )
    return found


def _compare(visit: Visit) -> Response:
    first = _design(result_of(visit))
    ticked = [r for r in dict.fromkeys(visit.texts.get("with", [])) if r != first.reference]
    designs = [first, *(_design(visit.client.open(r, "result")) for r in ticked[:_MOST_OTHERS])]
    cautions = _cautions(designs)
    if len(ticked) > _MOST_OTHERS:
        cautions.append(
            f"At most {_MOST_OTHERS} other designs can be shown. Left out: {joined(ticked[_MOST_OTHERS:])}."
        )
    if unsuited := [
        kind for kind in _kinds(first.details) if kind in visit.texts.get("unsuited", [])
    ]:
        cautions.append(
            f"These designs are not possible with your factors or constraints: {joined(unsuited)}."
        )
    stored = [item for item in visit.client.results.all() if item.type == "design"]
    stored.sort(key=lambda item: -item.create_time.ToNanoseconds())
    others = {reference_to(item): item for item in (*(d.item for d in designs), *stored[:_OFFERED])}
    curves = {d.reference: d.tables["precision"] for d in designs if "precision" in d.tables}
    chart = precision_chart(curves)
    return page(
        "designs",
        item=first.item,
        columns=[(design.item, _figures(design.details)) for design in designs],
        others=list(others.values())[1:],
        ticked=[design.reference for design in designs],
        cautions=cautions,
        can_plan=bool(_study(first.item)),
        caption=chart.caption,
        chart=json.dumps(specification(chart, may_zoom=False)) if curves else "",
    )


def _kinds(design: DesignResult) -> tuple[str, ...]:
    is_mixture = any(factor.total for factor in design.factors)
    return _USUAL.get("mixture" if is_mixture else design.model, ("d-optimal", "i-optimal"))


def _plan_alternatives(visit: Visit) -> Response:
    first = _design(result_of(visit))
    if not (study := _study(first.item)):
        raise InputError(
            "This design adds runs to an earlier one, so no alternatives can be planned for it."
        )
    if parts := [factor for factor in first.details.factors if factor.total]:
        study |= {"components": [part.name for part in parts], "total": parts[0].total}
    planned, unsuited = [], []
    for kind in _kinds(first.details):
        if kind == first.item.settings["design"]:
            continue
        name = f"{first.item.name[:80]}-{kind}"
        try:
            made = visit.client.rsm.design(
                **study, design=kind, model=first.details.model, name=name
            )
            planned.append(made.reference)
        except InputError:
            unsuited.append(kind)
    return go_to(
        with_query(f"{address_of(first.item)}/designs", **{"with": planned, "unsuited": unsuited})
    )


ROUTES = [
    route("/library/{kind}/{reference}/designs", _compare),
    route("/library/{kind}/{reference}/designs", _plan_alternatives, "POST"),
]
