"""What a table's columns are, and which of them a form is filled in with.

A wrong column gives a wrong number, and an empty field only a question. So a column is offered only if
the user gave its role, or if its name and its unit both fit and no other could be meant.
"""

import re
from itertools import takewhile

from retentate.core.forms import Analysis
from retentate.core.roles import ROLES, best_for
from retentate.core.table_files import in_natural_order
from retentate.v1.catalog_pb2 import Item
from retentate.workbench.pages import Texts
from retentate.workbench.unit_menus import Choice

UNUSED = "other"
_MENU = {
    "Readings": {
        "time": "Time",
        "flux": "Permeate flux or flow",
        "mass": "Permeate mass",
        "volume": "Permeate volume",
        "temperature": "Temperature",
        "feed_flow": "Feed flow",
        "concentrate_flow": "Concentrate flow",
        "recovery": "Recovery",
    },
    "Pressures": {
        "pressure": "TMP",
        "feed_pressure": "Feed pressure",
        "concentrate_pressure": "Concentrate pressure",
        "permeate_pressure": "Permeate pressure",
        "pressure_drop": "Pressure drop",
    },
    "Solutes": {
        "feed_salinity": "Feed salinity",
        "permeate_salinity": "Permeate salinity",
        "concentrate_salinity": "Concentrate salinity",
        "interstage_salinity": "Salinity between stages",
        "feed_concentration": "Feed concentration",
        "permeate_concentration": "Permeate concentration",
        "rejection": "Rejection",
        "molar_mass": "Molar mass",
    },
    "Labels": {
        "group": "Run",
        "by": "Membrane or condition",
        "phase": "Phase of the test",
        "status": "State of the plant",
    },
    "Experiments": {"factor": "Factor that was set", "response": "Response"},
}
ROLE_MENU = [Choice(*entry, group) for group, own in _MENU.items() for entry in own.items()]
# A log has one of each, so numbered columns of the kind are something else, as a stage's are.
_ONLY_ONE = ("time", "pressure", "feed_flow", "temperature", "recovery")
# The options whose keyword is not their column's role.
_ROLE_OF = {
    "retentate_pressure": "concentrate_pressure",
    "factors": "factor",
    "inputs": "factor",
    "responses": "response",
    "target": "response",
}


def roles_in(item: Item) -> dict[str, str]:
    """Returns the role of each column that has a clear one."""
    roles = {column.name: column.role for column in item.columns if column.role}
    for role, *_ in ROLE_MENU:
        if _is_clear(found := _columns_for(role, item), may_be_several=role not in _ONLY_ONE):
            roles = dict.fromkeys(found, role) | roles
    return {name: role for name, role in roles.items() if role != UNUSED}


def filled_in(analysis: Analysis, item: Item, *, only_chosen: bool = False) -> Texts:
    """`only_chosen` leaves out the columns whose role the user did not give."""
    texts: Texts = {}
    chosen = {column.name for column in item.columns if column.role}
    is_plant = any(o.keyword == "cleanings" for o in analysis.options)
    panel = next((o.panel for o in analysis.options if o.argument), "")
    options = [o for o in analysis.options if o.column or o.keyword == "factors"]
    found = {
        o: _columns_for(_ROLE_OF.get(o.keyword, o.keyword), item, is_plant=is_plant)
        for o in options
    }
    for declared, names in sorted(found.items(), key=lambda entry: not chosen & {*entry[1]}):
        if chosen & {*names}:
            # Only their numbers can put stages in order.
            is_list = declared.repeated and declared.editor != "stages"
            is_clear = is_list or _is_clear(names, may_be_several=declared.repeated)
        else:
            is_clear = _is_clear(names, may_be_several=declared.repeated)
            is_clear &= declared.panel == panel and not only_chosen
        rivals = [o.keyword for o in options if o.one_of and o.one_of == declared.one_of]
        if is_clear and not texts.keys() & set(rivals):
            texts[declared.keyword] = names
    # A fit that passes over the blocks takes their differences for noise.
    blocks = [c.name for c in item.columns if re.fullmatch(r"(?i)blocks?", c.name) and not c.role]
    if len(blocks) == 1 and any(o.keyword == "block" for o in options):
        texts["block"] = blocks
    # Each of these is another way to give the first.
    for first, others in (
        ("pressure", "_pressure"),
        ("concentrate_flow", "recovery"),
        ("feed_flow", "recovery"),
        ("concentrate_pressure", "pressure_drop"),
    ):
        texts = {
            k: names for k, names in texts.items() if not (first in texts and k.endswith(others))
        }
    return texts


def repeated_headers(item: Item) -> dict[str, str]:
    """Returns `time` and `flux`, with their units, for the columns `A time, A flux, B time, B flux`.

    Returns nothing unless the runs stand side by side like that, and in the same units.
    """
    names = [column.name.split() for column in item.columns]
    for width in (w for w in range(2, len(names) // 2 + 1) if not len(names) % w):
        endings = [_shared_ending(names[place::width]) for place in range(width)]
        if all(endings) and best_for("time", ((ending, "") for ending in endings)):
            units = [{column.unit for column in item.columns[n::width]} for n in range(width)]
            if all(len(own) == 1 for own in units):
                return {ending: own.pop() for ending, own in zip(endings, units, strict=True)}
    return {}


def _shared_ending(names: list[list[str]]) -> str:
    from_the_end = zip(*map(reversed, names), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1, from_the_end)
    return " ".join(reversed([words[0] for words in shared]))


def _is_clear(names: list[str], *, may_be_several: bool) -> bool:
    """Columns that differ only by a number are stages or coupons, unless it numbers trains."""
    stems = {re.sub(r"\d+", "", name) for name in names}
    are_trains = any(
        re.search(r"(?i)(train|skid|unit|line|rack|mbr|uf|ro)[\W_]*\d", name) for name in names
    )
    return len(names) == 1 or (may_be_several and len(stems) == 1 and not are_trains)


def _columns_for(role: str, item: Item, *, is_plant: bool = False) -> list[str]:
    chosen = {column.name: column.role for column in item.columns if column.role}
    if role not in ROLES:
        return [name for name, own in chosen.items() if own == role]
    types = (
        ("text",) if role == "phase" else ("number",) if ROLES[role].units else ("number", "text")
    )
    columns = ((c.name, c.unit) for c in item.columns if c.type in types or c.role)
    found = best_for(role, columns, chosen=chosen)
    if role == "time" and role not in chosen.values():
        dated = [c.name for c in item.columns if c.type in ("timestamp", "clock") and not c.role]
        dated = [n for n in dated if re.fullmatch(r"(?i)date|(date.?)?time(.?stamp)?", n)] or dated
        # A date and a time that were joined both hold the whole timestamp.
        if len(dated) > 1 and any("both hold the timestamp" in note for note in item.notes):
            dated = [n for n in dated if n.casefold() != "date"]
        # A bench log's date may be only the day of the test, and a plant's timer starts again.
        found = (dated or found) if is_plant else (found or dated)
    return in_natural_order(found)
