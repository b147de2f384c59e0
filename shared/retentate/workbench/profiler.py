"""The profiler's page: models' predictions around one setting, with goals and limits.

The optimizer does the working out. A field is named for its variable, as `at:TMP` or `aim:Flux`.
"""

from typing import Any

from starlette.responses import JSONResponse, Response

from retentate.core.errors import InputError, NotFoundError
from retentate.core.wording import figure, joined
from retentate.declared.forms import ANALYSES
from retentate.report.page import labelled
from retentate.runtime.manifests import reference_to
from retentate.v1 import optimizer_pb2
from retentate.v1.catalog_pb2 import Item
from retentate.v1.optimizer_pb2 import OptimizeRequest, ProfileRequest, ProfileResponse
from retentate.workbench import profiler_charts, suggestions
from retentate.workbench.pages import Visit, in_words, page, plain_number, route, with_query

_AIMS = {
    "maximize": optimizer_pb2.AIM_MAXIMIZE,
    "minimize": optimizer_pb2.AIM_MINIMIZE,
    "target": optimizer_pb2.AIM_TARGET,
}
_MAX_CHOICES = 100  # other models in the menu, newest first
_OPTIMIZE = ANALYSES["Optimize"]


def _model(visit: Visit) -> Item:
    if not (item := visit.item()).signature.inputs:
        raise NotFoundError("Only a model that predicts numbers has a profiler.")
    return item


def _named(visit: Visit, field: str) -> list[str]:
    """Returns the variables for which a field is filled in."""
    return [key.removeprefix(f"{field}:") for key in visit.texts if key.startswith(f"{field}:")]


def _number(visit: Visit, field: str, name: str) -> float | None:
    text = visit.text(f"{field}:{name}")
    return plain_number(text, name) if text else None


def _search(visit: Visit, models: list[str]) -> OptimizeRequest:
    search = OptimizeRequest(models=models)
    for name in _named(visit, "aim"):
        if (aim := visit.text(f"aim:{name}")) not in _AIMS:
            raise InputError(f"Choose a goal for {name} from the menu.")
        fields = ["low", "high", "weight", "importance"] + (["best"] if aim == "target" else [])
        numbers: dict[str, Any] = {field: _number(visit, field, name) for field in fields}
        if aim == "target" and numbers["best"] is None:
            raise InputError(f"Type the target for {name}.")
        search.goals.add(name=name, aim=_AIMS[aim], **numbers)
    for name in dict.fromkeys(_named(visit, "least") + _named(visit, "most")):
        low, high = _number(visit, "least", name), _number(visit, "most", name)
        if low is not None and high is not None and low >= high:
            raise InputError(f"For {name}, “At least” must be below “At most”.")
        search.limits.add(name=name, low=low, high=high)
    return search


def _profiler(visit: Visit) -> Response:
    item, others, error = _model(visit), list(dict.fromkeys(visit.texts.get("with", []))), ""

    def profile(models: list[str]) -> ProfileResponse:
        search = OptimizeRequest(models=[reference_to(item), *models])
        return visit.client.exploring.profile(ProfileRequest(search=search))

    try:
        found = profile(others)
    except InputError as fault:
        if not others:
            raise
        error, others = f"{others[-1]} cannot be shown here. {in_words(fault)}", others[:-1]
        found = profile(others)
    taken = {item.name, *(reference.rpartition("@")[0] for reference in others)}
    source = next(option for option in _OPTIMIZE.options if option.argument)
    latest = {
        other.name: other
        for other in visit.client.models.all()
        if other.name not in taken and suggestions.suits(other, source, _OPTIMIZE)
    }
    newest = sorted(latest.values(), key=lambda other: -other.create_time.ToNanoseconds())
    return page(
        "profiler",
        item=item,
        found=found,
        others=others,
        choices=newest[:_MAX_CHOICES],
        text=visit.text,
        labelled=labelled,
        error=error,
    )


