"""Which columns are factors, responses and blocks, where a table's header says so."""

import re
from dataclasses import dataclass

from retentate.core.names import FACTOR_LETTER
from retentate.core.table import Table

_FACTOR = r"(?i)(factors?|components?|(independent|input) variables?|inputs?)\b|x[ _]?\d+\b"
_RESPONSE = r"(?i)(responses?|(dependent|output) variables?|outputs?)\b|y[ _]?\d*\b|R\d+:"
_BOOKKEEPING = (
    r"(?i)std|run|id|select|blocks?|group|whole ?plots?|comments?|"
    r"(space|build|point) type|row status"
)


@dataclass(frozen=True)
class Roles:
    factors: list[str]
    responses: list[str]
    block: str


def roles_in(table: Table) -> Roles:
    """Reads Design-Expert's `Factor 1` over `A:Temp`, and names such as `X1`, `Y` and `Response 1`."""

    def named(pattern: str) -> list[str]:
        return [
            name
            for name, column in table.columns.items()
            if not re.fullmatch(_BOOKKEEPING, name)
            and (re.match(pattern, column.group) or re.match(pattern, name))
        ]

    responses = named(_RESPONSE)
    lettered = [name for name in table.columns if FACTOR_LETTER.fullmatch(name)]
    factors = [name for name in named(_FACTOR) or lettered if name not in responses]
    if factors and factors == lettered and not responses:
        later = list(table.columns)[list(table.columns).index(factors[-1]) + 1 :]
        responses = [name for name in later if not re.fullmatch(_BOOKKEEPING, name)]
    blocks = [
        name
        for name, column in table.columns.items()
        if factors and re.fullmatch("(?i)blocks?", name) and len(column.values.unique()) > 1
    ]
    return Roles(factors, responses, blocks[0] if blocks else "")
