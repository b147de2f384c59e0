"""Fibre mats, cross-sections and heaps, and telling them apart."""

import numpy as np
import pytest
from PIL import Image
from scipy import spatial, stats

from retentate.core.errors import InputError
from retentate.declared.results import SampleDifference
from retentate.image_analytics.detectors import Hints, outlined_particles
from retentate.image_analytics.domain import kinds
from retentate.image_analytics.domain.comparison import Condition, differences
from retentate.image_analytics.domain.fibre_sides import to_the_sides
from retentate.image_analytics.domain.fibres import find_fibres
from retentate.image_analytics.domain.heaps.inference import find_heaps
from retentate.image_analytics.domain.sections import find_section
from retentate.imaging.png import eight_bit, png_bytes
from retentate.report import sem_parts
from retentate.simulate.ceramics import macrovoids, voids
from retentate.simulate.debris import draw_debris
from retentate.simulate.flakes import draw_flakes
from retentate.simulate.pores import surface
from retentate.simulate.structures import mat, section
from retentate.simulate.textures import blurred, field, relief, smooth, track_etched


def saved(path, pixels, pixel_size_nm=None):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_bytes(png_bytes(np.ascontiguousarray(pixels), pixel_size_nm=pixel_size_nm))
    return path


def lump():
    rng = np.random.default_rng(0)
    y, x = np.indices((480, 640))
    inside = (np.hypot(x - 300, y - 250) < 170 + 15 * field((480, 640), 30, rng)).astype(np.float32)
    shades = 150 + blurred(inside, 0.8) * (
        7 * field((480, 640), 3, rng) + 14 * field((480, 640), 25, rng) - 25
    )
    return (shades + rng.normal(0, 2, inside.shape)).astype(np.uint8), inside.mean()


@pytest.mark.parametrize("seed", [2001, 2002, 2003])
def test_drawn_fibres(client, tmp_path, seed):
    drawn = mat(seed)
    result = client.sem.fibres(saved(tmp_path / "a.png", drawn.pixels, 20))
    image = result.tables["images"].iloc[0]
    assert image.median_diameter_px == pytest.approx(drawn.size_px, rel=0.1)
    assert image.porosity == pytest.approx(drawn.porosity, abs=0.05)
    assert result.details.conditions[0].diameter.value == pytest.approx(
        20 * image.median_diameter_px
    )


@pytest.mark.parametrize(("seed", "dimming"), [(2001, 0.6), (2002, 1), (2003, 1), (2004, 0.6)])
def test_fibres_that_darken_at_their_sides_are_measured_whole(client, tmp_path, seed, dimming):
    drawn = mat(seed, dimming=dimming)
    image = client.sem.fibres(saved(tmp_path / "a.png", drawn.pixels)).tables["images"].iloc[0]
    assert image.median_diameter_px == pytest.approx(drawn.size_px, rel=0.1)


def test_thin_and_thick_fibres_each_keep_their_size():
    y, x = np.indices((480, 640))
    radii = np.where(x < 320, 6, 15)
    out = np.minimum(np.abs((x + y / 8) % 50 - 25) / radii, 1)
    grey, specimen = photographed(np.where(out < 1, 60 + 140 * np.sqrt(1 - out**2), 30))
    found = to_the_sides(grey, find_fibres(grey, specimen))
    is_left = found.ends_px[:, 0, 0] < 320
    sizes_px = [np.median(found.diameters_px[side]) for side in (is_left, ~is_left)]
    assert sizes_px == pytest.approx([12, 30], rel=0.1)


def straight_fibres(diameters_px, rng):
    y, x = np.indices((600, 800), np.float32)
    shades = np.full(x.shape, 25.0)
    for shade, size_px in zip(np.linspace(90, 180, len(diameters_px)), diameters_px, strict=True):
        angle, right, down = rng.uniform(0, [np.pi, 800, 600])
        shades[np.abs((x - right) * np.sin(angle) + (y - down) * np.cos(angle)) < size_px / 2] = (
            shade
        )
    return photographed(shades)


