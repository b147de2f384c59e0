import numpy as np
import pytest
from scipy import spatial

from retentate.image_analytics.jobs.images import scale_notes
from retentate.imaging.batch import BatchImage
from retentate.imaging.png import png_bytes
from retentate.simulate.pores import KINDS, surface
from retentate.simulate.textures import blurred, field, relief


def measured(client, tmp_path, pixels, pixel_size_nm=None):
    (tmp_path / "a.png").write_bytes(png_bytes(pixels, pixel_size_nm=pixel_size_nm))
    return client.sem.pores(tmp_path / "a.png")


@pytest.mark.parametrize("kind", KINDS)
def test_drawn_pores(client, tmp_path, kind):
    drawn = surface(kind, 2001)
    result = measured(client, tmp_path, drawn.pixels, 10)
    image, (condition,) = result.tables["images"].iloc[0], result.details.conditions
    assert (
        image["count"]
        == len(result.tables["pores"])
        == pytest.approx(len(drawn.diameters_px), rel=0.03)
    )
    assert image.mean_diameter_px == pytest.approx(drawn.diameters_px.mean(), rel=0.05)
    assert image.porosity == pytest.approx(drawn.porosity, rel=0.1)
    assert condition.porosity_strict < image.porosity < condition.porosity_loose
    logs = np.log(10 * drawn.diameters_px)
    assert (condition.geometric_mean, condition.geometric_sd) == pytest.approx(
        np.exp([logs.mean(), logs.std()]), rel=0.05
    )
    assert (condition.inscribed_median < 0.7 * condition.diameter_median) == (kind == "slits")


@pytest.mark.parametrize("noise", [0, 3, 20])
def test_a_dense_film_has_no_pores(client, tmp_path, noise):
    pixels = np.random.default_rng(0).normal(np.linspace(90, 150, 400), noise, (300, 400))
    result = measured(client, tmp_path, pixels.astype(np.uint8))
    assert result.details.pores == 0
    assert "No pore stands out" in result.write(tmp_path / "out").read_text()


@pytest.mark.parametrize("kind", ["white", "mottled", "beads", "grains"])
def test_a_surface_is_not_its_own_pore(client, tmp_path, kind):
    rng = np.random.default_rng(1)
    texture = field((300, 400), 3 if kind == "mottled" else 6, rng)
    shade = {
        "white": 999,
        "mottled": 10 * texture,
        "beads": 110 * (texture > 1.5),
        "grains": 70 * (texture > 0.4),
    }
    pixels = (110 + shade[kind] + rng.normal(0, 3, texture.shape)).clip(0, 255).astype(np.uint8)
    assert measured(client, tmp_path, pixels).details.pores == 0


@pytest.mark.parametrize("height_px", [140, 200, 480])
def test_large_voids_in_a_grainy_strip_are_found(client, tmp_path, height_px):
    rng, (y, x) = np.random.default_rng(0), np.indices((height_px, 640))
    is_open = np.hypot((x % 320 - 160) / 70, (y / height_px - 0.3) / 0.55) < 1
    ground = 140 + 25 * field(x.shape, 1.5, rng)
    pixels = ground + (60 - ground) * blurred(is_open.astype(np.float32), 1.5)
    result = measured(client, tmp_path, rng.normal(pixels, 4).clip(0, 255).astype(np.uint8))
    assert result.tables["images"].porosity[0] == pytest.approx(is_open.mean(), rel=0.1)


@pytest.mark.parametrize("break_px", [0, 5])
def test_a_few_wide_voids_between_thin_walls_are_not_called_a_dense_film(
    client, tmp_path, break_px
):
    y, x = np.indices((300, 400))
    is_open = (np.abs(x - 230 - 20 * np.sin(y / 40)) > 30) | (np.abs(y - 150) < break_px / 2)
    shades = 170 - 110 * blurred(is_open.astype(np.float32), 1.5)
    pixels = np.random.default_rng(0).normal(shades, 4).astype(np.uint8)
    result = measured(client, tmp_path, pixels)
    assert np.isnan(result.tables["images"].porosity[0])
    assert result.details.conditions[0].porosity_loose == pytest.approx(is_open.mean(), rel=0.1)


