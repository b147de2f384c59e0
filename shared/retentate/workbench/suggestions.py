"""Which analyses suit a stored thing, and which of its columns they would take.

These are only offers. An analysis that is not named here still has its form, and is offered for any
thing of the kind that it takes.
"""

import re
from collections.abc import Sequence

from retentate.core.forms import Analysis, Option
from retentate.core.names import RUN_COLUMN
from retentate.core.units import convertible
from retentate.declared.forms import ANALYSES
from retentate.runtime.manifests import kind_word, reference_to
from retentate.v1.catalog_pb2 import KIND_DATASET, Item, TableColumn
from retentate.workbench.pages import Texts, with_query

_FIELDS = {
    "flux": "Filtration",
    "rsm": "Designed experiments",
    "optimize": "Designed experiments",
    "distill": "Molecular distillation",
    "sem": "Micrographs",
    "gan": "Micrographs, generated",
}
_TITLES = {
    "distill fit": "Fit a still",
    "distill simulate": "Simulate a still",
    "flux fit": "Fouling at constant pressure",
    "flux permeability": "Clean-water permeability",
    "flux size": "Size a filter",
    "flux batch": "Flux against concentration",
    "flux diafilter": "Plan a UF/DF batch",
    "flux compare": "Compare runs",
    "flux recovery": "Flux recovery",
    "flux train": "Train a model",
    "flux tune": "Tune a network",
    "flux plant": "When to clean a UF or MBR plant",
    "flux ro": "Normalise an RO or NF plant",
    "flux steps": "Critical flux from a step test",
    "flux cleaning": "Plan a cleaning cycle",
    "sem analyze": "Count particles",
    "sem pores": "Measure pores",
    "sem adapt": "Adapt the detector",
    "sem tiles": "Export tiles",
    "gan train": "Train a generator",
    "gan generate": "Generate micrographs",
    "gan evaluate": "Check a generator",
    "gan quiz": "Make a quiz",
    "gan score": "Score a quiz",
    "optimize": "Find the best settings",
    "rsm design": "Plan an experiment",
    "rsm fit": "Fit an experiment",
    "rsm augment": "Add runs to an experiment",
}
# The type of model or result that a command, a group of commands or an option takes.
_TYPES = {
    "flux cleaning": "fouling",
    "flux diafilter": "concentration",
    "gan score": "quiz",
    "gan": "generator",
    "detector": "detector",
}
# For an option: the units that its column may have, and what its name must say if it has none or must choose.
_COLUMNS = {
    "time": (("min",), "time|date|zeit|^t$"),
    "flux": (("LMH", "L/h"), "flux|^j$|filtrate|permeate"),
    "mass": (("g",), "mass|weight|balance|gewicht"),
    "volume": (("L",), "vol|permeate"),
    "pressure": (("bar",), "tmp|transmembrane|^pressure"),
    "temperature": (("degC",), "temp"),
    "feed_pressure": (("bar",), "feed|inlet"),
    "concentrate_pressure": (("bar",), "conc|brine|reject"),
    "retentate_pressure": (("bar",), "retentate|conc|outlet"),
    "permeate_pressure": (("bar",), "perm|filtrate"),
    "permeate_flow": (("L/h",), "perm|product"),
    "concentrate_flow": (("L/h",), "conc|brine|reject"),
    "feed_salinity": (("mg/L", "uS/cm", "ppm"), "feed|inlet"),
    "permeate_salinity": (("mg/L", "uS/cm", "ppm"), "perm|product"),
    "phase": ((), "^phase$"),
    "group": ((), f"^{RUN_COLUMN.pattern.removeprefix('(?i)')}$"),
}
_BY_UNIT_ALONE = ("time", "flux", "mass", "volume", "pressure", "temperature")


def address_for(analysis: Analysis) -> str:
    return f"/run/{analysis.command.replace(' ', '-')}"


def title_of(analysis: Analysis) -> str:
    return _TITLES.get(analysis.command, analysis.command.capitalize())


def field_of(analysis: Analysis) -> str:
    return _FIELDS.get(analysis.command.split()[0], "Other")


