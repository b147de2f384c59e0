"""What a column means physically, from its unit or else its name."""

import re

from retentate.core.encoding import Encoded
from retentate.core.units import convert, convertible
from retentate.flux_model.domain.learning.problem import Feature, Role

_BY_UNIT: dict[str, Role] = {
    "bar": "pressure",
    "LMH": "flux",
    "kg/m2/h": "flux",
    "L/h": "flux",
    "kg/h": "flux",
    "degC": "temperature",
}
_BY_NAME: dict[Role, str] = {
    "pressure": r"tmp|press|druck|^d?p$",
    "flux": r"flux|flow|rate|^j[pvw]?$",
    "temperature": r"temp",
}
# Among several pressures or flows, these words pick out the one across the membrane.
_ACROSS = r"tmp|trans|perm|flux|filtrate"
_ELSEWHERE = r"cross|retent|reject|feed|air|blow|recirc"


def role_of(column: Encoded) -> Role:
    if column.levels or column.is_timestamp:
        return "other"
    if column.unit:
        roles = (role for unit, role in _BY_UNIT.items() if convertible(column.unit, unit))
        return next(roles, "other")
    name = column.name.casefold()
    return next((role for role, pattern in _BY_NAME.items() if re.search(pattern, name)), "other")


def features_of(columns: list[Encoded], time: Encoded | None) -> tuple[Feature, ...]:
    """Gives each role to at most one column. A categorical column becomes a feature a level."""

    def rank(column: Encoded) -> tuple[bool, bool]:
        name = column.name.casefold()
        return not re.search(_ACROSS, name), bool(re.search(_ELSEWHERE, name))

    holders: dict[Role, str] = {"time": time.name} if time else {}
    for column in sorted(columns, key=rank):
        role = role_of(column)
        if column.name not in holders.values() and not (role == "flux" and rank(column) == (1, 1)):
            holders.setdefault(role, column.name)
    roles = {name: role for role, name in holders.items()}

    features = []
    for column in columns:
        role, celsius = roles.get(column.name, "other"), None
        if role == "temperature" and column.unit:
            zero, one = (convert(value, column.unit, "degC", column.name) for value in (0.0, 1.0))
            celsius = (one - zero, zero)
        features += [Feature(column.name, role, celsius)] * max(len(column.levels), 1)
    return tuple(features)