def test_thick_fibres_have_their_share_in_a_crowded_mat():
    rng, means_px = np.random.default_rng(2001), []
    for _ in range(6):
        grey, specimen = straight_fibres(rng.permutation(np.linspace(8, 40, 40)), rng)
        found = to_the_sides(grey, find_fibres(grey, specimen))
        means_px.append(np.average(found.diameters_px, weights=found.weights))
    assert np.mean(means_px) == pytest.approx(24, rel=0.1)


def test_one_straight_fibre_of_a_mat_is_no_section(client, reference_data):
    with pytest.raises(InputError, match="sem fibres"):
        client.sem.thickness(reference_data / "sem/membranes/plga/PLGA-1500_1_M4.tif")


def photographed(shades):
    noise = np.random.default_rng(0).normal(0, 5, shades.shape)
    pixels = (blurred(shades.astype(np.float32), 0.8) + noise).clip(0, 255).astype(np.uint8)
    return pixels, np.ones(pixels.shape, bool)


@pytest.mark.parametrize(
    ("diameter_px", "count", "rim"), [(16, 120, 0.6), (30, 40, 1.0), (10, 12, 0), (7, 300, 0)]
)
def test_rimmed_sparse_and_crowded_mats(diameter_px, count, rim):
    rng, (y, x) = np.random.default_rng(0), np.indices((480, 640), np.float32)
    shades = np.full(x.shape, 25.0)
    for shade in np.linspace(60, 200 / (1 + rim), count):
        angle, right, down = rng.uniform(0, [np.pi, 640, 480])
        radii = np.abs((x - right) * np.sin(angle) + (y - down) * np.cos(angle)) / (diameter_px / 2)
        shades *= 1 - 0.15 * np.exp(-2 * np.abs(radii - 1))  # its shadow
        shades[radii < 1] = shade * (1 + rim * radii[radii < 1] ** 4)
    found = find_fibres(*(image := photographed(shades)))
    assert kinds.kind_of(*image, found) == kinds.MAT
    assert np.median(found.diameters_px) == pytest.approx(diameter_px, rel=0.1)


def test_the_thin_walls_of_a_foam_are_no_mat():
    seeds = np.random.default_rng(0).uniform(0, (480, 640), (120, 2))
    nearest = spatial.KDTree(seeds).query(np.indices((480, 640)).T, 2)[0].T
    assert kinds.kind_of(*photographed(np.where(nearest[1] - nearest[0] < 5, 180, 50))) != kinds.MAT


def test_the_streaks_of_charging_are_no_fibres_but_level_fibres_are():
    pores = surface("round", 2001).pixels
    streaks = 25 * field(pores.shape, 2, np.random.default_rng(0))[:, :1]
    assert kinds.kind_of(*photographed(pores + streaks)) != kinds.MAT
    assert (
        kinds.kind_of(*photographed(40 + 120 * (np.indices(pores.shape)[0] % 31 < 12))) == kinds.MAT
    )


def test_aligned_fibres_have_a_direction(client, tmp_path):
    image = (
        client.sem.fibres(saved(tmp_path / "a.png", mat(2, spread_deg=10).pixels))
        .tables["images"]
        .iloc[0]
    )
    assert image.orientation_deg == pytest.approx(30, abs=5)
    assert image.alignment > 0.85


@pytest.mark.parametrize("seed", [2001, 2002, 2003, 2004])
def test_drawn_sections_either_way_up(client, tmp_path, seed):
    drawn = section(seed)
    result = client.sem.thickness(saved(tmp_path / "a.png", np.rot90(drawn.pixels, seed), 500))
    image = result.tables["images"].iloc[0]
    assert (image.thickness_px, 2 * image.thickness_um) == pytest.approx(
        [drawn.size_px] * 2, rel=0.02
    )
    assert image.thickness_sd_px < 2


