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
GRAINY_CERAMIC = ("membranes/ceramic/ZR12E-02.jpeg", np.s_[:420, 455:])
PITTED_CERAMIC = ("membranes/ceramic/8-1000-11.jpeg", np.s_[:700, :512])
# Real membranes and ceramics with no deposit (model-labelled), which no network was trained on.
UNSEEN_BARE = {
    "The rest of the grainy ceramic": [("membranes/ceramic/ZR12E-02.jpeg", np.s_[:420, :455])],
    "The rest of the pitted ceramic": [("membranes/ceramic/8-1000-11.jpeg", np.s_[:700, 512:])],
    "Track-etched": [(f"membranes/track_etched/photo{n}.jpg", np.s_[:]) for n in (3, 7, 8, 10)],
    "Fibre mats": [
        (f"membranes/{file}", np.s_[:880])
        for file in ("cellulose/K1.jpg", "cellulose/K2.jpg", "plga/PLGA-1500_1.tif")
    ],
    "Sponges, in cross-section": [
        ("membranes/cross_sections/12.5_PSF_DMAc.tif", np.s_[41:835]),
        ("membranes/cross_sections/17.5Ultem_NMP_000.tif", np.s_[58:950]),
        ("membranes/cross_sections/25Matrimid_DMF_1_Far_012.tif", np.s_[201:645]),
        ("membranes/cross_sections/25Torlon_DMF_Far_1__016.tif", np.s_[256:636]),
    ],
    "The other half of the membrane in training": [("porous/test_pore1.bmp", np.s_[:896, 640:])],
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
    return part_of(*BARE[name])


def part_of(file: str, window) -> np.ndarray:
    return cv2.imread(SEM / file, cv2.IMREAD_GRAYSCALE)[window]


def f1_and_count_error(image: Labelled, centres: np.ndarray) -> tuple[float, float]:
    """A centre is a hit if it lies in a labelled particle that no other has claimed."""
    columns, rows = np.rint(centres).astype(int).T
    hits = np.count_nonzero(np.unique(image.labels[rows, columns]))
    truth = np.count_nonzero(np.unique(image.labels))
    return 2 * hits / (truth + len(centres)), abs(len(centres) - truth) / truth
