"""Constraints on the inputs, as margins that a search can follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

from retentate.core.arrays import Floats
from retentate.core.constraints import Constraint
from retentate.core.errors import InfeasibleError, InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.wording import joined
from retentate.optimizer.domain.space import Balance, Setting, Space


@dataclass(frozen=True)
class Rule:
    """An inequality. `scale` is how far its sum can move."""

    constraint: Constraint
    scale: float

    def margins(self, columns: Mapping[str, Floats]) -> Floats:
        """Returns (1, points), positive inside."""
        slopes, centres = self.constraint.slopes, self.constraint.centres
        total = sum(
            s * ((columns[n] - centres[n]) ** 2 if centres else columns[n])
            for n, s in slopes.items()
        )
        # A setting exactly on the line is allowed, whatever its rounding.
        return np.asarray((self.constraint.limit - total) / self.scale + 1e-12)[None]


def constrained(
    settings: Sequence[Setting], constraints: Sequence[Constraint]
) -> tuple[Space, list[Rule]]:
    """Equalities become part of the space, so that no point ever breaks one."""
    _require_possible(settings, [c for c in constraints if not c.centres])
    balances: list[Balance] = []
    rules = []
    for constraint in constraints:
        slopes = np.array([constraint.slopes.get(setting.name, 0.0) for setting in settings])
        widths = np.array([setting.high - setting.low for setting in settings])
        if not constraint.is_equality:
            rules.append(
                Rule(
                    constraint,
                    float(np.abs(slopes) @ widths ** (1 + bool(constraint.centres))) or 1.0,
                )
            )
            continue
        moving = (slopes != 0) & (widths > 0)
        if any(setting.integer for setting, moves in zip(settings, moving, strict=True) if moves):
            raise InputError(
                f"The equality {quoted(constraint.text)} includes an input of whole numbers, "
                f"which the search cannot vary there. Hold that input with {option('fixed')}."
            )
        if any((moving & (other.slopes != 0)).any() for other in balances):
            if any(
                np.allclose(np.r_[slopes, constraint.limit], np.r_[b.slopes, b.total])
                for b in balances
            ):
                continue
            raise InputError(
                "An input may be in only one equality, "
                f"but {quoted(constraint.text)} shares an input with another. Remove one of them."
            )
        balances.append(Balance(slopes, constraint.limit))
    return Space(tuple(settings), tuple(balances)), rules


def _require_possible(settings: Sequence[Setting], constraints: Sequence[Constraint]) -> None:
    def is_possible(some: Sequence[Constraint]) -> bool:
        rows = np.array([[*(c.slopes.get(s.name, 0.0) for s in settings), c.limit] for c in some])
        rows = np.vstack([rows, -rows[[c.is_equality for c in some]]])
        bounds = [(setting.low, setting.high) for setting in settings]
        return bool(
            linprog(np.zeros(len(settings)), rows[:, :-1], rows[:, -1], bounds=bounds).status != 2
        )

    if not constraints or is_possible(constraints):
        return
    needed = list(constraints)
    for constraint in constraints:  # which leaves only those that conflict
        if len(needed) > 1 and not is_possible(rest := [c for c in needed if c is not constraint]):
            needed = rest
    ranges = [
        f"{s.name} from {s.low:g} to {s.high:g}"
        for s in settings
        if any(s.name in c.slopes for c in needed)
    ]
    raise InfeasibleError(
        f"Nothing is feasible: {joined(dict.fromkeys(c.text for c in needed))} "
        f"cannot hold with {joined(ranges)}."
    )
