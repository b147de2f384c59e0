"""A historian's verdict on each reading."""

import re
from dataclasses import replace
from itertools import pairwise

import pyarrow.compute as pc

from retentate.core.encoding import labels
from retentate.core.names import matching_columns
from retentate.core.table import Column, Table
from retentate.data_ingest.domain.cells import matching

QUALITY_NAME = r"(?i).*quality.*|status|validity|valid|(is.?)?good|dataintegrity|qualität"
_OF_A_TAG = re.compile(r"(?i)(?:#\d+ )?(.*?)[ ._:-]*(quality|validity|qualität)")


def judged(column: Column, verdicts: Column, name: str) -> Column:
    """Returns the readings, with a status word in place of each that the column `name` calls bad."""
    quality = labels(verdicts)
    bad = matching(quality, r"(?i)bad.*|invalid|fail.*|error|fault|false")
    if matching(quality, "192").any():  # OPC's codes, of which those below 64 are bad
        bad |= matching(quality, r"[1-5]?\d|6[0-3]")
    elif re.search(r"(?i)valid|good", name):
        bad |= matching(quality, "0")
    if not bad.any() or column.type not in ("text", "number"):
        return column
    return replace(column, values=pc.if_else(bad, "Bad quality", labels(column)))


def with_verdicts(table: Table) -> Table:
    """Applies each column such as `TMP quality` to the one that it names, or that it follows."""
    names, changed = list(table.columns), {}
    for before, name in pairwise(names):
        match, verdicts = _OF_A_TAG.fullmatch(name), table.columns[name]
        if match and matching(labels(verdicts), r"(?i)good.*|192|true|1").any():
            for tag in matching_columns(match[1], names)[:1] if match[1] else [before]:
                changed[tag] = judged(table.columns[tag], verdicts, name)
    return table.with_columns(changed)
