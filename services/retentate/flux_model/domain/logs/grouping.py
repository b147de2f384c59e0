"""Decides which runs are replicates of each other, where the user has not said."""

import re
from collections.abc import Sequence

from retentate.core.encoding import MAX_LEVELS
from retentate.core.errors import InputError
from retentate.core.names import listed
from retentate.core.options import option
from retentate.core.table import Table
from retentate.declared.options import PermeateLogOptions
from retentate.flux_model.domain.logs.replicates import Replicate, labels_of, replicates_in

_NUMBERED = (
    r"(?is)(?P<stem>.*?)([\W_]+(rep(licate)?|run|trial|test|r|n))?"
    r"[\W_]*(?<!\d)(?<!\d[.,])(?P<number>\d{1,9})\)?"
)
_CODE = r"(?!(R|N|RUN|REP)\d)([A-Z]+|[A-Z]-)\d+"


def grouped_runs(
    tables: Sequence[Table], options: PermeateLogOptions, group: str, by: str
) -> tuple[list[Replicate], list[str], str]:
    """Returns the runs, each one's group, and where the groups came from."""
    runs = replicates_in(tables, options, group, by)
    if not by and len(runs) > 2 and (by := _compared_column(runs)):
        # The column may have named the runs too, and now names their groups.
        runs = replicates_in(tables, options, group, by)
    return runs, *_groups_of(runs, by)


def _compared_column(runs: Sequence[Replicate]) -> str:
    """Returns the one text column that is constant in each run, and shared by some but not all."""
    found = []
    for name in sorted(set.intersection(*({*_text_columns(run.table)} for run in runs))):
        labels = [labels_of(run.table, name)[1] for run in runs]
        if all(len(own) == 1 for own in labels) and 1 < len({*labels}) < len(runs):
            found.append(name)
    if len(found) > 1:
        raise InputError(
            f"The runs could be compared by {listed(found)}. Choose one with {option('by')}."
        )
    return found[0] if found else ""


def _text_columns(table: Table) -> list[str]:
    return [
        n
        for n, c in table.columns.items()
        if c.type == "text" and c.values.null_count < len(table.rows)
    ]


def _groups_of(runs: Sequence[Replicate], by: str) -> tuple[list[str], str]:
    """Returns each run's group, and where that came from."""
    if by:
        groups, source = [run.label for run in runs], f"the column {by}"
    elif len({run.folder for run in runs}) > 1:
        groups, source = [run.folder or "." for run in runs], "the runs' folders"
    elif len({run.file for run in runs}) > 1:
        # The columns may be coupons and the files membranes, or the other way round.
        kinds = [
            _without_numbers([getattr(run, key) for run in runs], may_be_codes=key == "file")
            for key in ("file", "column")
        ]
        kinds = [names for names in kinds if len(set(names)) > 1] or [[run.file for run in runs]]
        groups, source = (
            [" ".join(names) for names in zip(*kinds, strict=True)],
            "the files and their columns",
        )
    else:
        groups = [run.name for run in runs]
        groups = _without_numbers(groups, may_be_codes=not runs[0].column)
        source = "the runs' names, without their numbers"
    # Files may spell one label in different cases.
    spellings = {group.casefold(): group for group in sorted(groups, reverse=True)}
    if len(spellings) > MAX_LEVELS:
        raise InputError(
            f"There are {len(spellings)} groups of runs, but at most {MAX_LEVELS} may be compared. "
            f"Give fewer runs, or name the column of groups with {option('by')}."
        )
    return [spellings[group.casefold()] for group in groups], source


def _without_numbers(names: list[str], *, may_be_codes: bool) -> list[str]:
    """`PES_rep2` is a replicate of `PES`. `PES-30` is a membrane, since replicates count up from one.

    A code such as `M2` is a membrane too, unless its number comes again, as in `A2` and `B2`.
    """
    parts = [re.fullmatch(_NUMBERED, name) for name in names]
    numbers: dict[str, set[int]] = {}
    for part in filter(None, parts):
        numbers.setdefault(part["stem"], set()).add(int(part["number"]))

    def is_replicate(part: re.Match[str]) -> bool:
        own = numbers[part["stem"]]
        is_shared = sum(bool(own & other) for other in numbers.values()) > 1
        is_code = may_be_codes and re.fullmatch(_CODE, part.string) and not is_shared
        return max(own) <= max(len(names), 6) and not is_code

    return [
        part["stem"] or "runs" if part and is_replicate(part) else name
        for name, part in zip(names, parts, strict=True)
    ]
