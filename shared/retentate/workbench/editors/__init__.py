"""The editors that spare a form's user any syntax. An option's declaration names its own."""

from collections.abc import Iterable

from retentate.core.forms import Option
from retentate.workbench.editors import factors, goals, quantities, stages
from retentate.workbench.editors.rows import Editor, Subject

_EDITORS: dict[str, type[Editor]] = {
    "columns_set": factors.ColumnsSet,
    "constraints": factors.Constraints,
    "dates": quantities.Dates,
    "design_sheet": quantities.DesignSheet,
    "factors": factors.Factors,
    "goals": goals.Goals,
    "quantity": quantities.Quantities,
    "ranges": goals.Ranges,
    "responses": quantities.Responses,
    "roles": quantities.Roles,
    "solids": quantities.Solids,
    "stages": stages.Stages,
    "terms": factors.Terms,
    "transforms": factors.Transforms,
    "units": quantities.Units,
}


def editors_of(options: Iterable[Option], subject: Subject) -> list[Editor]:
    groups: dict[tuple[str, str], list[Option]] = {}
    for declared in options:
        if name := declared.editor or ("quantity" if declared.unit else ""):
            owner = "" if _EDITORS[name].is_shared else declared.keyword
            groups.setdefault((name, owner), []).append(declared)
    return [_EDITORS[name](own, subject) for (name, _), own in groups.items()]