@pytest.mark.parametrize(
    ("dense_share", "radius_px"), [(0, 500), (0.15, 900), (0.25, 1e5), (0.5, 1e5), (1, 1e5)]
)
def test_curved_sections_and_dense_layers(dense_share, radius_px):
    y, x = np.indices((480, 640))
    depth = (radius_px - np.hypot(x - 280, y - 120 - radius_px)) / 160
    sponge = 140 + 30 * field(x.shape, 2, np.random.default_rng(0)) * (depth > dense_share)
    found = find_section(*photographed(np.where((depth > 0) & (depth < 1), sponge, 30)))
    assert np.median(found.thickness_px) == pytest.approx(160, rel=0.03)


def test_a_section_with_one_face_in_view_has_no_thickness(client, tmp_path):
    with pytest.raises(InputError, match="both of its faces"):
        client.sem.thickness(saved(tmp_path / "a.png", section(2001).pixels[:240]))


@pytest.mark.parametrize(
    ("shade", "degrees"), [(30, 0), (100, 8), (140, 8), (230, 100), (255, -60)]
)
def test_what_lies_beyond_a_lone_face_is_no_specimen(client, tmp_path, shade, degrees):
    rng, (y, x) = np.random.default_rng(0), np.indices((480, 640))
    turn = np.radians(degrees)
    is_inside = (y - 240) * np.cos(turn) + (x - 320) * np.sin(turn) > -60
    is_open = field(x.shape, 3, rng) > 0.5
    grey, _ = photographed(np.where(is_inside, np.where(is_open, 50, 180), shade))
    result = client.sem.pores(saved(tmp_path / "a.png", grey))
    image = result.tables["images"].iloc[0]
    assert image.shows == "part of a cross-section"
    assert image.porosity == pytest.approx(is_open[is_inside].mean(), rel=0.1)
    assert "surface porosity" not in result.item.description


@pytest.mark.parametrize("turns", [0, 1])
def test_finger_voids_under_a_lone_face_are_no_mat(client, tmp_path, turns):
    is_open = field((640, 480), 4, np.random.default_rng(0), stretch=30).T > 0
    is_open[:130] = False
    shades = np.where(is_open, 50, 180)
    shades[:120] = 30
    path = saved(tmp_path / "a.png", np.rot90(photographed(shades)[0], turns))
    image = client.sem.pores(path).tables["images"].iloc[0]
    assert image.shows == "part of a cross-section"
    with pytest.raises(InputError, match="sem pores"):
        client.sem.fibres(path)


def test_sparse_pores_in_a_row_are_no_face():
    rng, pixels = np.random.default_rng(0), surface("halos", 2001).pixels
    for top, left, side in rng.integers([0, 0, 60], [240, 400, 240], (150, 3)):
        crop = pixels[top : top + side, left : left + side]
        found = find_section(crop, np.ones(crop.shape, bool))
        assert not found or found.is_whole


def test_the_vacuum_between_a_section_and_debris_is_no_pore(client, tmp_path):
    pixels = (pores := surface("round", 2001).pixels[30:-30, 30:-30]).copy()
    pixels[: len(pixels) // 3] = 3
    pixels[:40, 200:] = pores[:40, 200:]
    plain, cut = (
        client.sem.pores(saved(tmp_path / f"{n}.png", own), any_kind=True).tables["images"]
        for n, own in enumerate((pores, pixels))
    )
    assert cut.porosity[0] == pytest.approx(plain.porosity[0], rel=0.15)


def test_a_heap_covers_its_outline(client, tmp_path):
    pixels, covered = lump()
    result = client.sem.analyze(saved(tmp_path / "a.png", pixels))
    assert result.tables["images"].coverage[0] == pytest.approx(covered, abs=0.05)


def real_flakes(reference_data, number, noise):
    [file] = (reference_data / "sem/membranes/flakes").glob(f"*{number}.png")
    grey = np.array(Image.open(file).convert("L"))
    noisy = grey + np.random.default_rng(0).normal(0, noise, grey.shape)
    return grey, noisy.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("number", "covered"), [(85, 0.64), (86, 0.62), (88, 0.26)])
