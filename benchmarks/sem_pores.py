"""The pore finder on drawn surfaces, whose pores are known."""

import sys

import numpy as np

from retentate.image_analytics.domain import pores
from retentate.image_analytics.domain.overlaps import split_overlaps
from retentate.image_analytics.domain.shapes import Shapes
from retentate.simulate.pores import KINDS, surface


def errors(kind, seed):
    drawn = surface(kind, seed)
    depth = pores.depth_map(drawn.pixels, np.ones(drawn.pixels.shape, bool))
    labels = split_overlaps(pores.openings(depth, pores.HALFWAY), depth)
    shapes = Shapes.of_labels(labels)
    found = (
        labels.max(),
        np.average(shapes.diameters_px, weights=shapes.edge_weights),
        np.mean(labels > 0),
    )
    return (
        np.divide(found, (len(drawn.diameters_px), drawn.diameters_px.mean(), drawn.porosity)) - 1
    )


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 1000  # it was developed on seeds below that
    print("| Surface | Count | Mean diameter | Porosity |\n|---|---|---|---|")
    for kind in KINDS:
        table = np.array([errors(kind, seed) for seed in range(first, first + 8)])
        worst = table[np.abs(table).argmax(axis=0), range(3)]
        print(
            f"| {kind.capitalize()} | {' | '.join(f'{error:+.1%}' for error in worst)} |",
            flush=True,
        )
