"""Trains a generator on simulated batches, and compares its tiles with fresh simulated ones.

Cases: `default`; `paper`; `gap`, which leaves 5 mg/L out of training; and `real`, which draws the beads
over a real membrane. KID uses ResNet-18's features, which are downloaded, and needs the `bench` extra.
For one core, set LOKY_MAX_CPU_COUNT=1 and OMP_NUM_THREADS=1.
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image

from benchmarks import sem_data
from retentate.client import Client
from retentate.image_analytics.domain.detector.inference import SHIPPED, detect
from retentate.image_analytics.domain.detector.network import Network
from retentate.image_gan.domain import similarity, training
from retentate.image_gan.domain.crops import paper_tiles
from retentate.image_gan.domain.generator import Generator, GeneratorConfig
from retentate.imaging.paper import DOT_LEVEL
from retentate.imaging.png import png_bytes
from retentate.simulate.micrographs import PIXEL_SIZE_NM, micrograph

CONCENTRATIONS, IMAGES, SIDE_PX, KID_TILES = (0, 2, 5, 8), 40, 200, 125
FRESH_TILES, MATCHED_TILES, SEARCHED_IMAGES = 1000, 40, 32
NETWORK = Network.from_bytes(SHIPPED.read_bytes())


@functools.cache
def membrane():
    return sem_data.bare("membrane cross-section")[260:] * np.float32(0.75 / 255)


def opened(folder):
    config = GeneratorConfig.from_json((folder / "model/blueprint.json").read_bytes())
    return Generator.load(config, (folder / "model/weights.safetensors").read_bytes())


def image(case, concentration, seed):
    return micrograph(concentration, seed, background=membrane() if case == "real" else None)


def fresh_tiles(case, concentration, count):
    """A few from each image, so that the scatter between images is well sampled."""
    rng, tiles = np.random.default_rng(concentration), []
    while len(tiles) < count:
        seed = 10**6 + len(tiles)
        if case == "paper":
            drawn = micrograph(concentration, seed)
            tiles += paper_tiles(
                drawn.pixels, np.column_stack([drawn.centres, np.full(len(drawn.centres), 8)])
            )
        elif case == "real":
            top, left = rng.integers(np.subtract(membrane().shape, SIDE_PX))
            piece = membrane()[top : top + SIDE_PX, left : left + SIDE_PX]
            tiles.append(micrograph(concentration, seed, background=piece).pixels)
        else:
            tiles.append(micrograph(concentration, seed, (SIDE_PX, SIDE_PX)).pixels)
    return tiles[:count]


def trained(case, minutes, out):
    with tempfile.TemporaryDirectory() as scratch, Client(home=Path(scratch) / "home") as client:
        for concentration in set(CONCENTRATIONS) - ({5} if case == "gap" else set()):
            (folder := Path(scratch) / f"run/{concentration} mg_L").mkdir(parents=True)
            for seed in range(IMAGES):
                data = png_bytes(
                    image(case, concentration, seed).pixels, "simulated", PIXEL_SIZE_NM
                )
                (folder / f"{seed}.png").write_bytes(data)
        preset = "paper" if case == "paper" else "default"
        start_s, start_cpu_s = time.monotonic(), time.process_time()
        model = client.gan.train(
            folder.parent,
            condition="concentration",
            diameter="0.5 um",
            minutes=minutes,
            preset=preset,
        )
        print(
            f"{case}: {model.summary['training']['steps']:,} steps in {minutes:g} minutes. The whole "
            f"job took {(time.process_time() - start_cpu_s) / 60:.1f} minutes of CPU time, and "
            f"{(time.monotonic() - start_s) / 60:.1f} by the clock.",
            flush=True,
        )
        if out:
            model.write(out)
            client.models.download(model.reference, out / "stored")
        config = GeneratorConfig.from_json(model.read("model/blueprint.json"))
        return Generator.load(config, model.read("model/weights.safetensors"))


def count_in(tile, marked):
    if marked:
        return len(detect(NETWORK, np.minimum(tile, DOT_LEVEL), 5.8, dark=True, quick=True))
    return len(detect(NETWORK, tile, 8, quick=True))


def features(tiles):
    from transformers import ResNetModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    backbone = ResNetModel.from_pretrained("microsoft/resnet-18").eval()
    pixels = (torch.tensor(np.array(tiles))[:, None] / 255 - 0.449) / 0.226
    with torch.inference_mode():
        parts = [
            backbone(part.expand(-1, 3, -1, -1)).pooler_output.flatten(1)
            for part in pixels.split(16)
        ]
    return torch.cat(parts).double().numpy()


def kid(first, second):
    """The unbiased squared MMD under a cubic kernel (Bińkowski and others, 2018)."""

    def mean_kernel(a, b):
        values = (a @ b.T / a.shape[1] + 1) ** 3
        return values[~np.eye(len(a), dtype=bool)].mean() if a is b else values.mean()

    return mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second)


def print_spectra(real, own, more):
    frequencies, wanted = similarity.power_spectrum(real)
    print("Cycles a pixel:", *(f"{value:.3f}" for value in frequencies))
    for name, tiles in (("Generated", own), ("Other real", more)):
        ratios = similarity.power_spectrum(tiles)[1] / wanted
        print(f"{name} power over real:", *(f"{ratio:.2f}" for ratio in ratios), end="; ")
        print(f"largest error {np.abs(ratios - 1).max():.0%}")


def print_nearest(case, real, own):
    """In the `real` case fresh tiles show the training membrane, so they score as a copy would."""
    real, own = (tiles[:: len(tiles) // MATCHED_TILES][:MATCHED_TILES] for tiles in (real, own))
    values = [value for value in CONCENTRATIONS if case != "gap" or value != 5]
    # Every image of the `real` case has the same membrane, so one at each concentration will do.
    seeds = range(1 if case == "real" else SEARCHED_IMAGES // len(values))
    images = (image(case, value, seed).pixels for value in values for seed in seeds)
    matches = similarity.nearest_matches(own + real + similarity.mirrored(real), images)
    for name, found in zip(("generated", "fresh", "mirrored"), np.split(matches, 3), strict=True):
        print(
            f"Nearest training tile, {name}: median {np.median(found):.2f}, highest {found.max():.2f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["default", "paper", "gap", "real"])
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--tiles", type=int, default=500, help="generated at each concentration")
    parser.add_argument("--out", type=Path, help="a folder for the report and a sheet of tiles")
    parser.add_argument("--stored", type=Path, help="measure OUT/stored of an earlier run")
    parser.add_argument(
        "--cpu-time", action="store_true", help="count the minutes in CPU time, on a shared machine"
    )
    options = parser.parse_args()
    if options.cpu_time:
        training.time = SimpleNamespace(monotonic=time.process_time)
    if options.stored:
        generator = opened(options.stored)
    else:
        generator = trained(options.case, options.minutes, options.out)
    paper = options.case == "paper"
    kept, rows = ([], [], []), []
    print(
        "| mg/L | Real mean | Generated | Ratio | Real SD | Generated | Ratio "
        "|\n|---|---|---|---|---|---|---|"
    )
    for concentration in (5,) if options.case == "gap" else CONCENTRATIONS:
        # Only the detector's mistakes are counted on a blank, so it needs few tiles.
        few = paper or not concentration
        real = fresh_tiles(options.case, concentration, 2 * KID_TILES if few else FRESH_TILES)
        own = [
            generator.tile(concentration, SIDE_PX, [concentration, n], quick=True)[0]
            for n in range(KID_TILES if few else max(options.tiles, KID_TILES))
        ]
        a, b = (np.array([count_in(tile, paper) for tile in tiles]) for tiles in (real, own))
        print(
            f"| {concentration} | {a.mean():.2f} | {b.mean():.2f} | {b.mean() / max(a.mean(), 1e-9):.3f} "
            f"| {a.std():.2f} | {b.std():.2f} | {b.std() / max(a.std(), 1e-9):.2f} |",
            flush=True,
        )
        for pile, tiles in zip(kept, (real, own, real[KID_TILES:]), strict=True):
            pile += tiles[:KID_TILES]
        rows.append(real[:2] + own[:2])
    if options.out:
        Image.fromarray(similarity.sheet(rows)).save(
            options.out / "real-and-generated.png", optimize=True
        )
    print_spectra(*kept)
    if not paper:
        print_nearest(options.case, *kept[:2])
    real, own, more = map(features, kept)
    print(f"KID: {kid(real, own):.4f}; real against real: {kid(real, more):.4f}")


if __name__ == "__main__":
    main()
