"""Each declared analysis's form, and running it."""

import functools
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from starlette.responses import JSONResponse, Response

from retentate.client.recipes import CASE_FILE, typed_options
from retentate.core.errors import InputError, NotFoundError, RetentateError
from retentate.core.forms import Analysis, Option
from retentate.core.units import is_quantity
from retentate.declared.forms import ANALYSES
from retentate.imaging.batch import INDEX_FILE, Batch
from retentate.runtime.manifests import reference_to
from retentate.runtime.validation import check_quantity
from retentate.v1.catalog_pb2 import KIND_BATCH, KIND_DATASET, Item, TableColumn
from retentate.workbench import suggestions
from retentate.workbench.cells import corrected
from retentate.workbench.columns import filled_in
from retentate.workbench.editors.rows import Subject
from retentate.workbench.fields import Field, fields_of, refers_to, texts_of, values_of
from retentate.workbench.pages import Texts, Visit, go_to, in_words, link, page, route, with_query
from retentate.workbench.remembered import described_alike, last_settings
from retentate.workbench.reports import zipped
from retentate.workbench.unit_menus import Choice

_SHOWN = ("units", "start", "until")  # never folded, since a drag on the plot fills in the last two
_MAX_CHOICES = 300  # in a menu, newest first
_MAX_REMEMBERED = 4000  # characters of a form, so that its link stays short enough for proxies


def analysis_at(visit: Visit) -> Analysis:
    for analysis in ANALYSES.values():
        if suggestions.address_for(analysis) == link(f"/run/{visit.path['command']}"):
            return analysis
    raise NotFoundError("There is no such analysis.")


def _index(visit: Visit) -> Response:
    groups: dict[str, list[Analysis]] = {}
    for analysis in ANALYSES.values():
        groups.setdefault(suggestions.field_of(analysis), []).append(analysis)
    return page(
        "analyses",
        groups=dict(sorted(groups.items())),
        address_for=suggestions.address_for,
    )


def _source_of(analysis: Analysis) -> Option | None:
    return next((o for o in analysis.options if o.argument and o.required and o.refers_to), None)


def _about(visit: Visit, analysis: Analysis) -> tuple[Item | None, Subject]:
    """Returns the first thing that is to be analysed, and the names that the form's menus offer."""
    if not (source := _source_of(analysis)) or source.keyword not in visit.texts:
        return None, Subject()
    references = visit.texts[source.keyword][: int(source.max or 1)]
    items = [visit.catalog(source.refers_to).get(text) for text in references]
    if (item := items[0]).kind == KIND_BATCH:
        conditions = Batch.from_json(visit.client.batches.read(item, INDEX_FILE)).units
        return item, Subject([TableColumn(name=name) for name in conditions])
    return item, Subject(
        list(item.columns),
        list({v.name: v for own in items for v in own.signature.inputs}.values()),
        [v for own in items for v in own.signature.outputs],
    )


def _suggested(visit: Visit, analysis: Analysis, item: Item) -> tuple[Texts, Item | None]:
    """What was typed outranks the roles that were chosen, those the last settings, and those a guess."""
    options = typed_options(analysis)
    earlier, result = last_settings(visit.client, analysis, item)
    is_repeat = result and any(o.column and not o.unit and o.keyword in earlier for o in options)
    texts = earlier if is_repeat else filled_in(analysis, item) | earlier
    if chosen := filled_in(analysis, item, only_chosen=True):
        settled = {o.one_of for o in options if o.one_of and o.keyword in chosen}
        texts = {
            o.keyword: texts[o.keyword]
            for o in options
            if o.keyword in texts and o.one_of not in settled
        }
    entered = texts_of(options, visit.texts, is_strict=False)
    kept = (o for o in options if not (o.column or o.of_one_file or o.editor))
    return texts | chosen | {
        o.keyword: entered[o.keyword] for o in kept if o.keyword in entered
    }, result


def _form(visit: Visit, error: RetentateError | None = None) -> Response:
    analysis, texts, earlier = analysis_at(visit), visit.texts, None
    options = typed_options(analysis)
    if not error and (failed := visit.text("failed")):
        state = visit.client.jobs.poll(failed)
        error = state if isinstance(state, RetentateError) else None
    try:
        item, subject = _about(visit, analysis)
    except InputError as fault:
        item, subject, error = None, Subject(), error or fault
    if item and item.kind == KIND_DATASET and visit.text("suggest_columns"):
        texts, earlier = _suggested(visit, analysis, item)
    if item and (source := _source_of(analysis)):  # as its menu has it, whatever it was called
        texts = texts | {source.keyword: [reference_to(item), *texts[source.keyword][1:]]}
    if item and item.kind == KIND_BATCH:
        options = [replace(o, column=True) if o.metavar == "COL" else o for o in options]
    listing = functools.cache(lambda kind: visit.catalog(kind).newest(_MAX_CHOICES))
    fields = fields_of(
        options, texts, subject, lambda o: _stored(o, analysis, listing(refers_to(o))), error
    )
    panels: dict[str, list[Field]] = {}
    for field in sorted(fields, key=lambda field: field.declared.panel == "Output"):
        panels.setdefault("" if _comes_first(field) else field.declared.panel or "More", []).append(
            field
        )
    return page(
        "form",
        400 if error and not visit.text("failed") else 200,
        analysis=analysis,
        address=suggestions.address_for(analysis),
        source=_source_of(analysis),
        item=item,
        earlier=earlier,
        newer=item and _newer(visit, item),
        first=sorted(panels.pop("", []), key=_place_of),
        panels=panels,
        has_stretch=bool(item and {"start", "until"} <= {o.keyword for o in options}),
        error=error and in_words(error),
        is_placed=any(f.error for f in fields),
    )


