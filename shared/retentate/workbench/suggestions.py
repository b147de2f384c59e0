"""Which analyses suit a stored thing.

These are only offers. An analysis that is not named here still has its form, and is offered for any
thing of the kind that it takes.
"""

from collections.abc import Sequence

from retentate.client import Client
from retentate.core.errors import UnavailableError
from retentate.core.forms import Analysis, Option
from retentate.core.roles import best_for
from retentate.declared.forms import ANALYSES
from retentate.runtime.manifests import kind_word, reference_to
from retentate.v1.catalog_pb2 import KIND_DATASET, Item
from retentate.workbench.columns import repeated_headers
from retentate.workbench.pages import link, with_query

_FIELDS = {
    "flux": "Filtration",
    "rsm": "Designed experiments",
    "optimize": "Designed experiments",
    "distill": "Molecular distillation",
    "sem": "Micrographs",
    "gan": "Micrographs, generated",
}
# The type of model or result that a command, a group of commands or an option takes.
_TYPES = {
    "flux cleaning": "fouling",
    "flux diafilter": "concentration",
    "gan score": "quiz",
    "gan": "generator",
    "detector": "detector",
}
_OF_LOGS = ("flux fit", "flux compare", "flux plant", "flux ro")


def address_for(analysis: Analysis) -> str:
    return link(f"/run/{analysis.command.replace(' ', '-')}")


def form_for(analysis: Analysis, item: Item, more: Sequence[str] = ()) -> str:
    """Returns the address of its form, filled in for a stored thing."""
    texts = {next(o.keyword for o in analysis.options if o.argument): [reference_to(item)]}
    if any(o.keyword == "more" for o in analysis.options):
        texts["more"] = list(more)
    return with_query(address_for(analysis), **texts, suggest_columns=item.kind == KIND_DATASET)


def title_of(analysis: Analysis) -> str:
    return analysis.title


def field_of(analysis: Analysis) -> str:
    return _FIELDS.get(analysis.command.split()[0], "Other")


def suits(item: Item, declared: Option, analysis: Analysis) -> bool:
    if declared.refers_to not in ("model", "result"):
        return True
    keys = (declared.keyword, analysis.command, analysis.command.split()[0])
    wanted = next((_TYPES[key] for key in keys if key in _TYPES), None)
    return item.type == wanted if wanted else item.type not in ("detector", "generator")


def offers(
    client: Client, item: Item, more: Sequence[str] = ()
) -> tuple[list[tuple[Analysis, str]], list[tuple[Analysis, str]]]:
    """Returns the analyses that suit it and the others that would take it, each with its form's address."""
    found: dict[str, tuple[Analysis, str]] = {}
    for analysis in ANALYSES.values():
        source = next((o for o in analysis.options if o.argument), None)
        if source and source.refers_to == kind_word(item.kind) and suits(item, source, analysis):
            found[analysis.command] = analysis, form_for(analysis, item, more)
    likely = _likely(client, item, bool(more)) if item.kind == KIND_DATASET else list(found)
    return [found[c] for c in likely if c in found], [
        offer for c, offer in found.items() if c not in likely
    ]


def _likely(client: Client, item: Item, is_several: bool) -> list[str]:
    names = [column.name.lower() for column in item.columns]
    if any(name.startswith("t1_") for name in names) and any(
        name.startswith("d1_") for name in names
    ):
        return ["distill fit"]
    if repeated_headers(item):
        return ["flux compare"]
    try:
        commands = client.data.suited(item, is_one_of_several=is_several)
    except UnavailableError:  # the page is of use without its offers
        return []
    is_experiment = any(column.role in ("factor", "response") for column in item.columns)
    if not commands or is_experiment or any(name.startswith("design (") for name in names):
        return ["rsm fit", "flux train", "rsm augment"]
    if any(column.type == "timestamp" for column in item.columns) or len(item.columns) < 3:
        return commands[:6]
    # In a table of numbered runs, time may be only a factor, and flux only a response.
    has_runs = best_for("group", ((column.name, "") for column in item.columns))
    if not any(command in _OF_LOGS for command in commands):
        commands.insert(0 if has_runs or commands == ["flux train"] else len(commands), "rsm fit")
    elif has_runs and "flux train" in commands:
        commands.insert(1, "rsm fit")
    return commands[:6]
