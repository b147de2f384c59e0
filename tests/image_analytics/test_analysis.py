import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial import KDTree

from retentate.client import Client
from retentate.core.errors import InputError
from retentate.image_analytics.domain import classical
from retentate.image_analytics.domain.detector import inference
from retentate.image_analytics.domain.detector.inference import SHIPPED
from retentate.image_analytics.domain.detector.network import Network
from retentate.imaging.points import random_deposit
from retentate.simulate import textures
from retentate.simulate.beads import BeadStyle, draw_beads
from retentate.simulate.micrographs import micrograph, write_batch

NETWORK = Network.from_bytes(SHIPPED.read_bytes())


def f1(found, truth, reach=3):
    hits = len(set(KDTree(truth).query(found, distance_upper_bound=reach)[1]) - {len(truth)})
    return 2 * hits / (len(found) + len(truth))


def on_film(diameter, count=60, shape=(400, 520)):
    rng = np.random.default_rng(0)
    centres = diameter + random_deposit(
        count, 1.5 * diameter, shape[1] - 2 * diameter, shape[0] - 2 * diameter, rng
    )
    image, _ = draw_beads(
        np.full(shape, 0.2), centres, np.full(count, diameter / 2), BeadStyle(), rng
    )
    return (255 * (image + rng.normal(0, 0.01, shape)).clip(0, 1)).astype(np.uint8), centres


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    truth = write_batch(folder / "run", (0, 2, 8), images=3, shape=(360, 480))
    with Client(home=folder / "home") as client:
        yield client, folder / "run", truth


@pytest.mark.parametrize("diameter", [5, 8, 13, 30])
def test_positions_and_diameters_at_any_scale(diameter):
    pixels, centres = on_film(diameter)
    found = inference.detect(NETWORK, 255 - pixels, diameter, dark=True)
    distances, nearest = KDTree(centres).query(found.centres)
    assert (len(found), distances.max() < diameter / 8) == (60, True)
    assert np.abs((found.centres - centres[nearest]).mean(axis=0)).max() < diameter / 30
    assert np.median(found.diameters_px) == pytest.approx(diameter, rel=0.06, abs=0.6)
    assert inference.estimate_diameter(NETWORK, [pixels], dark=False) == pytest.approx(
        diameter, rel=0.12
    )


def test_a_large_image_has_no_seams(monkeypatch):
    pixels = micrograph(8, 1, (500, 700)).pixels
    whole = inference.detect(NETWORK, pixels, 8)
    monkeypatch.setattr(inference, "_WINDOW_PX", 128)
    pieced = inference.detect(NETWORK, pixels.astype(np.uint16) * 16, 8)
    assert f1(pieced.centres, whole.centres, 0.05) > 0.999


@pytest.mark.parametrize("detect", [classical.hough_circles, classical.threshold_contours])
def test_the_papers_detectors_work_on_a_smooth_film(detect):
    pixels, centres = on_film(16)
    assert f1(detect(pixels, 16).centres, centres) > 0.95


def test_a_batch_is_counted_and_compared(study, tmp_path):
    client, folder, truth = study
    own = pd.DataFrame(
        {"file": list(truth)[3:], "count": [1.25 * len(c) for c in list(truth.values())[3:]]}
    )
    feed = {"feed_volume": "250 mL", "area": "9.6 cm2", "particle_density": "1.05 g/cm3"}
    result = client.sem.analyze(folder, diameter="0.5 um", counts=own, **feed)
    images, particles = result.tables["images"], result.tables["particles"]
    assert list(images)[:5] == ["file", "pixel_size_nm", "info_bar_px", "count", "gini"]
    assert images["count"][:3].sum() < 0.02 * images["count"][6:].sum()
    for file in list(truth)[3:]:
        assert f1(particles.loc[particles.file == file, ["x_px", "y_px"]], truth[file]) > 0.92

    blank, low, high = result.summary["conditions"]
    assert [row["condition"] for row in (blank, low, high)] == ["0 mg/L", "2 mg/L", "8 mg/L"]
    per_um2 = np.mean([len(c) for c in list(truth.values())[6:]]) / (360 * 480 * 0.0625**2)
    assert high["density"] == pytest.approx(per_um2, rel=0.04)
    assert high["diameter_median"] == pytest.approx(500, rel=0.06)
    assert high["share_retained"] == pytest.approx(
        per_um2 / (2e-3 / (1.05e-12 * np.pi / 48) / 9.6e8), rel=0.04
    )
    assert result.summary["anova"]["p"] < 1e-4
    assert result.summary["bias"]["value"] == pytest.approx(
        images["count"][3:].sum() / own["count"].sum() - 1
    )
    page = result.write(tmp_path).read_text("utf-8")
    assert all(words in page for words in ("Blank count", "Simulated data", "data:image/jpeg"))


