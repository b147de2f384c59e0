import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest
import roifile
import tifffile

from retentate.image_analytics.detectors import Detector, Hints, outlined_particles
from retentate.image_analytics.domain.distribution import Distribution
from retentate.image_analytics.domain.shapes import Shapes
from retentate.imaging.png import png_bytes
from retentate.simulate import grains, textures
from retentate.simulate.beads import BeadStyle
from retentate.simulate.ceramics import CERAMICS, sintered
from retentate.simulate.pores import surface
from retentate.simulate.structures import mat

SHAPE = (360, 480)


def finished(image, seed=0):
    noisy = textures.blurred(image.astype(np.float32), 0.6) + np.random.default_rng(seed).normal(
        0, 0.02, SHAPE
    )
    return np.rint(255 * noisy.clip(0, 1)).astype(np.uint8)


def drawn(sizes_px, shape="sphere", ground=0.28, brightness=0.7, seed=0):
    """Returns the image, and the diameters of the particles that found room apart from the others."""
    rng, placed = np.random.default_rng(seed), []
    for size in sorted(sizes_px, reverse=True):
        reach = size * (1.2 if shape == "rod" else 0.5) + 2
        for centre in rng.uniform(reach, np.subtract(SHAPE[::-1], reach), (50, 2)):
            if all(np.hypot(*(centre - c)) > reach + r for c, r, _ in placed):
                placed.append((centre, reach, size))
                break
    outlines = [centre + size * grains.outline(shape, 2.5, rng) for centre, _, size in placed]
    style = BeadStyle(brightness, 0.1 * (brightness - np.mean(ground)), shadow=0)
    image = ground + np.zeros(SHAPE)
    image, labels = grains.draw_grains(image, outlines, style, 0, rng)
    return finished(image, seed), np.sqrt(4 / np.pi * np.bincount(labels.ravel())[1:])


@pytest.mark.parametrize(
    ("sizes_px", "options"),
    [
        ([6] * 150 + [40] * 10, {}),
        (14 * np.random.default_rng(0).lognormal(0, 0.45, 90).clip(0.45, 4), {}),
        ([24] * 15, {"shape": "rod"}),
        ([150, 110], {"shape": "block"}),
        ([20] * 40, {"ground": 0.7, "brightness": 0.2}),
    ],
    ids=["fines beside large", "wide", "rods", "large", "dark"],
)
def test_particles_are_counted_and_sized_with_no_hint(sizes_px, options):
    pixels, sizes_px = drawn(sizes_px, **options)
    found = outlined_particles(pixels, Hints()).particles.diameters_px
    assert len(found) == pytest.approx(len(sizes_px), rel=0.02)
    quantiles = [0.1, 0.5, 0.97]
    assert np.quantile(found, quantiles) == pytest.approx(
        np.quantile(sizes_px, quantiles), rel=0.08
    )


@pytest.mark.parametrize(
    "texture",
    [textures.sponge, textures.foam, textures.fibres, textures.slits, textures.smooth, *CERAMICS],
)
def test_a_bare_membrane_has_no_particles(texture):
    found = outlined_particles(finished(texture(SHAPE, 24, np.random.default_rng(5))), Hints())
    assert len(found.particles) <= 10
    assert not found.cake.any()


@pytest.mark.parametrize("seed", range(3))
def test_beads_on_a_ceramic_are_counted_without_its_grains(seed):
    ground = 0.7 * sintered(SHAPE, 24, np.random.default_rng(seed))
    pixels, sizes_px = drawn([18] * 40, ground=ground, brightness=0.8, seed=seed)
    assert len(outlined_particles(pixels, Hints()).particles) == pytest.approx(
        len(sizes_px), rel=0.08
    )


