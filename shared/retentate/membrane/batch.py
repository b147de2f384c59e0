"""Mass balances of a well-mixed batch, with a constant rejection R from 0 to 1."""

import numpy as np

from retentate.membrane._kinds import Numeric, same_kind


@same_kind
def volume_factor(feed_l: Numeric, permeate_l: Numeric) -> Numeric:
    """Returns how many times a batch has been concentrated by volume. Vp must be under V0.

    X = V0 / (V0 − Vp) (Paulen, 2011).

    Args:
        feed_l: The volume at the start, V0.
        permeate_l: The permeate so far, Vp.

    >>> volume_factor(10, 8)
    5.0
    """
    return feed_l / (feed_l - permeate_l)


@same_kind
def concentration_ratio(
    volume_factor: Numeric, rejection: Numeric, diavolumes: Numeric = 0.0
) -> Numeric:
    """Returns a solute's concentration over that at the start, in whatever order the steps come.

    C / C0 = X^R exp[−(1 − R) N] (Paulen, 2011).

    Args:
        volume_factor: How many times the volume was reduced, X.
        rejection: The solute's rejection, R.
        diavolumes: The buffer that was added at constant volume, over that volume, N.

    >>> round(concentration_ratio(1, 0, diavolumes=4.6), 3)
    0.01
    """
    return volume_factor**rejection * np.exp((rejection - 1) * diavolumes)


@same_kind
def retained_share(
    volume_factor: Numeric, rejection: Numeric, diavolumes: Numeric = 0.0
) -> Numeric:
    """Returns the share of a solute that is still in the tank, which for a product is its yield.

    Y = exp[−(1 − R) (ln X + N)] (Paulen, 2011).

    Args:
        volume_factor: How many times the volume was reduced, X.
        rejection: The solute's rejection, R.
        diavolumes: The buffer that was added at constant volume, over that volume, N.

    >>> round(retained_share(10, 0.99, diavolumes=7), 3)
    0.911
    """
    return concentration_ratio(volume_factor, rejection, diavolumes) / volume_factor


@same_kind
def diavolumes(left_share: Numeric, rejection: Numeric = 0.0) -> Numeric:
    """Returns the diavolumes that wash a solute down, at constant volume. R must be under 1.

    N = −ln(C / C0) / (1 − R) (Paulen, 2011).

    Args:
        left_share: The share of its concentration that may be left, C / C0.
        rejection: The solute's rejection, R.

    >>> round(diavolumes(0.01), 1)
    4.6
    """
    return -np.log(left_share) / (1 - rejection)
