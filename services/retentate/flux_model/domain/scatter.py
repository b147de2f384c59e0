"""A robust estimate of scale."""

import numpy as np

from retentate.core.arrays import Floats

MAD_TO_SIGMA = 1.4826  # the normal distribution's standard deviation over its median absolute one


def robust_deviation(residuals: Floats) -> float:
    """Estimates the standard deviation of centred residuals (n,) from their median magnitude."""
    return MAD_TO_SIGMA * float(np.median(np.abs(residuals)))