def close_mat(seed):
    return cv2.resize(mat(seed).pixels[:144, :192], SHAPE[::-1], interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize("seed", [2001, 2007, 2008])
def test_a_close_view_of_a_mat_has_its_beads_counted_and_not_its_fibres(seed):
    pixels, sizes_px = drawn([20] * 12, ground=close_mat(seed) / 400, brightness=0.9)
    bare, fouled = (
        outlined_particles(own, Hints(is_sem=True)) for own in (close_mat(seed), pixels)
    )
    assert (bare.cake | (bare.labels > 0)).mean() < 0.02
    assert len(fouled.particles) == pytest.approx(len(sizes_px), abs=1)


@pytest.mark.parametrize("left", range(0, 900, 150))
def test_close_views_of_real_fibres_are_bare(reference_data, left):
    pixels = cv2.imread(reference_data / "sem/membranes/plga/PLGA-1500_1.tif", cv2.IMREAD_GRAYSCALE)
    found = outlined_particles(pixels[200:500, left : left + 400], Hints(is_sem=True))
    assert (found.cake | (found.labels > 0)).mean() < 0.02
    assert not found.is_incomplete


def test_a_real_ceramic_has_little_more_than_its_loose_debris(client, reference_data):
    [image] = (
        client.sem.analyze(reference_data / "sem/membranes/ceramic/ZR12E-02.jpeg")
        .tables["images"]
        .to_dict("records")
    )
    assert (image["count"] < 15, image["coverage"] < 0.01) == (True, True)


def test_a_heap_of_dark_rods_is_not_taken_for_pores(reference_data):
    [file] = (reference_data / "sem").glob("emps_*/images/*335d.png")
    found = outlined_particles(cv2.imread(file, cv2.IMREAD_GRAYSCALE), Hints())
    assert len(found.particles) == pytest.approx(52, rel=0.25)


def test_a_pile_of_spheres_is_counted():
    image, labels = grains.draw_pile(SHAPE, 24, np.random.default_rng(1))
    found = outlined_particles(finished(image), Hints())
    assert len(found.particles) == pytest.approx(len(np.unique(labels)), rel=0.2)


def test_outlines_need_no_torch():
    code = "import sys, retentate.image_analytics.jobs.analysis; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_dark_spots_are_pores_in_an_sem_or_beside_bright_particles(client, tmp_path):
    dark, sizes = drawn([16] * 40, ground=0.5, brightness=0.1)
    assert outlined_particles(dark, Hints(is_sem=True)).taken_for_pores == len(sizes)
    assert len(outlined_particles(dark, Hints(polarity="dark", is_sem=True)).particles) == len(
        sizes
    )
    bright, beads = drawn([20] * 20, ground=0.5, brightness=0.9, seed=1)
    assert len(outlined_particles(np.hstack([dark, bright]), Hints()).particles) == len(beads)
    (tmp_path / "a.png").write_bytes(png_bytes(dark))
    assert "may be particles or pores" in client.sem.analyze(tmp_path / "a.png").summary["headline"]


def test_dark_spots_in_a_glow_are_pores_with_no_other_sign_of_an_sem():
    dark, _ = drawn([12] * 40, ground=0.4, brightness=0.05)
    holes = (dark < 55).astype(np.float32)
    glow = np.minimum(3 * textures.blurred(holes, 4), 1) * (1 - holes)
    found = outlined_particles(finished(dark / 255 + 0.4 * glow), Hints())
    assert (len(found.particles), found.taken_for_pores > 10) == (0, True)


@pytest.mark.parametrize("number", [7, 8, 10])
def test_real_pores_in_a_glow_are_no_particles(client, reference_data, number):
    result = client.sem.analyze(reference_data / f"sem/membranes/track_etched/photo{number}.jpg")
    assert result.details.particles == 0


def test_a_few_real_pores_in_a_glow_are_no_particles(reference_data):
    file = reference_data / "sem/membranes/track_etched/photo8.jpg"
    pixels = cv2.resize(cv2.imread(file, cv2.IMREAD_GRAYSCALE), None, None, 4, 4, cv2.INTER_CUBIC)
    assert len(outlined_particles(pixels, Hints()).particles) == 0


def test_the_pores_that_were_left_out_are_not_counted_in_the_report(client, tmp_path):
    dark, bright = (drawn([16] * 30, ground=0.5, brightness=own)[0] for own in (0.1, 0.9))
    (tmp_path / "a.png").write_bytes(png_bytes(np.hstack([dark, bright])))
    page = client.sem.analyze(tmp_path / "a.png").write(tmp_path / "out").read_text()
    assert "Dark spots were taken for pores, and are not counted." in page


def test_a_blanks_pores_are_known_from_the_fouled_images_of_its_batch(client, tmp_path):
    pores, larger = (drawn([size_px] * 30, ground=0.5, brightness=0.1)[0] for size_px in (14, 28))
    fouled, beads = drawn([20] * 20, ground=pores / 255, brightness=0.9, seed=1)
    (batch := tmp_path / "batch").mkdir()
    for name, pixels in {"blank": pores, "fouled": fouled, "other": larger}.items():
        (batch / f"{name}.png").write_bytes(png_bytes(pixels))
    assert client.sem.analyze(batch).tables["images"]["count"].tolist() == [0, len(beads), 30]


def test_slits_are_doubted_as_round_pores_are():
    found = outlined_particles(surface("slits", 2001).pixels, Hints())
    assert found.may_be_pores == len(found.particles) > 0


def test_a_cake_counts_as_fouled_and_its_evenness_is_not_judged(client, tmp_path):
    image, _ = grains.draw_cake(np.full(SHAPE, 0.25), 0.6, np.random.default_rng(3))
    (tmp_path / "a.png").write_bytes(png_bytes(finished(image)))
    (condition,) = client.sem.analyze(tmp_path / "a.png").details.conditions
    assert (condition.coverage, condition.uneven_p) == (pytest.approx(0.6, abs=0.05), None)


def test_each_image_stands_alone_and_keeps_its_own_units(client, tmp_path):
    (batch := tmp_path / "batch").mkdir()
    for name, size_px, scale_nm in (("a", 10, 20.0), ("b", 40, 5.0), ("c", 20, None)):
        (batch / f"{name}.png").write_bytes(
            png_bytes(drawn([size_px] * 12)[0], pixel_size_nm=scale_nm)
        )
    result = client.sem.analyze(batch, masks=True, rois=True)
    assert result.tables["images"]["count"].tolist() == [12, 12, 12]
    scaled, unscaled = result.details.conditions
    assert (scaled.diameter_median, scaled.diameter_unit) == (pytest.approx(205, rel=0.04), "nm")
    assert (unscaled.diameter_median, unscaled.diameter_unit) == (
        pytest.approx(20.3, rel=0.04),
        "px",
    )
    own = result.tables["particles"].query("file == 'b.png'")
    assert (
        own.area_px2.tolist()
        == client.sem.analyze(batch / "b.png").tables["particles"].area_px2.tolist()
    )
    out = result.write(tmp_path / "out").parent
    assert len(list((out / "overlays").iterdir())) == 3
    assert (
        np.bincount(tifffile.imread(out / "masks/00002_b.tif").ravel())[1:].tolist()
        == own.area_px2.tolist()
    )
    with zipfile.ZipFile(out / "rois/00002_b.zip") as archive:
        corners = roifile.ImagejRoi.frombytes(archive.read(archive.namelist()[0])).coordinates()
    assert cv2.contourArea(corners.astype(np.float32)) == pytest.approx(
        own.area_px2.iloc[0], rel=0.02
    )


def test_two_beads_are_too_few_to_judge(client, tmp_path):
    (tmp_path / "a.png").write_bytes(png_bytes(drawn([20, 20])[0]))
    result = client.sem.analyze(tmp_path / "a.png", diameter="20 px")
    assert (result.details.particles, result.details.conditions[0].uneven_p) == (2, None)
    page = result.write(tmp_path / "out").read_text()
    assert ("D10, D50 and D90" in page, "The distribution of diameters" in page) == (False, False)


def test_the_shapes_of_a_disc_and_a_rectangle():
    rows, columns = np.indices((200, 300))
    labels = 1 * (np.hypot(rows - 60.3, columns - 70.6) < 25)
    labels[120:150, 150:230], labels[:20, 250:] = 2, 3
    shapes = Shapes.of_labels(labels)
    assert shapes.feret_max_px[:2] == pytest.approx([50, np.hypot(30, 80)], rel=0.015)
    assert shapes.feret_min_px[:2] == pytest.approx([50, 30], rel=0.015)
    assert shapes.inscribed_px[:2] == pytest.approx([50, 30], rel=0.03)
    assert shapes.circularity[:2] == pytest.approx([1, 4 * np.pi * 2400 / 220**2], rel=0.13)
    assert shapes.centres[0] == pytest.approx([70.6, 60.3], abs=0.1)
    assert shapes.edge_weights[1:] == pytest.approx([200 * 300 / 170 / 220, 0])


def test_the_edges_do_not_hide_the_large_particles():
    rng, sizes = np.random.default_rng(0), Distribution()
    for side in [8, 60] * 1500:
        top, left = rng.integers(-60, 128, 2)
        labels = np.zeros((248, 248), int)
        labels[top + 60 : top + 60 + side, left + 60 : left + 60 + side] = 1
        shapes = Shapes.of_labels(labels[60:188, 60:188])
        sizes.add(shapes.diameters_px, shapes.edge_weights)
    small, large = sizes.rows("")
    assert large["count"] < 0.4 * small["count"]
    assert large["share"] == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("sizes_px", "options", "are_beads"),
    [
        ([20] * 40, {}, True),
        ([8] * 80, {}, True),
        ([24] * 15, {"shape": "rod"}, False),
        (16 * np.random.default_rng(0).lognormal(0, 0.55, 90).clip(0.4, 4), {}, False),
        ([20] * 40, {"ground": 0.7, "brightness": 0.2}, False),
        ([9] * 60, {"ground": 0.7, "brightness": 0.2}, False),
    ],
    ids=["beads", "small beads", "rods", "wide", "dark", "small and dark"],
)
def test_a_diameter_is_only_a_hint(sizes_px, options, are_beads):
    pixels, sizes_px = drawn(sizes_px, **options)
    found = Detector(None).search(pixels, Hints(np.median(sizes_px)))
    assert len(found.particles) == pytest.approx(len(sizes_px), rel=0.03)
    assert bool(found.sought_px) == are_beads