def _predict(visit: Visit) -> Response:
    search = _search(visit, [reference_to(_model(visit)), *visit.texts.get("with", [])])
    if visit.text("find_best") and not search.goals:
        raise InputError("Choose a goal for at least one response first.")
    found = visit.client.exploring.profile(
        ProfileRequest(
            search=search,
            setting={name: _number(visit, "at", name) or 0.0 for name in _named(visit, "at")},
            moved=visit.texts.get("moved"),
            find_best=bool(visit.text("find_best")),
            held=_named(visit, "hold"),
            plane=[visit.text("across"), visit.text("up")],
        )
    )
    rows = [
        {
            "value": figure(now.values[0], 4),
            "interval": f"{figure(now.lows[0], 4)} to {figure(now.highs[0], 4)}",
            "charts": profiler_charts.responses(found, number, search.limits),
        }
        for number, now in enumerate(found.here.outputs)
    ]
    if found.goals:
        overall = f"{found.here.desirability[0]:.3f}"
        rows.append({"value": overall, "charts": profiler_charts.desirabilities(found)})
    return JSONResponse(
        {
            "settings": [
                {"value": now.numbers[0], "level": own.levels[round(now.numbers[0])]}
                if own.levels
                else {"value": now.numbers[0]}
                for own, now in zip(found.inputs, found.here.inputs, strict=True)
            ],
            "rows": rows,
            "defaults": {
                f"{end}:{goal.name}": figure(getattr(goal, end), 4)
                for goal in found.goals
                for end in ("low", "high")
            },
            "plane": list(found.plane_inputs),
            "overlay": profiler_charts.overlay(found, search.limits),
            "cautions": _cautions(found),
            "form": _form_address(visit, search, found),
        }
    )


def _cautions(found: ProfileResponse) -> list[str]:
    cautions = [f"This setting breaks the constraint {text}." for text in found.broken]
    if found.here.far_from_runs[0]:
        cautions.append(
            "This setting is outside the region that the runs cover, so the prediction is a guess. "
            "Make a run here before you rely on it."
        )
    if found.missed:
        cautions.append(f"This setting misses the limit on {joined(found.missed)}.")
    elif found.here.interval_margins[0] < 0:
        cautions.append("The predictions meet the limits, but a 95% interval crosses a limit.")
    return cautions + [
        f"The effect of {name} is not known: {why}." for name, why in sorted(found.unknown.items())
    ]


def _form_address(visit: Visit, search: OptimizeRequest, found: ProfileResponse) -> str:
    """Returns the form of `optimize`, filled in with the same question."""

    def spec(name: str, *numbers: float | None) -> str:
        return f"{name}=" + ":".join("" if n is None else f"{n:.12g}" for n in numbers)

    texts: dict[str, list[str]] = {
        "models": list(search.models),
        "weights": [spec(g.name, g.weight) for g in found.goals if g.weight != 1],
        "importances": [spec(g.name, g.importance) for g in found.goals if g.importance != 1],
        "targets": [spec(g.name, g.low, g.best, g.high) for g in found.goals if g.aim == "target"],
        "limits": [
            spec(own.name, _number(visit, "least", own.name), _number(visit, "most", own.name))
            for own in search.limits
        ],
        "fixed": [
            f"{own.name}={own.levels[round(now.numbers[0])]}"
            if own.levels
            else spec(own.name, now.numbers[0])
            for own, now in zip(found.inputs, found.here.inputs, strict=True)
            if own.name in (*_named(visit, "hold"), *found.dates)
        ],
    }
    for aim in ("maximize", "minimize"):
        texts[aim] = [spec(g.name, g.low, g.high) for g in found.goals if g.aim == aim]
    return with_query(suggestions.address_for(_OPTIMIZE), **texts)


ROUTES = [
    route("/library/{kind}/{reference}/profiler", _profiler),
    route("/library/{kind}/{reference}/predict", _predict),
]
