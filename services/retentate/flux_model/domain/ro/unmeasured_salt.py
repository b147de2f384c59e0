"""The error that comes from assuming a salt-free permeate, when its salinity is not given.

The error is small for RO. An NF membrane may pass most of the salt, which lowers the osmotic difference.
"""

import numpy as np

from retentate.core.arrays import Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.flux_model.domain.ro.normalisation import Stage
from retentate.flux_model.domain.ro.ro_log import RoLog

_HIGHEST_NF_BAR = 10.0  # above this, a membrane is RO
_NF_PASSAGE = 0.6  # the share of the salt that a loose NF membrane passes


def require_salt_held_back(log: RoLog, first: Stage, rows: Integers) -> None:
    share = float(np.median((first.driving_bar / (first.driving_bar + first.osmotic_bar))[rows]))
    if _may_be_nf(log, rows) and share < 1 / 3:  # no low-pressure RO is designed to start with less
        raise InputError(
            f"If no salt passed, osmosis would take {1 - share:.0%} of the pressure. That is too much, so "
            f"this membrane must pass salt, as in NF. Give {option('permeate_salinity')}."
        )


def passage_error(log: RoLog, stage: Stage, rows: Integers, base: slice) -> float:
    """Returns the share by which the latest flow ratio would move, were the membrane a loose NF."""
    if not _may_be_nf(log, rows):
        return 0.0
    gain = np.log1p(_NF_PASSAGE * stage.osmotic_bar[rows] / stage.driving_bar[rows])
    return float(abs(np.median(gain[base.start - base.stop :]) - np.median(gain[base])))


def _may_be_nf(log: RoLog, rows: Integers) -> bool:
    first = log.train.stages[0]
    return first.permeate_mg_l is None and bool(np.median(first.feed_bar[rows]) < _HIGHEST_NF_BAR)