def test_a_corner_with_no_values_is_not_specimen(client, tmp_path):
    pixels = np.full(SHAPE, 0.6, np.float32)
    for x in range(40, 480, 40):
        for y in range(40, 360, 40):
            cv2.circle(pixels, (x, y), 8, 0.15, -1)
    pixels = finished(pixels).astype(np.float32)
    (tmp_path / "run").mkdir()
    tifffile.imwrite(tmp_path / "run/whole.tif", pixels)
    pixels[:180, :220] = np.nan
    tifffile.imwrite(tmp_path / "run/corner.tif", pixels)
    corner, whole = client.sem.pores(tmp_path / "run").tables["images"].to_dict("records")
    assert (whole["count"], corner["count"]) == (88, 68)
    assert corner["porosity"] == pytest.approx(whole["porosity"], rel=0.03)


def test_spheres_from_a_microscope_with_oblong_pixels_are_round(client, tmp_path):
    pixels, sizes_px = drawn([40] * 20)
    header = "[DatabarData]\nMagnification = 10000\nSizeY = 240\nRatioXY = 1.3333\n"
    stored = cv2.resize(pixels, (712, 484), interpolation=cv2.INTER_CUBIC)
    tifffile.imwrite(tmp_path / "xl.tif", stored, extratags=[(34680, "s", 0, header, True)])
    found = client.sem.analyze(tmp_path / "xl.tif").tables["particles"]
    assert found["aspect_ratio"].median() < 1.07
    assert found["diameter_nm"].median() == pytest.approx(
        np.median(sizes_px) * 24_000 / 360, rel=0.03
    )


def test_windows_give_what_the_whole_image_does(monkeypatch):
    pixels, _ = drawn([7] * 100 + [50] * 8)
    whole = outlined_particles(pixels, Hints()).particles
    monkeypatch.setattr("retentate.image_analytics.domain.outlines.inference._WINDOW_PX", 160)
    pieced = outlined_particles(pixels, Hints()).particles
    assert np.sort(pieced.diameters_px) == pytest.approx(np.sort(whole.diameters_px), rel=0.03)


def test_a_real_heap_is_not_taken_for_a_sparse_and_uneven_deposit(client, reference_data):
    (file,) = (reference_data / "sem/scale_bars").glob("*10000.TIF")
    result = client.sem.analyze(file)
    (condition,) = result.details.conditions
    assert (condition.coverage > 0.3, condition.uneven_p) == (True, None)
    assert "lower bounds" in result.summary["headline"]
