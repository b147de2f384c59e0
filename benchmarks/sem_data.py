"""The real micrographs that the detector is trained and scored on, and the score."""

import csv
import hashlib
from dataclasses import dataclass

import cv2
import numpy as np

from benchmarks.harness import REFERENCE_DATA

SEM = REFERENCE_DATA / "sem"
# Bead-free parts (model-labelled) of real images, as a file and its rows and columns.
BARE = {
    "membrane cross-section": ("porous/test_pore1.bmp", np.s_[:896]),
    "cracked film": ("vendor/fei_quanta/sample_2.tif", np.s_[:1024]),
    "fibrous tissue": ("vendor/fei_quanta/sample_3.tif", np.s_[300:1024, :560]),
    "milled face": ("vendor/thermo_kit/SEM_Image-SliceImage-001.tif", np.s_[:]),
}


@dataclass(frozen=True)
class Labelled:
    """An EMPS image, with a number for each particle in `labels`."""

    name: str
    doi: str
    pixels: np.ndarray
    labels: np.ndarray
    diameter_px: float

    @property
    def fold(self) -> int:
        """All of a paper's images share one of three folds."""
        return hashlib.sha256(self.doi.encode()).digest()[0] % 3

    @property
    def part(self) -> str:
        """A paper serves the outline model in `training`, the `choice` of constants, or the `test`."""
        share = hashlib.sha256(self.doi.encode()).digest()[1] / 256
        return "test" if share < 0.15 else "choice" if share < 0.25 else "training"


def outlined() -> list[Labelled]:
    """Both sets, as they are."""
    images = []
    for folder in (SEM / "emps_dev", SEM / "emps_more"):
        for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
            pixels = cv2.imread(folder / "images" / row["file"], cv2.IMREAD_GRAYSCALE)
            labels = cv2.imread(folder / "segmaps" / row["file"], cv2.IMREAD_UNCHANGED).astype(int)
            name = f"{folder.name}/{row['file']}"
            images.append(
                Labelled(name, row["doi"], pixels, labels, float(row["median_diameter_px"]))
            )
    return images


def emps() -> list[Labelled]:
    """The round particles, inverted where they are dark."""
    images = []
    for row in csv.DictReader((SEM / "emps_dev/index.csv").read_text().splitlines()):
        pixels = cv2.imread(SEM / "emps_dev/images" / row["file"], cv2.IMREAD_GRAYSCALE)
        labels = cv2.imread(SEM / "emps_dev/segmaps" / row["file"], cv2.IMREAD_UNCHANGED)
        pixels = 255 - pixels if row["polarity"] == "dark" else pixels
        diameter_px = float(row["median_diameter_px"])
        images.append(Labelled(row["file"], row["doi"], pixels, labels.astype(int), diameter_px))
    return images


def bare(name: str) -> np.ndarray:
    file, window = BARE[name]
    return cv2.imread(SEM / file, cv2.IMREAD_GRAYSCALE)[window]


def f1_and_count_error(image: Labelled, centres: np.ndarray) -> tuple[float, float]:
    """A centre is a hit if it lies in a labelled particle that no other has claimed."""
    columns, rows = np.rint(centres).astype(int).T
    hits = np.count_nonzero(np.unique(image.labels[rows, columns]))
    truth = np.count_nonzero(np.unique(image.labels))
    return 2 * hits / (truth + len(centres)), abs(len(centres) - truth) / truth