def test_with_no_diameter_beads_on_a_membrane_are_counted_as_with_one(study):
    client, folder, _ = study
    free, told = (client.sem.analyze(folder, **hint) for hint in ({}, {"diameter": "8 px"}))
    assert free.details.particles == pytest.approx(told.details.particles, rel=0.05)
    assert free.details.conditions[0].mean_count <= 1


def test_the_papers_detectors_estimate_a_diameter_and_say_so(study):
    client, folder, _ = study
    found = client.sem.analyze(folder / "8 mg_L/001.png", detector="hough")
    assert found.summary["estimated_diameters_px"] == [pytest.approx(8, rel=0.08)]


def test_no_scale_is_invented(client, tmp_path):
    Image.fromarray(on_film(10)[0]).save(tmp_path / "a.png", dpi=(300, 300))
    with pytest.raises(InputError, match=r"a\.png has no pixel size.*`pixel_size"):
        client.sem.analyze(tmp_path / "a.png", diameter="0.5 um")
    client.sem.analyze(tmp_path / "a.png", diameter="10 px").write(tmp_path / "out")
    row = pd.read_csv(tmp_path / "out/images.csv").iloc[0]
    assert (row.file, np.isnan(row.pixel_size_nm), row["count"]) == ("a.png", True, 60)
    scaled = client.sem.analyze("a", diameter="0.5 um", pixel_size="50 nm", detector="hough")
    assert scaled.tables["images"].sought_diameter_px[0] == pytest.approx(10)


def test_an_empty_image_has_a_report(client, tmp_path):
    Image.fromarray(np.zeros((40, 60), np.uint8)).save(tmp_path / "black.png")
    result = client.sem.analyze(tmp_path / "black.png")
    assert "0 particles in 1 image" in result.write(tmp_path / "out").read_text("utf-8")
    assert (tmp_path / "out/particles.csv").read_text().startswith("file,x_px,y_px,diameter_px")


def test_synthetic_images_are_kept_apart(study, tmp_path):
    client, folder, _ = study
    shutil.copytree(folder / "8 mg_L", tmp_path / "mixed")
    Image.fromarray(on_film(8)[0]).save(tmp_path / "mixed/real.png")
    result = client.sem.analyze(tmp_path / "mixed", diameter="8 px")
    assert [row["condition"] for row in result.summary["conditions"]] == [
        "simulated",
        "measured, no scale",
    ]
    assert "mixes measured and simulated" in result.write(tmp_path / "out").read_text("utf-8")


def test_tiles_are_untouched_unless_asked(study, tmp_path):
    client, folder, _ = study
    image = folder / "8 mg_L/001.png"
    plain = client.sem.tiles(image, tmp_path / "plain")
    assert np.array_equal(Image.open(plain[5]), np.asarray(Image.open(image))[90:180, 120:240])
    marked = client.sem.tiles(
        image, tmp_path / "paper", clahe=True, mark=True, size_px=200, diameter="8 px"
    )
    pixels = np.array([Image.open(path) for path in marked])
    assert pixels.shape == (16, 200, 200)
    assert 0.02 < (pixels == 0).mean() < 0.1