def test_real_flakes_are_found_turned_and_noisy(reference_data, number, covered):
    grey, noisy = real_flakes(reference_data, number, 6)
    for own in (np.rot90(grey).copy(), noisy):
        assert find_heaps(own, own >= 0).mean() == pytest.approx(covered, abs=0.1)


@pytest.mark.parametrize(
    ("number", "covered", "points"), [(85, 0.64, 0.12), (86, 0.62, 0.1), (88, 0.26, 0.08)]
)
def test_real_flakes_are_found_in_strong_noise(reference_data, number, covered, points):
    grey, noisy = real_flakes(reference_data, number, 30)
    for own in (np.rot90(grey).copy(), noisy):
        assert find_heaps(own, own >= 0).mean() == pytest.approx(covered, abs=points)


@pytest.mark.parametrize("noise", [0.02, 0.08])
@pytest.mark.parametrize(("seed", "ground"), [(2001, smooth), (2002, smooth), (2003, track_etched)])
def test_drawn_flakes_are_found_in_strong_noise_and_on_pores(client, tmp_path, seed, ground, noise):
    rng = np.random.default_rng(seed)
    image, covered = draw_flakes(ground((480, 640), 14, rng), rng)
    pixels = (255 * (image + rng.normal(0, noise, image.shape)).clip(0, 1)).astype(np.uint8)
    result = client.sem.analyze(saved(tmp_path / "a.png", pixels))
    assert result.tables["images"].coverage[0] == pytest.approx(covered.mean(), abs=0.1)


@pytest.mark.parametrize("seed", range(2001, 2005))
def test_a_support_in_the_shadow_or_glow_of_lumps_is_no_heap(seed):
    image, covered = draw_debris(np.full((360, 480), 0.5), np.random.default_rng(seed))
    heaps = find_heaps(*photographed(255 * image))
    assert (heaps & ~covered).mean() < 0.05
    assert heaps[covered].mean() > 0.8


def test_a_support_that_outshines_its_heap_is_no_cake():
    rng = np.random.default_rng(2001)
    image, covered = draw_debris(smooth((480, 640), rng.uniform(6, 24), rng), rng)
    found = outlined_particles(photographed(255 * image)[0], Hints())
    assert (found.cake | (found.labels > 0)).mean() == pytest.approx(covered.mean(), abs=0.1)


@pytest.mark.parametrize("seed", range(2001, 2004))
@pytest.mark.parametrize(("cavities", "size_px"), [(voids, 60), (macrovoids, 110)])
def test_the_voids_of_a_section_are_no_heap(cavities, size_px, seed):
    image = cavities((480, 640), size_px, np.random.default_rng(seed))
    assert find_heaps(*photographed(255 * image)) is None


def test_close_views_of_a_real_sections_black_voids_are_no_heap(reference_data):
    [file] = (reference_data / "sem/membranes/cross_sections").glob("25Matrimid*")
    grey = np.array(Image.open(file).convert("L"))
    for left in range(0, grey.shape[1] - 380, 60):
        view = grey[260:500, left : left + 380].copy()
        assert find_heaps(view, view >= 0) is None


@pytest.mark.parametrize("seed", [3284, 3335, 4149])
def test_a_very_rough_skin_is_no_heap(seed):
    rng = np.random.default_rng(seed)
    assert find_heaps(*photographed(255 * relief((360, 480), rng.uniform(8, 40), rng))) is None


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (2000, 17)])
def test_a_sliver_has_no_heap(shape):
    grey = np.random.default_rng(0).integers(90, 110, shape, np.uint8)
    assert find_heaps(grey, grey >= 0) is None


def test_a_hot_pixel_does_not_dim_a_deep_image():
    deep = mat(1).pixels.astype(np.uint16) * 16
    hot = deep.copy()
    hot[9, 9] = 65535
    assert (eight_bit(hot) != eight_bit(deep)).sum() == 1


