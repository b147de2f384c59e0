"""The scale on which a target is modelled: as it is, as its logarithm, or as the logit of a share."""

from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Floats, clipped


@dataclass(frozen=True)
class Scale:
    """`relative` says that the target is positive throughout, so that it is scored in ratios.

    Attributes:
        whole: For a share, 1 or 100. Its predictions lie between `least` and this.
        margin: If not zero, a share is modelled as its logit, with the pole this far beyond the whole.
    """

    relative: bool
    whole: float = 0.0
    least: float = 0.0
    margin: float = 0.0

    @classmethod
    def of(cls, y: Floats, whole: float) -> "Scale":
        # A salt's rejection may really be negative.
        least = -10 * whole if y.min() < -0.05 * whole else 0.0
        # A target that comes near zero has no relative error.
        return cls(bool(y.min() > abs(y.mean()) / 100), whole, least)

    def as_logit(self, y: Floats) -> "Scale":
        """Noise near the whole would be huge as a logit, so the pole lies a little beyond it."""
        if not (self.whole and self.relative) or np.mean(y >= self.whole) > 0.1:
            return self
        return replace(self, margin=float(max(y.max() - self.whole, 0) + 0.3 * np.std(y)))

    def modelled(self, y: Floats) -> Floats:
        if self.margin:
            return np.log(y / (self.whole + self.margin - y))
        return np.log(y) if self.relative else y

    def restored(self, z: Floats) -> Floats:
        if self.margin:
            z = (self.whole + self.margin) / (1 + np.exp(-clipped(z, -300, 300)))
        elif self.relative:
            z = np.exp(clipped(z, -300, 300))
        return clipped(z, self.least, self.whole) if self.whole else z