def _newer(visit: Visit, item: Item) -> str:
    """Names a table's latest version, if that is another, since it may have corrections."""
    if item.kind != KIND_DATASET:
        return ""
    latest = visit.client.data.get(item.name)
    return reference_to(latest) if latest.version > item.version else ""


def _place_of(field: Field) -> tuple[bool, bool]:
    """The tables stand together at the top, and their columns' units come last."""
    return field.declared.keyword == "units", not field.declared.argument


def _comes_first(field: Field) -> bool:
    """What is required, what is nearly always given, and what has been given or is at fault."""
    is_usual = any(o.required or o.usual or o.one_of or o.keyword in _SHOWN for o in field.options)
    return bool(is_usual or field.error or (field.texts and field.declared.panel != "Output"))


def _stored(declared: Option, analysis: Analysis, items: Sequence[Item]) -> list[Choice]:
    fitting = (reference_to(item) for item in items if suggestions.suits(item, declared, analysis))
    return [Choice(reference, reference) for reference in fitting]


def _run(visit: Visit) -> Response:
    analysis = analysis_at(visit)
    options = typed_options(analysis)
    try:
        subject = _about(visit, analysis)[1]
        values, texts = values_of(visit, options, subject), texts_of(options, visit.texts, subject)
        if units := values.pop("units", None):  # which then hold wherever the table is used
            tables = described_alike(visit.client, [values["data"], *values.get("more", ())], units)
            values["data"], values["more"] = tables[0], tables[1:]
            texts |= {
                "data": [reference_to(tables[0])],
                "more": list(map(reference_to, tables[1:])),
                "units": [],
            }
        placed = [values.pop(o.keyword) for o in analysis.options if o.argument and o.required]
        placed += values.pop("more", ())
        with tempfile.TemporaryDirectory(dir=visit.state.scratch) as scratch:
            for declared in (o for o in options if o.syntax == "case_file" and o.keyword in values):
                (file := Path(scratch) / CASE_FILE).write_text(
                    values[declared.keyword], "utf-8", newline=""
                )
                values[declared.keyword] = file
            call = functools.partial(attrgetter(analysis.method)(visit.client), *placed, **values)
            if not analysis.job:
                call(folder=scratch)
                return zipped(Path(scratch), f"{analysis.writes}.zip", visit)
            job = visit.client.jobs.start(
                functools.partial(call, folder=scratch) if analysis.writes else call
            )
    except InputError as error:
        return _form(visit, error)
    # The job's page comes back to this form if it fails, so the address carries what was typed.
    form = with_query(
        suggestions.address_for(analysis), **{o.keyword: texts.get(o.keyword) for o in options}
    )
    return go_to(with_query(link(f"/jobs/{job}"), form=form if len(form) < _MAX_REMEMBERED else ""))


def _correct(visit: Visit) -> Response:
    """Changes the reading that was picked on the plot, and shows the form on the table's new version."""
    value = "" if visit.text("change") == "leave out" else visit.text("new_value")
    try:
        item = corrected(
            visit, visit.client.data.get(visit.text("data")), [f"{visit.text('picked')}={value}"]
        )
    except InputError as error:
        return _form(visit, error)
    texts = {k: own for k, own in visit.texts.items() if k not in ("change", "picked", "new_value")}
    return go_to(
        with_query(
            suggestions.address_for(analysis_at(visit)), **texts | {"data": reference_to(item)}
        )
    )


def _check(visit: Visit) -> Response:
    """Says what is wrong with the quantities of one field, whose cells are the query."""
    options = [o for o in analysis_at(visit).options if o.unit and not o.editor]
    try:
        texts = texts_of(options, visit.texts)
        for declared in options:
            for text in texts.get(declared.keyword, []):
                if not declared.column or is_quantity(text):
                    check_quantity(declared, text)
    except InputError as error:
        return JSONResponse({"fault": in_words(error)})
    return JSONResponse({"fault": ""})


ROUTES = [
    route("/run", _index),
    route("/run/{command}", _form),
    route("/run/{command}", _run, "POST"),
    route("/run/{command}/edit", _form, "POST"),
    route("/run/{command}/correct", _correct, "POST"),
    route("/run/{command}/check", _check),
]