def test_adapting_to_a_membrane_of_nodules_lowers_the_blank(client, tmp_path):
    def membrane(seed):
        rng = np.random.default_rng(seed)
        return (
            0.15
            + 0.3 * (textures.field((400, 480), 2.6, rng) > 1.4)
            + rng.normal(0, 0.01, (400, 480))
        )

    Image.fromarray((255 * membrane(0)).astype(np.uint8)).save(tmp_path / "clean.png")
    with pytest.raises(InputError, match="Give `diameter"):
        client.sem.adapt(tmp_path / "clean.png")
    model = client.sem.adapt(tmp_path / "clean.png", diameter="8 px", steps=150, name="nodules")
    blank = model.summary["blank_per_megapixel"]
    assert blank["after"] < blank["before"] / 3

    fouled = micrograph(5, 1, background=membrane(1))
    Image.fromarray(fouled.pixels).save(tmp_path / "fouled.png")
    result = client.sem.analyze(tmp_path / "fouled.png", diameter="8 px", detector="nodules")
    assert f1(result.tables["particles"][["x_px", "y_px"]], fouled.centres) > 0.85
    assert "blank count" in result.write(tmp_path / "out").read_text("utf-8")
    with pytest.raises(InputError, match="predicts no numbers"):
        client.predict("nodules", pd.DataFrame({"a": [1]}))


def test_an_image_of_one_shade_has_no_particles_at_any_size():
    flat = np.full((128, 128), 90, np.uint8)
    assert [len(inference.detect(NETWORK, flat, d)) for d in (4.5, 6.1, 11, 15)] == [0] * 4
    assert inference.estimate_diameter(NETWORK, [flat], dark=False) is None


def test_a_filtration_time_is_a_condition_and_mixed_magnifications_are_noted(client, tmp_path):
    for number in range(4):
        image = Image.fromarray(micrograph(5, number, (96, 96)).pixels)
        image.resize((96 * (1 + number // 2),) * 2).save(tmp_path / f"{number}.png")
    (tmp_path / "batch.csv").write_text(
        "file,Time (min),replicate,diameter\n0,5,1,8 px\n1,5,2,8 px\n2,60,1,16 px\n3,60,2,16 px\n"
    )
    result = client.sem.analyze(tmp_path / "batch.csv")
    assert result.tables["conditions"].images.tolist() == [2, 2]
    assert "differ in magnification" in result.write(tmp_path / "out").read_text("utf-8")


def test_a_stray_of_another_size_is_no_other_magnification(client, tmp_path):
    Image.fromarray(micrograph(8, 0, (240, 240)).pixels).save(tmp_path / "beads.png")
    lone = 60 + 140 * (np.hypot(*np.indices((240, 240)) - 120) < 20)
    noise = np.random.default_rng(0).normal(0, 4, lone.shape)
    Image.fromarray((lone + noise).astype(np.uint8)).save(tmp_path / "lone.png")
    result = client.sem.analyze(tmp_path)
    assert result.tables["images"]["count"][1] == 1
    assert not result.details.incomparable


@pytest.mark.parametrize(
    ("files", "conditions"),
    [
        (["a.png", "sub/b.png"], ["other images", "sub"]),
        (["5 mg_L/a.png", "5 mg_L/repeat/a.png"], ["5 mg/L", "5 mg/L, repeat"]),
    ],
)
def test_images_may_lie_at_two_depths(client, tmp_path, files, conditions):
    for file in files:
        (path := tmp_path / "batch" / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(on_film(8)[0]).save(path)
    summary = client.sem.analyze(tmp_path / "batch", diameter="8 px").summary
    assert [row["condition"] for row in summary["conditions"]] == conditions


def test_marking_tiles_names_an_image_whose_diameter_is_unusable(client, tmp_path):
    (folder := tmp_path / "batch").mkdir()
    for file in ("a.png", "b.png"):
        Image.fromarray(on_film(8)[0]).save(folder / file)
    (folder / "batch.csv").write_text("file,diameter\na.png,8 px\nb.png,1 px\n")
    with pytest.raises(InputError, match=r"b\.png cannot be marked: it would have particles 1 "):
        client.sem.tiles(folder, tmp_path / "tiles", mark=True)
