"""What every detector returns."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Flags, Floats


@dataclass(frozen=True)
class Particles:
    """`centres` holds (x, y) in pixels, with 0, 0 at the centre of the top-left pixel."""

    centres: Floats
    diameters_px: Floats
    scores: Floats

    def __len__(self) -> int:
        return len(self.diameters_px)

    def take(self, chosen: Flags) -> "Particles":
        return Particles(self.centres[chosen], self.diameters_px[chosen], self.scores[chosen])

    def cut_by_edge(self, shape: tuple[int, ...]) -> Flags:
        margins = np.minimum(self.centres + 0.5, np.subtract(shape[::-1], 0.5) - self.centres)
        return np.asarray(margins.min(axis=1) < self.diameters_px / 2)
