"""The forms that start a monitor from a result, and that change its settings."""

import functools
import zoneinfo
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from google.protobuf.struct_pb2 import Struct
from starlette.responses import Response

from retentate.core.errors import InputError
from retentate.core.forms import Option
from retentate.core.monitor_limits import LIMITS
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import TableColumn
from retentate.workbench.editors.rows import Subject
from retentate.workbench.fields import fields_of, texts_of
from retentate.workbench.fleet import address_of_train, results_to_follow
from retentate.workbench.pages import Texts, Visit, go_to, in_words, page, route

_DATED = Subject([TableColumn(name="time", type="timestamp")])


def _option(keyword: str, about: str, **more: Any) -> Option:
    return Option(keyword, keyword, keyword, keyword.replace("_", "-"), about, **more)


_NAME = _option("name", "What the train is called in the fleet, and in its alerts.", required=True)
_PACE = [
    _option(
        "warn_within",
        "The train is “due soon” when a limit is less than this time away.",
        unit=("d",),
    ),
    _option("every", "A server analyses new readings at most this often.", unit=("min",)),
]


@functools.cache
def _time_zone() -> Option:
    zones = sorted(own for own in zoneinfo.available_timezones() if "/" in own or own == "UTC")
    about = (
        "Choose the plant's time zone if it differs from that of the machine that runs Retentate."
    )
    return _option("time_zone", about, choices=tuple(zones))


def _limits(kind: str) -> list[Option]:
    return [
        replace(own, editor="dates") if own.keyword.startswith("baseline") else own
        for own in LIMITS[kind]
    ]


def _texts(kind: str, settings: Struct, warn_within_days: float, every_min: float) -> Texts:
    given = dict(settings.items())
    return {own.keyword: [str(given[own.path])] for own in LIMITS[kind] if given.get(own.path)} | {
        "warn_within": [f"{warn_within_days:g} d"],
        "every": [f"{every_min:g} min"],
    }


def _changes(visit: Visit, options: Sequence[Option], before: Texts) -> dict[str, str]:
    """Returns only what the user changed, with an empty text for what they took away."""
    entered = texts_of(options, visit.texts, _DATED)
    pairs = {
        own.keyword: [texts.get(own.keyword, [""])[0] for texts in (before, entered)]
        for own in options
    }
    return {
        keyword: new
        for keyword, (old, new) in pairs.items()
        if old.replace(" ", "") != new.replace(" ", "")
    }


def _form(
    options: Sequence[Option], texts: Texts, error: InputError | None, **values: Any
) -> Response:
    fields = fields_of(options, texts, _DATED, error=error)
    for field in fields:
        if field.editor:
            field.editor.adds = ""  # each has one value
    return page(
        "train_settings",
        400 if error else 200,
        fields=fields,
        error=in_words(error) if error else "",
        **values,
    )


def _add(visit: Visit, *, is_posted: bool = False) -> Response:
    if not visit.text("like"):
        return page("train_choice", results=results_to_follow(visit, list(LIMITS)))
    item, error = visit.client.results.get(visit.text("like")), None
    if item.type not in LIMITS:
        raise InputError(
            "A monitor starts from the analysis of a UF, MBR, RO or NF plant. Choose one."
        )
    options = [*_limits(item.type), *_PACE, _time_zone()]
    before = _texts(item.type, item.settings, 14, 15)
    if is_posted:
        try:
            changes = _changes(visit, options, before)
            monitor = visit.client.monitors.add(visit.text("name"), reference_to(item), **changes)
            return go_to(address_of_train(monitor.name))
        except InputError as fault:
            error = fault
    texts = visit.texts if is_posted else before | {"name": [item.name]}
    return _form([_NAME, *options], texts, error, item=item, monitor=None)


def _change(visit: Visit, *, is_posted: bool = False) -> Response:
    details, error = visit.client.monitors.get(visit.path["name"]), None
    own, here = details.definition, address_of_train(details.monitor.name)
    like = _option(
        "like",
        "Copy the columns and all other settings from this result. "
        "A limit that you change on this page replaces the result's.",
        choices=tuple(map(reference_to, results_to_follow(visit, [own.type]))),
    )
    options = [*_limits(own.type), *_PACE, like]
    before = _texts(own.type, own.settings, own.warn_within_days, own.every_min)
    if is_posted:
        try:
            visit.client.monitors.set(own.name, **_changes(visit, options, before))
            return go_to(here)
        except InputError as fault:
            error = fault
    texts = visit.texts if is_posted else before
    return _form(options, texts, error, monitor=details.monitor, here=here, like=own.like)


ROUTES = [
    route("/fleet/add", _add),
    route("/fleet/add", functools.partial(_add, is_posted=True), "POST"),
    route("/fleet/trains/{name}/settings", _change),
    route("/fleet/trains/{name}/settings", functools.partial(_change, is_posted=True), "POST"),
]
