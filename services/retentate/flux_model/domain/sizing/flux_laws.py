"""The blocking laws at constant flux, each as log(P / P0) against the volume filtered.

Each rate is the first relative rise in pressure that its mechanism causes alone. The combined forms
are those of Bolton, LaCasse and Kuriyel (2006). Once a filter has plugged, the pressure is very high.
"""

import numpy as np

from retentate.core.arrays import Floats
from retentate.flux_model.domain.fouling.laws import Law

_PLUGGED = 1e-9


def _complete(v: Floats, k: Floats) -> Floats:
    return -np.log(np.maximum(1 - k * v, _PLUGGED))


def _standard(v: Floats, k: Floats) -> Floats:
    return 2 * _complete(v, k / 2)


def _intermediate(v: Floats, k: Floats) -> Floats:
    return np.minimum(k * v, 40)


def _cake(v: Floats, k: Floats) -> Floats:
    return np.log1p(k * v)


def _through_open_pores(v: Floats, k: Floats) -> Floats:
    """The volume that each unit of open area has passed, under intermediate blocking."""
    return np.expm1(_intermediate(v, k)) / k


def _cake_complete(v: Floats, cake: Floats, complete: Floats) -> Floats:
    return _complete(v, complete) + _cake(_complete(v, complete) / complete, cake)


def _cake_intermediate(v: Floats, cake: Floats, intermediate: Floats) -> Floats:
    return _intermediate(v, intermediate) + _cake(_through_open_pores(v, intermediate), cake)


def _complete_standard(v: Floats, complete: Floats, standard: Floats) -> Floats:
    return _complete(v, complete) + _standard(_complete(v, complete) / complete, standard)


def _intermediate_standard(v: Floats, intermediate: Floats, standard: Floats) -> Floats:
    return _intermediate(v, intermediate) + _standard(
        _through_open_pores(v, intermediate), standard
    )


def _cake_standard(v: Floats, cake: Floats, standard: Floats) -> Floats:
    return np.asarray(np.log(np.exp(_standard(v, standard)) + cake * v))


CONSTANT_FLUX_LAWS = (
    Law("complete blocking", ("complete",), _complete),
    Law("standard blocking", ("standard",), _standard),
    Law("intermediate blocking", ("intermediate",), _intermediate),
    Law("cake filtration", ("cake",), _cake),
    Law("cake-complete", ("cake", "complete"), _cake_complete),
    Law("cake-intermediate", ("cake", "intermediate"), _cake_intermediate),
    Law("complete-standard", ("complete", "standard"), _complete_standard),
    Law("intermediate-standard", ("intermediate", "standard"), _intermediate_standard),
    Law("cake-standard", ("cake", "standard"), _cake_standard),
)
