"""The first page, and the simulated examples that it offers."""

import functools
from dataclasses import dataclass, field

from starlette.responses import Response

from retentate.client.demo.examples import example_files, filled_sheet
from retentate.core.errors import NotFoundError
from retentate.declared.forms import ANALYSES
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import KIND_MODEL, KIND_RESULT
from retentate.workbench import suggestions
from retentate.workbench.columns import filled_in
from retentate.workbench.drops import store
from retentate.workbench.pages import Visit, go_to, page, route, with_query


@dataclass(frozen=True)
class Example:
    """`known` has what the user of this file would know, and the file does not say."""

    title: str
    about: str
    rpc: str = ""
    known: dict[str, str] = field(default_factory=dict)


_EXAMPLES = {
    "log.csv": Example(
        "A balance log",
        "How does this fibre foul, and what will it do next?",
        "FitFlux",
        {"area": "14.6 cm2", "units": "Weight=g"},
    ),
    "vmax.csv": Example(
        "A Vmax test",
        "How large a filter does a 500 L batch need?",
        "SizeFilter",
        {"area": "3.5 cm2", "batch_volume": "500 L", "batch_time": "3 h"},
    ),
    "plant.csv": Example(
        "A UF plant's export",
        "When will it reach its TMP limit?",
        "AnalysePlant",
        {"tmp_limit": "0.15 bar"},
    ),
    "ro.csv": Example("A two-stage RO log", "Which stage is fouling?", "NormaliseRo"),
    "filled.csv": Example(
        "A designed experiment", "Which pressure and cross-flow are best?", "FitSurface"
    ),
    "images": Example("SEM micrographs", "How many particles are there at each concentration?"),
}
_files = functools.cache(example_files)


def _home(visit: Visit) -> Response:
    found = visit.client.library.page(5, kinds=[KIND_MODEL, KIND_RESULT])
    return page("home", examples=_EXAMPLES, recent=found.items, projects=found.projects)


def _open(visit: Visit) -> Response:
    if not (example := _EXAMPLES.get(name := visit.path["name"])):
        raise NotFoundError("There is no such example.")
    drop = visit.state.drops.new()
    for path, data in (
        {name: filled_sheet(visit.client)} if name == "filled.csv" else _files()
    ).items():
        if path.partition("/")[0] == name:
            drop.place_for(f"example-{path}").write_bytes(data)
    if not example.rpc:
        return store(visit, drop)
    item, analysis = visit.client.data.upload(*drop.files.values()), ANALYSES[example.rpc]
    visit.state.drops.discard(drop)
    texts = filled_in(analysis, item)
    return go_to(
        with_query(
            suggestions.address_for(analysis), data=reference_to(item), **texts, **example.known
        )
    )


ROUTES = [route("/", _home), route("/examples/{name}", _open, "POST")]
