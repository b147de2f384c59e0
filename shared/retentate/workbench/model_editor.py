"""Editing a fitted response surface. Each change is a trial, and only keeping one stores a version.

A field is numbered for its response, as `terms0` or `transform0`.
"""

import json
import re
from dataclasses import replace
from typing import Any

from google.protobuf import json_format
from starlette.responses import JSONResponse, Response

from retentate.client import Result
from retentate.client.result import manifest_fields
from retentate.core.errors import NotFoundError
from retentate.core.options import reworded
from retentate.core.records import details_of
from retentate.core.table import read_parquet
from retentate.core.wording import figure, p_value
from retentate.declared.results import SurfaceResult
from retentate.report.charts.plot import Chart
from retentate.report.charts.specification import specification
from retentate.report.page import records
from retentate.report.surface import SOURCES, STATISTICS
from retentate.report.surface_charts import checks
from retentate.v1.rsm_designer_pb2 import FitSurfaceRequest, TryFitRequest, TryFitResponse
from retentate.workbench.pages import Texts, Visit, as_label, go_to, link, page, plain_number, route
from retentate.workbench.reports import result_of

_TRANSFORMS = {
    "none": "None",
    "sqrt": "Square root",
    "ln": "Natural log",
    "log10": "Log to base 10",
    "inverse-sqrt": "Inverse square root",
    "inverse": "Inverse",
    "2": "Square",
    "logit": "Logit, for a share",
}


def _stored(visit: Visit) -> Result:
    if (result := result_of(visit)).item.type != "surface":
        raise NotFoundError("Only a fitted experiment can be edited.")
    return result


def _as_stored(stored: Result) -> FitSurfaceRequest:
    settings = manifest_fields(stored.item)["settings"]
    request = json_format.ParseDict(settings, FitSurfaceRequest(), ignore_unknown_fields=True)
    request.job.name, request.job.seed = stored.item.name, stored.item.seed
    return request


def _as_edited(visit: Visit) -> FitSurfaceRequest:
    """Every response's terms and transform are stated, so that none is chosen anew."""
    request = _as_stored(stored := _stored(visit))
    for field in ("terms", "only_terms", "transforms", "leave_out", "reduce"):
        request.ClearField(field)
    for number, response in enumerate(stored.details.responses):
        terms = visit.texts.get(f"terms{number}", ["intercept"])
        request.only_terms.extend(f"{response.name}={term}" for term in terms)
        request.transforms[response.name] = visit.text(f"transform{number}", "none")
    request.leave_out.extend(visit.texts.get("leave_out", []))
    request.shift = plain_number(visit.text("shift", "0"), "“Shift”")
    return request


def _details(trial: TryFitResponse) -> SurfaceResult:
    summary = reworded(json.loads(trial.files["result.json"]), as_label)
    return details_of("surface", summary)  # type: ignore[no-any-return]


def _editor(visit: Visit) -> Response:
    request = _as_stored(stored := _stored(visit))
    trial = visit.client.exploring.try_fit(TryFitRequest(fit=request))
    first: Texts = {
        "leave_out": list(map(str, stored.details.left_out_runs or ())),
        "shift": [f"{request.shift:.12g}"],
    }
    for number, own in enumerate(stored.details.responses):
        first[f"transform{number}"] = [own.transform.name]
        # An older result did not list its terms, but its analysis of variance has them.
        first[f"terms{number}"] = list(own.terms or _terms_in_anova(stored, own.name))
    texts = visit.texts if "response" in visit.texts else first
    offered = {*trial.usual_terms, *trial.higher_terms}
    ticked = (
        t for own in (first, texts) for key in own if key.startswith("terms") for t in own[key]
    )
    return page(
        "model_editor",
        item=stored.item,
        responses=stored.details.responses,
        trial=trial,
        other_terms=[term for term in dict.fromkeys(ticked) if term not in offered],
        texts=texts,
        shown=min(visit.number("response"), len(stored.details.responses) - 1),
        transforms=_TRANSFORMS,
    )


def _terms_in_anova(stored: Result, response: str) -> list[str]:
    """Terms that the runs cannot separate stand in one row, as `a:b + c:d`."""
    anova = stored.tables["anova"]
    factor = "|".join(re.escape(own.name) for own in stored.details.factors)
    power = rf"(?:{factor})(?:\^\d+)?"
    term = re.compile(rf"(?:^| [-+] )({power}(?::{power})*)(?= [-+] |$)")
    return [t for source in anova.source[anova.response == response] for t in term.findall(source)]


def _try(visit: Visit) -> Response:
    request, number = _as_edited(visit), visit.number("response")
    request.reduce = bool(visit.text("reduce"))
    trial = visit.client.exploring.try_fit(TryFitRequest(fit=request, response=number))
    response = _details(trial).responses[number]
    tables = {
        name.removesuffix(".parquet"): read_parquet(data).to_pandas()
        for name, data in trial.files.items()
        if name.endswith(".parquet")
    }
    before = _stored(visit).details.responses[number]
    charts = [chart for chart in checks(response, tables, "") if isinstance(chart, Chart)]
    plots = [plot for chart in charts for plot in chart.plots]
    answer: dict[str, Any] = {
        "terms": response.terms,
        "modelled": response.modelled,
        "figures": [
            [
                label,
                figure(getattr(response.fit, key), 4),
                # Figures on two scales cannot be compared.
                figure(getattr(before.fit, key), 4) if before.modelled == response.modelled else "",
            ]
            for key, label in STATISTICS.items()
        ],
        "anova": [
            {
                "cells": [
                    SOURCES.get(row["source"], row["source"]),
                    figure(row["ss"], 4),
                    str(row["df"]),
                    figure(row["f"], 4),
                    p_value(row["p"]),
                ],
                "is_significant": bool(row["p"] < 0.05),
            }
            for row in records(tables["anova"])
        ],
        "cautions": response.cautions,
        "caption": " ".join(chart.caption for chart in charts),
        "charts": [
            specification(replace(charts[0], plots=[plot]), may_zoom=False) for plot in plots
        ],
    }
    return JSONResponse(answer)


def _keep(visit: Visit) -> Response:
    return go_to(link(f"/jobs/{visit.client.exploring.keep_fit(_as_edited(visit))}"))


ROUTES = [
    route("/library/{kind}/{reference}/edit", _editor),
    route("/library/{kind}/{reference}/edit", _keep, "POST"),
    route("/library/{kind}/{reference}/trial", _try, "POST"),
]