@pytest.mark.parametrize(
    ("command", "pixels", "named"),
    [
        ("fibres", section(1).pixels, "sem thickness"),
        ("fibres", surface("round", 1).pixels, "sem pores"),
        ("pores", section(1).pixels, "sem thickness"),
        ("analyze", section(1).pixels, "sem thickness"),
        ("analyze", section(8).pixels, "sem thickness"),
        ("analyze", section(68).pixels, "sem thickness"),
        ("pores", lump()[0], "sem analyze"),
        ("thickness", mat(1).pixels, "sem fibres"),
        ("thickness", lump()[0], "sem analyze"),
    ],
    ids=range(9),
)
def test_another_kind_names_its_command(client, tmp_path, command, pixels, named):
    with pytest.raises(InputError, match=named):
        getattr(client.sem, command)(saved(tmp_path / "a.png", pixels))


@pytest.mark.parametrize("name", ["78bda6c73b", "d933f429cc"])
def test_a_large_particle_with_an_end_in_view_is_no_section(client, reference_data, name):
    result = client.sem.analyze(reference_data / f"sem/emps_more/images/{name}.png")
    assert result.tables["images"].shows[0] == "a deposit"


def test_a_tilted_section_is_no_deposit(client, reference_data):
    with pytest.raises(InputError, match="sem thickness"):
        client.sem.analyze(reference_data.parent / "cases/micrographs/section_tilted.png")


def test_the_user_may_overrule_the_kind(client, tmp_path):
    result = client.sem.pores(saved(tmp_path / "a.png", section(1).pixels), any_kind=True)
    assert result.tables["images"].shows[0] == "a cross-section"


def test_a_mats_pores_are_its_gaps(client, tmp_path):
    drawn = mat(2001)
    result = client.sem.pores(saved(tmp_path / "a.png", drawn.pixels))
    assert result.details.conditions[0].porosity == pytest.approx(drawn.porosity, abs=0.05)


def test_a_mixed_batch_has_its_samples_compared(client, tmp_path):
    for number, part in enumerate(np.split(mat(2, (480, 1920)).pixels, 3, axis=1)):
        saved(tmp_path / f"mats/thin/{number}.png", part, 20)
        saved(tmp_path / f"mats/thick/{number}.png", part[::-1], 40)
    saved(tmp_path / "mats/thin/edge.png", section(1).pixels, 20)
    result = client.sem.fibres(tmp_path / "mats")
    assert [own.file for own in result.details.skipped] == ["thin/edge.png"]
    assert {own.measure: own.p < 0.01 for own in result.details.differences} == {
        "diameter": True,
        "porosity": False,
    }
    assert "differ in diameter" in result.write(tmp_path / "out").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_two_samples_are_compared_as_by_welchs_t(seed):
    values = np.random.default_rng(seed).normal(10, [1] * 4 + [3] * 6)
    conditions = [Condition("a", None, list(range(4))), Condition("b", None, list(range(4, 10)))]
    [found] = differences(conditions, {"size": values})
    assert found.p == pytest.approx(stats.ttest_ind(values[:4], values[4:], equal_var=False).pvalue)


def test_refused_images_are_named_before_other_files(client, tmp_path):
    saved(tmp_path / "mats/mat.png", mat(2).pixels)
    saved(tmp_path / "mats/z.png", section(1).pixels)
    for number in range(12):
        (tmp_path / f"mats/{number}.png").write_text("not an image")
    assert (
        "z.png seems to show"
        in client.sem.fibres(tmp_path / "mats").write(tmp_path / "out").read_text()
    )


def test_a_small_p_that_is_not_small_enough_is_explained():
    said = sem_parts.differences(
        [SampleDifference("size", 0.04), SampleDifference("porosity", 0.4)]
    )
    assert ["under 0.025" in sentence for sentence in said] == [True, False]
