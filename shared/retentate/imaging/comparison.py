"""Which conditions a comparison of generated and real tiles can be judged on."""

from collections.abc import Sequence

from retentate.declared.results import TileComparison

_BLANK_SHARE = 0.1  # of the highest mean count; chosen by judgement


def with_particles(rows: Sequence[TileComparison]) -> list[TileComparison]:
    """Leaves out blanks, whose few false counts would make any ratio large."""
    return [row for row in rows if row.real_mean > _BLANK_SHARE * max(r.real_mean for r in rows)]
