"""Which of a model's columns play a part in its physics."""

from collections.abc import Mapping, Sequence
from typing import cast

from retentate.core.encoding import Encoded
from retentate.core.errors import InputError
from retentate.core.names import find_column, listed, quoted
from retentate.core.options import option
from retentate.core.roles import Claim, best_for, claim, unit_for
from retentate.core.shares import possible_whole, whole_of
from retentate.core.units import convert, convertible
from retentate.flux_model.domain.learning.problem import Feature, Role

_CHOICES = ("flux", "pressure", "temperature", "share", "other")
_MEASURED: tuple[Role, ...] = ("pressure", "flux", "temperature")


def claim_of(column: Encoded, role: Role) -> Claim:
    return (
        Claim.NONE
        if column.levels or column.is_timestamp
        else claim(role, column.name, column.unit)
    )


def role_of(column: Encoded) -> Role:
    best = max(_MEASURED, key=lambda role: claim_of(column, role))
    return best if claim_of(column, best) else "other"


def is_measured(column: Encoded) -> bool:
    """Whether it is any pressure, flow or temperature."""
    return any(unit_for(role, column.unit) or claim_of(column, role) for role in _MEASURED)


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
            raise InputError(f"{option('roles')} gives {quoted(name)} two roles. Give it only one.")
    return given


def target_role(target: Encoded, given: Mapping[str, Role]) -> tuple[Role, float]:
    """Returns the target's role and, if it is a share, its whole: 1 or 100."""
    possible = possible_whole(target.values, target.unit)
    if given.get(target.name) == "share" and not possible:
        raise InputError(
            f"{quoted(target.name)} cannot be a share, because its values are not fractions or "
            "percentages. Give it another role."
        )
    is_share = whole_of(target.name, target.values, target.unit)
    role = given.get(target.name) or ("share" if is_share else role_of(target))
    return role, possible * (role == "share")


def features_of(
    columns: list[Encoded], time: Encoded | None, target: Role, given: Mapping[str, Role]
) -> tuple[Feature, ...]:
    """Gives out the roles that the target's physics needs. A category becomes a feature a level."""
    roles: dict[str, Role] = {time.name: "time"} if time else {}
    is_physical = target in ("flux", "pressure")
    for role in (role for role in _MEASURED if is_physical and role != target):
        numeric = [c for c in columns if c.name not in roles and not c.levels]
        free = [(c.name, c.unit) for c in numeric if c.name not in given and not c.is_timestamp]
        best = [c.name for c in numeric if given.get(c.name) == role] or best_for(
            role, free, Claim.POSSIBLE
        )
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
            and (role == "temperature" or not is_physical)
        ):
            zero, one = (convert(value, column.unit, "degC", column.name) for value in (0.0, 1.0))
            celsius = (one - zero, zero)
        features += [Feature(column.name, role, celsius)] * max(len(column.levels), 1)
    return tuple(features)
