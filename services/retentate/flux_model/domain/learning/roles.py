"""What a column means physically, from its name and its unit together, and never from its place."""

import re
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from retentate.core.encoding import Encoded
from retentate.core.errors import InputError
from retentate.core.names import find_column, listed, quoted
from retentate.core.options import option
from retentate.core.shares import possible_whole, whole_of, words_of
from retentate.core.units import convert, convertible
from retentate.flux_model.domain.learning.problem import Feature, Role

_CHOICES = ("flux", "pressure", "temperature", "share", "other")
_UNITS: dict[Role, tuple[str, ...]] = {
    "pressure": ("bar",),
    "flux": ("LMH", "kg/m2/h", "L/h", "kg/h"),
    "temperature": ("degC",),
}
# For each role, the words of the very quantity, those of its kind, and those of another of that kind.
_WORDS: dict[Role, tuple[str, str, str]] = {
    "pressure": (
        r"tmp|trans.?membr|\bndp\b|driving",
        r"press|druck|^(d|δ|delta )?p$",
        r"perm|filtrate|retent|concentrate|reject|outlet|\bout\b|drop|\bair\b|baro|ambient|back|osmo",
    ),
    "flux": (
        r"flux|\bperm|filtra|^j ?[pvwn]?( j ?0)?$|^q ?p$",
        r"flow|^rate$|^q$",
        r"cross|\bcf[vr]?\b|veloc|retent|concentrate|reject|feed|\bair|aera|blow|recirc|scour|spar"
        r"|dos|back|blood|\bq ?b\b|\bras\b|\bwas\b|declin|ratio|recovery|permeabil|permeance|conduct",
    ),
    "temperature": (
        r"(feed|water|liquid|tank).*temp",
        r"\btemp",
        r"ambient|\bair\b|room|outside|motor",
    ),
}
_FASTEST_FLUX_LMH = 36_000  # a centimetre a second is a cross-flow


def claim(column: Encoded, role: Role) -> int:
    """Scores how surely a column has a role. At zero it does not."""
    if column.levels or column.is_timestamp:
        return 0
    unit = next((unit for unit in _UNITS[role] if convertible(column.unit, unit)), "")
    very, kind, another = (bool(re.search(words, words_of(column.name))) for words in _WORDS[role])
    is_tmp = role == "pressure" and very
    if (column.unit and not unit) or (another and not is_tmp):
        return 0
    if (
        unit == "LMH"
        and not very
        and np.nanmedian(convert(column.values, column.unit, unit, "")) > _FASTEST_FLUX_LMH
    ):
        return 0
    return 4 * very + 2 * (unit in ("LMH", "kg/m2/h")) + bool(unit or kind)


def role_of(column: Encoded) -> Role:
    best = max(_UNITS, key=lambda role: claim(column, role))
    return best if claim(column, best) else "other"


def is_measured(column: Encoded) -> bool:
    """Whether it is any pressure, flow or temperature."""
    has_unit = any(convertible(column.unit, unit) for units in _UNITS.values() for unit in units)
    return has_unit or role_of(column) != "other"


def given_roles(entries: Sequence[str], columns: Sequence[str]) -> dict[str, Role]:
    """Reads each COL=ROLE."""
    given: dict[str, Role] = {}
    for entry in entries:
        name, _, role = entry.rpartition("=")
        if not name or (role := role.strip().casefold()) not in _CHOICES:
            raise InputError(
                f"Write {option('roles')} as COL=ROLE, with one of {', '.join(_CHOICES)}, "
                f"not {quoted(entry)}."
            )
        name = find_column(name, list(columns), "the model")
        if given.setdefault(name, cast(Role, role)) != role:
            raise InputError(f"{option('roles')} gives {quoted(name)} two roles.")
    return given


def target_role(target: Encoded, given: Mapping[str, Role]) -> tuple[Role, float]:
    """Returns the target's role and, if it is a share, its whole: 1 or 100."""
    possible = possible_whole(target.values, target.unit)
    if given.get(target.name) == "share" and not possible:
        raise InputError(
            f"{quoted(target.name)} cannot be a share, which is a fraction or a percentage."
        )
    is_share = whole_of(target.name, target.values, target.unit)
    role = given.get(target.name) or ("share" if is_share else role_of(target))
    return role, possible * (role == "share")


def features_of(
    columns: list[Encoded], time: Encoded | None, target: Role, given: Mapping[str, Role]
) -> tuple[Feature, ...]:
    """Gives out the roles that the target's physics needs. A category becomes a feature a level."""
    roles: dict[str, Role] = {time.name: "time"} if time else {}
    needed: dict[Role, list[Role]] = {
        "flux": ["pressure", "temperature"],
        "pressure": ["flux", "temperature"],
    }
    for role in needed.get(target, []):
        numeric = [c for c in columns if c.name not in roles and not c.levels]
        claims = {c.name: claim(c, role) for c in numeric if c.name not in given}
        best = [c.name for c in numeric if given.get(c.name) == role] or [
            name for name, score in claims.items() if score and score == max(claims.values())
        ]
        if len(best) > 1:
            raise InputError(
                f"Each of {listed(sorted(best))} could be the {role} at the membrane. Say which, as in "
                f"{option('roles', f'{min(best)}={role}')}, or give each the role `other`."
            )
        roles |= dict.fromkeys(best, role)

    features = []
    for column in columns:
        role, celsius = roles.get(column.name, "other"), None
        if (
            convertible(column.unit, "degC")
            and given.get(column.name) != "other"
            and (role == "temperature" or target not in needed)
        ):
            zero, one = (convert(value, column.unit, "degC", column.name) for value in (0.0, 1.0))
            celsius = (one - zero, zero)
        features += [Feature(column.name, role, celsius)] * max(len(column.levels), 1)
    return tuple(features)