def test_a_void_from_side_to_side_may_be_a_pore(client, tmp_path):
    rng, (y, x) = np.random.default_rng(0), np.indices((300, 400))
    is_open = np.abs(x - 110 - 40 * np.sin(y / 90)) < 45
    shades = np.where(is_open, 20, 150 + 25 * field(x.shape, 1.5, rng))
    result = measured(client, tmp_path, rng.normal(shades, 3).clip(0, 255).astype(np.uint8))
    [found] = result.details.conditions
    assert found.is_unsteady
    assert found.porosity_loose == pytest.approx(is_open.mean(), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_pale_cells_of_a_foam_are_within_its_range(client, tmp_path, seed):
    rng = np.random.default_rng(seed)
    cells = spatial.KDTree(rng.uniform(0, (400, 300), (150, 2)))
    apart_px, nearest = (own.T for own in cells.query(np.indices((400, 300)).T, 2))
    is_open = apart_px[1] - apart_px[0] > 3
    shades = np.where(is_open, rng.normal(85, 18, 150)[nearest[0]], 150).astype(np.float32)
    pixels = rng.normal(blurred(shades, 0.6), 4).astype(np.uint8)
    [found] = measured(client, tmp_path, pixels).details.conditions
    assert found.porosity_loose == pytest.approx(is_open.mean(), rel=0.1)


@pytest.mark.parametrize("seed", [4, 6, 9, 10])
def test_a_rough_film_is_no_mat(client, tmp_path, seed):
    rng = np.random.default_rng(seed)
    shades = blurred(relief((360, 480), rng.uniform(8, 40), rng).astype(np.float32), 0.6)
    pixels = (255 * rng.normal(shades, 0.02).clip(0, 1)).astype(np.uint8)
    image = measured(client, tmp_path, pixels).tables["images"].iloc[0]
    assert (image.shows, image.porosity_low) == ("a surface", pytest.approx(0, abs=0.01))


def test_a_deep_image_with_an_offset_gives_the_same(client, tmp_path):
    drawn = surface("round", 2001)
    result = measured(client, tmp_path, 30_000 + 20 * drawn.pixels.astype(np.uint16))
    assert result.details.pores == len(drawn.diameters_px)


def test_pores_of_a_few_pixels_are_called_unsure(client, tmp_path):
    holes = np.zeros((200, 300), np.float32)
    for down, across in np.ndindex(3, 3):
        holes[down + 4 :: 12, across + 4 :: 12] = 1
    result = measured(client, tmp_path, (150 - 120 * blurred(holes, 0.5)).astype(np.uint8))
    assert (result.details.pores, result.details.unresolved) == (17 * 25, ["a.png"])


def test_the_void_above_a_specimen_is_no_pore(client, tmp_path):
    drawn = surface("round", 2001)
    result = measured(client, tmp_path, np.vstack([np.full((90, 640), 35, np.uint8), drawn.pixels]))
    assert result.details.conditions[0].porosity == pytest.approx(drawn.porosity, rel=0.1)


def test_a_ragged_edge_is_named_in_the_headline(client, tmp_path):
    drawn, (y, x) = surface("round", 2001), np.indices((480, 640))
    is_void = y < 90 + 60 * np.sin(x / 25)
    pixels = np.where(is_void, np.random.default_rng(0).normal(35, 4, x.shape), drawn.pixels)
    result = measured(client, tmp_path, pixels.astype(np.uint8))
    assert "what lies beyond it is left out" in result.item.description
    assert result.details.conditions[0].porosity == pytest.approx(drawn.porosity, rel=0.15)


def test_an_inbox_measures_the_pores_of_a_batch_that_is_named_for_them(client, tmp_path):
    (folder := tmp_path / "in/pes pores").mkdir(parents=True)
    (folder / "a.png").write_bytes(png_bytes(surface("round", 2001).pixels))
    watching = client.sem.watch(tmp_path / "in", quiet_s=0.1)
    assert [next(watching)[1].item.type for _ in range(2)] == ["deposition", "pores"]


@pytest.mark.parametrize("kind", ["halos", "grains"])
def test_gamma_hardly_moves_the_porosity(client, tmp_path, kind):
    drawn = surface(kind, 2002)
    for gamma in (0.7, 1.4):
        result = measured(client, tmp_path, (255 * (drawn.pixels / 255) ** gamma).astype(np.uint8))
        assert result.details.conditions[0].porosity == pytest.approx(drawn.porosity, rel=0.15)


def test_faint_pits_get_a_range_and_no_figure(client, tmp_path):
    rng = np.random.default_rng(0)
    pits = np.maximum(field((300, 400), 5, rng) - 1, 0)
    result = measured(
        client, tmp_path, (150 - 14 * pits + rng.normal(0, 1, pits.shape)).astype(np.uint8)
    )
    [found] = result.details.conditions
    assert found.is_unsteady
    assert np.isnan(result.tables["images"].porosity[0])
    assert "nan%" not in result.write(tmp_path / "out").read_text()


def test_magnifications_are_not_pooled(client, tmp_path):
    drawn = surface("round", 2001)
    (tmp_path / "in").mkdir()
    for size_nm in (10, 11, 100):
        (tmp_path / f"in/{size_nm}.png").write_bytes(png_bytes(drawn.pixels, pixel_size_nm=size_nm))
    details = client.sem.pores(tmp_path / "in").details
    mean_px = drawn.diameters_px.mean()
    assert {own.condition: own.mean_diameter for own in details.conditions} == pytest.approx(
        {
            "images at 10 to 11 nm per pixel": 10.5 * mean_px,
            "images at 100 nm per pixel": 100 * mean_px,
        },
        rel=0.05,
    )
    assert not details.differences


def test_samples_do_not_differ_by_their_magnifications(client, tmp_path):
    for sample, sizes_nm in {"PES": [10, 10], "PVDF": [10, 10, *[100] * 6]}.items():
        (tmp_path / "in" / sample).mkdir(parents=True)
        for number, size_nm in enumerate(sizes_nm):
            pixels = surface("round", 2001 + number).pixels
            (tmp_path / f"in/{sample}/{number}.png").write_bytes(
                png_bytes(pixels, pixel_size_nm=size_nm)
            )
    found = client.sem.pores(tmp_path / "in").summary["differences"]
    assert [[*own.values()][1] for own in found] == pytest.approx([1, 1])


def test_no_caution_about_a_scale_is_dropped():
    images = [BatchImage(f"{n}.png", "", 99, 99, scale_note=f"has note {n}.") for n in range(12)]
    notes = scale_notes(images)
    assert len(notes) == 11
    assert "10.png and 11.png" in notes[-1]