def suits(item: Item, declared: Option, analysis: Analysis) -> bool:
    if declared.refers_to not in ("model", "result"):
        return True
    keys = (declared.keyword, analysis.command, analysis.command.split()[0])
    wanted = next((_TYPES[key] for key in keys if key in _TYPES), None)
    return item.type == wanted if wanted else item.type not in ("detector", "generator")


def filled_in(analysis: Analysis, item: Item) -> Texts:
    """A column is offered only where no other could be meant."""
    texts: Texts = {}
    for declared in (o for o in analysis.options if o.column and o.keyword in _COLUMNS):
        rivals = [o.keyword for o in analysis.options if o.one_of and o.one_of == declared.one_of]
        found = _columns_for(declared.keyword, item.columns)
        if (len(found) == 1 or (found and declared.repeated)) and not texts.keys() & set(rivals):
            texts[declared.keyword] = found
    if texts.get("pressure"):  # the three gauges are another way to give it
        return {
            keyword: names for keyword, names in texts.items() if not keyword.endswith("_pressure")
        }
    return texts


def _columns_for(keyword: str, columns: Sequence[TableColumn]) -> list[str]:
    units, words = _COLUMNS[keyword]
    if keyword == "time" and (
        dated := [c.name for c in columns if c.type in ("timestamp", "clock")]
    ):
        return dated[:1]
    numeric = [c for c in columns if c.type == "number" or not units]
    fitting = [
        c.name
        for c in numeric
        if not units or any(c.unit and convertible(c.unit, u) for u in units)
    ]
    unitless = [c.name for c in numeric if not c.unit and keyword in _BY_UNIT_ALONE]
    named = [name for name in fitting or unitless if re.search(words, name, re.IGNORECASE)]
    if keyword == "group":
        return [name for name in named if re.match("(?i)run|replicate", name)] or named
    return named or (fitting if keyword in _BY_UNIT_ALONE else [])


def offers(
    item: Item, more: Sequence[str] = ()
) -> tuple[list[tuple[Analysis, str]], list[tuple[Analysis, str]]]:
    """Returns the analyses that suit it and the others that would take it, each with its form's address."""
    found: dict[str, tuple[Analysis, str]] = {}
    for analysis in ANALYSES.values():
        source = next((o for o in analysis.options if o.argument), None)
        if source and source.refers_to == kind_word(item.kind) and suits(item, source, analysis):
            texts = filled_in(analysis, item) | {source.keyword: [reference_to(item)]}
            texts |= (
                {"more": list(more)} if any(o.keyword == "more" for o in analysis.options) else {}
            )
            found[analysis.command] = analysis, with_query(address_for(analysis), **texts)
    likely = _likely(item, bool(more)) if item.kind == KIND_DATASET else list(found)
    return [found[c] for c in likely if c in found], [
        offer for c, offer in found.items() if c not in likely
    ]


def _likely(item: Item, is_several: bool) -> list[str]:
    has = {keyword for keyword in _COLUMNS if _columns_for(keyword, item.columns)}
    names = [column.name.lower() for column in item.columns]
    if any(name.startswith("t1_") for name in names) and any(
        name.startswith("d1_") for name in names
    ):
        return ["distill fit"]
    if "time" not in has or any(name.startswith("design (") for name in names):
        return ["rsm fit", "flux train", "rsm augment"]
    if {"feed_pressure", "permeate_flow", "feed_salinity"} <= has:
        return ["flux ro"]
    if not has & {"flux", "mass", "volume"}:
        return ["flux train"]
    if is_several or "group" in has:
        return ["flux compare", "flux train", "flux batch"]
    if "phase" in has:
        return ["flux recovery"]
    if "flux" in has and has & {"pressure", "feed_pressure"}:
        is_dated = any(column.type == "timestamp" for column in item.columns)
        return (
            ["flux plant", "flux steps", "flux fit"]
            if is_dated
            else ["flux steps", "flux fit", "flux train"]
        )
    return ["flux fit", "flux size", "flux permeability" if "pressure" in has else "flux batch"]
