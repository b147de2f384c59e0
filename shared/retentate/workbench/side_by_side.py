"""Two results side by side: their key figures, the settings that differ, and both reports."""

from collections import Counter
from dataclasses import dataclass

from starlette.responses import Response

from retentate.client import Result
from retentate.core.errors import InputError
from retentate.report.kinds import kind_of
from retentate.report.page import KeyFigure
from retentate.runtime.manifests import kind_word, reference_to
from retentate.v1.catalog_pb2 import KIND_MODEL, KIND_RESULT, Item
from retentate.workbench.library import recipe_today
from retentate.workbench.pages import Visit, as_label, label_of, page, route
from retentate.workbench.suggestions import title_of

_OFFERED = 50  # the newest results, to choose the second from
_NOT_GIVEN = "Not given"


@dataclass(frozen=True)
class Setting:
    """One that differs, with each result's lines."""

    label: str
    sides: list[list[str]]


def _opened(visit: Visit, address: str) -> Result:
    kind, _, reference = address.partition("/")
    if kind not in ("model", "result"):
        raise InputError("Only models and results can be put side by side. Tick two of those.")
    return visit.client.open(reference, kind).worded(as_label)


def _figures(result: Result) -> dict[tuple[str, int], KeyFigure]:
    """A label that repeats is told apart by its turn."""
    found, turns = {}, Counter[str]()
    for figure in kind_of(result.item.type).key_figures(result.details):
        turns[figure.label] += 1
        found[figure.label, turns[figure.label]] = figure
    return found


def _settings(visit: Visit, item: Item) -> dict[str, list[str]]:
    """They are named as in the form, and include the defaults."""
    if not (recipe := recipe_today(visit, item)):
        return {"Made from": list(item.inputs)} | {
            label_of(name): [str(value)] for name, value in item.settings.items()
        }
    texts = {o.keyword: o.default.split(";") for o in recipe.analysis.options if o.default}
    return {"Analysis": [title_of(recipe.analysis)]} | {
        label_of(keyword): [line for text in own for line in text.splitlines()]
        for keyword, own in (texts | recipe.texts).items()
        if keyword != "name"
    }


def _differences(left: dict[str, list[str]], right: dict[str, list[str]]) -> list[Setting]:
    sides = {label: [own.get(label, []) for own in (left, right)] for label in left | right}
    return [
        Setting(label, [first or [_NOT_GIVEN], second or [_NOT_GIVEN]])
        for label, (first, second) in sides.items()
        if first != second
    ]


def _choose(visit: Visit, item: Item) -> Response:
    """Without a search, it offers results of the same type."""
    search = visit.text("q")
    found = visit.client.library.page(
        _OFFERED,
        kinds=[KIND_MODEL, KIND_RESULT],
        types=[] if search else [item.type],
        search=search,
    )
    others = [own for own in found.items if _address(own) != _address(item)]
    return page("side_by_side_choice", item=item, others=others, q=search, short=_address)


def _address(item: Item) -> str:
    return f"{kind_word(item.kind)}/{reference_to(item)}"


def _side_by_side(visit: Visit) -> Response:
    if len(addresses := visit.texts.get("item", [])) not in (1, 2):
        raise InputError("Tick two models or results in the library, to put them side by side.")
    results = [_opened(visit, address) for address in addresses]
    if len(results) == 1:
        return _choose(visit, results[0].item)
    left, right = map(_figures, results)
    # Rows such as “Falls to 366 LMH” and “Falls to 183 LMH” then stand together.
    places = {key: place for own in (right, left) for place, key in enumerate(own)}
    keys = sorted(left | right, key=places.__getitem__)
    return page(
        "side_by_side",
        items=[result.item for result in results],
        headlines=[result.summary["headline"] for result in results],
        figures=[(key[0], [left.get(key), right.get(key)]) for key in keys],
        settings=_differences(*(_settings(visit, result.item) for result in results)),
    )


ROUTES = [route("/side-by-side", _side_by_side)]
