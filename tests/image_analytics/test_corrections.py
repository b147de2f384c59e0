import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from retentate.core.errors import InputError
from retentate.imaging.png import png_bytes
from retentate.simulate.micrographs import micrograph
from retentate.simulate.pores import surface


@pytest.fixture
def beads(tmp_path):
    (tmp_path / "a.png").write_bytes(png_bytes(micrograph(5, 0, (240, 320)).pixels))
    return tmp_path / "a.png"


@pytest.mark.parametrize("options", [{}, {"diameter": "8 px"}])
def test_particles_are_added_and_removed_in_order(client, beads, options):
    before = client.sem.analyze(beads, **options).tables["particles"]
    edits = [f"a: remove {row.x_px} {row.y_px}" for row in before.head(3).itertuples()]
    edits += [
        "a: add 50 60 20",
        "a: add 200 100 30",
        "a: remove 200 100",
        "a: scale 0 0 30 40 1 um",
    ]
    after = client.sem.analyze(beads, corrections=edits, pixel_size="5 nm", **options)
    particles = after.tables["particles"]
    assert particles.x_px.tolist() == [*before.x_px[3:], 50]
    assert (particles.diameter_nm.iloc[-1], after.summary["corrections"]) == (
        pytest.approx(400),
        edits,
    )


def test_an_excluded_region_leaves_the_area_and_is_not_called_uneven(client, beads):
    particles = client.sem.analyze(beads).tables["particles"].query("x_px > 159.5")
    result = client.sem.analyze(beads, corrections=["a.png: exclude 159.5 -9 -9 999"])
    (image,) = result.tables["images"].itertuples()
    assert image.per_megapixel == pytest.approx(
        (len(particles) - particles.cut_by_edge.sum() / 2) / 0.0384
    )
    assert result.details.conditions[0].uneven_p is None


def test_a_pore_that_is_removed_leaves_the_porosity(client, tmp_path):
    (tmp_path / "a.png").write_bytes(png_bytes(pixels := surface("round", 0).pixels))
    before = client.sem.pores(tmp_path / "a.png").tables
    pore = before["pores"].iloc[5]
    after = client.sem.pores(
        tmp_path / "a.png", corrections=[f"a: remove {pore.x_px} {pore.y_px}"]
    ).tables
    lost = (before["images"][["count", "porosity"]] - after["images"][["count", "porosity"]]).iloc[
        0
    ]
    assert np.allclose(lost, [1, pore.area_px2 / pixels.size], rtol=0.02)


def test_an_excluded_region_changes_no_pore_elsewhere(client, tmp_path):
    (tmp_path / "a.png").write_bytes(png_bytes(surface("uneven light", 0).pixels))
    before = client.sem.pores(tmp_path / "a.png").tables["pores"].query("y_px > 99.5")
    after = client.sem.pores(tmp_path / "a.png", corrections=["a: exclude -1 -1 9999 99.5"]).tables[
        "pores"
    ]
    assert after.area_px2.tolist() == before.area_px2.tolist()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("a: add 5 5", "cannot be read"),
        ("b: add 5 5 5", "not match exactly one image"),
        ("a: add 900 5 5", "outside"),
        ("a: threshold 0.4", "only `sem pores`"),
        ("a: scale 0 0 100 0 2", "unit"),
        ("a: exclude -1 -1 999 999", "leaves nothing"),
    ],
)
def test_a_faulty_correction_is_refused(client, beads, edit, message):
    with pytest.raises(InputError, match=message):
        client.sem.analyze(beads, corrections=[edit])


@pytest.mark.parametrize(("analysis", "table"), [("analyze", "particles"), ("pores", "pores")])
def test_corrections_follow_an_images_content(client, tmp_path, analysis, table):
    def picture(seed):
        drawn = surface("round", seed) if analysis == "pores" else micrograph(5, seed, (240, 320))
        return png_bytes(drawn.pixels)

    def places(file, **options):
        found = getattr(client.sem, analysis)(folder, **options).tables[table]
        return set(found[found.file == file][["x_px", "y_px"]].itertuples(index=False, name=None))

    (folder := tmp_path / "images").mkdir()
    (folder / "a.png").write_bytes(picture(0))
    plain = places("a.png")
    x, y = min(plain)
    places("a.png", corrections=[f"a: remove {x} {y}"])
    corrected = plain - {(x, y)} | {(50, 60)}
    assert places("a.png", corrections=["a: add 50 60 40"]) == corrected

    (folder / "a.png").rename(folder / "renamed.png")
    (folder / "a.png").write_bytes(picture(1))
    assert places("renamed.png", name="other") == corrected
    assert (50, 60) not in places("a.png")
    assert places("renamed.png", corrections=["renamed: add 50.0 60 40"]) == corrected
    assert places("renamed.png", corrections=["renamed: clear"]) == places("renamed.png") == plain


def test_corrections_survive_another_way_of_measuring(client, beads):
    first = client.sem.analyze(beads).tables["particles"].iloc[5]
    client.sem.analyze(
        beads, corrections=["a: add 5 5 8", "a: remove 5 5", f"a: add {first.x_px} {first.y_px} 8"]
    )
    kept = client.sem.analyze(beads, diameter="8 px", corrections=["a: add 5 5 8"])
    particles = kept.tables["particles"]
    assert (np.hypot(particles.x_px - first.x_px, particles.y_px - first.y_px) < 3).sum() == 1
    assert len(kept.details.corrections) == 3


def test_the_corrections_in_a_result_of_0_2_0_carry_on(client, beads, tmp_path):
    client.sem.analyze(beads, corrections=["a: add 50 60 20"])
    for folder in tmp_path.glob("home/*/corrections"):
        shutil.rmtree(folder)
    assert client.sem.analyze(beads).details.corrections == ["a.png: add 50 60 20"]
    client.corrections.delete(client.corrections.all()[0].name)
    assert not client.sem.analyze(beads).details.corrections


@pytest.fixture
def slit(tmp_path):
    """A slit of 100 by 10 pixels, and two round pores."""
    drawn = np.zeros((200, 240), np.uint8)
    drawn[50:60, 40:140] = 255
    for centre in ((60, 120), (100, 120)):
        cv2.circle(drawn, centre, 8, 255, -1)
    noise = np.random.default_rng(0).normal(0, 2, drawn.shape)
    for folder, pixels in (
        ("images", 180 - cv2.GaussianBlur(drawn, (0, 0), 1) * 0.55 + noise),
        ("drawn", drawn),
    ):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.png").write_bytes(png_bytes(pixels.astype(np.uint8)))
    return tmp_path / "images"


def test_a_split_and_a_merge_keep_the_area(client, slit):
    before = client.sem.pores(slit).tables
    cut = client.sem.pores(slit, corrections=["a: split 69.5 40 69.5 70"]).tables
    assert cut["pores"].area_px2[-2:].tolist() == pytest.approx([700, 300], rel=0.02)
    assert cut["pores"].x_px[-2:].tolist() == pytest.approx([104.5, 54.5], abs=0.3)
    assert cut["images"].porosity[0] == before["images"].porosity[0]
    whole = client.sem.pores(slit, corrections=["a: merge 45 55 135 55"]).tables["pores"]
    assert whole.iloc[-1].equals(before["pores"].iloc[0])


def test_outlines_that_do_not_touch_are_merged_into_one_shape(client, slit):
    pores = client.sem.pores(slit, corrections=["a: merge 60 120 100 120"]).tables["pores"]
    assert (len(pores), pores.feret_max_px.iloc[-1]) == (2, pytest.approx(56, abs=1.5))


@pytest.mark.parametrize("options", [{}, {"diameter": "8 px"}])
def test_particles_are_split_and_merged(client, beads, options):
    before = client.sem.analyze(beads, **options).tables["particles"]
    one, two, three = before.query("not cut_by_edge").head(3).itertuples()
    edits = [
        f"a: split {one.x_px - 9:.2f} {one.y_px} {one.x_px + 9:.2f} {one.y_px}",
        f"a: merge {two.x_px} {two.y_px} {three.x_px} {three.y_px}",
        "a: add 50 60 20",
        "a: split 50 40 50 80",
    ]
    after = client.sem.analyze(beads, corrections=edits, rois=True, **options).tables["particles"]
    assert len(after) == len(before) + 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("a: split 200 10 200 30", "cuts nothing"),
        ("a: split 60 120 60 120", "cuts nothing"),
        ("a: merge 45 55 135 55", "not in two outlines"),
        ("a: merge 45 55 900 55", "outside"),
        ("a: threshold 128", "share of the pores' depth"),
    ],
)
def test_a_faulty_correction_of_pores_is_refused(client, slit, edit, message):
    with pytest.raises(InputError, match=message):
        client.sem.pores(slit, corrections=[edit])


def test_an_images_own_threshold_wins_over_the_batchs(client, slit):
    def measured(**options):
        return client.sem.pores(slit, **options).tables["images"].iloc[0]

    usual, loose = measured(), measured(threshold=0.4)
    assert (usual.threshold, loose.porosity) == (0.5, usual.porosity_high)
    assert measured(threshold=0.4, corrections=["a: threshold 0.6"]).porosity == usual.porosity_low


def test_a_star_corrects_every_image_until_one_is_cleared(client, slit):
    (slit / "b.png").write_bytes(png_bytes(surface("round", 0).pixels))
    result = client.sem.pores(slit, corrections=["*: scale 0 0 100 0 2 um", "a: clear"])
    assert result.tables["images"].pixel_size_nm.fillna(0).tolist() == [0, 20]
    assert result.details.corrections == ["b.png: scale 0 0 100 0 2 um"]


def test_a_mask_takes_the_thresholds_place(client, slit, tmp_path):
    (slit / "b.png").write_bytes(png_bytes(surface("round", 0).pixels))
    (mask := np.zeros((200, 240), np.uint8))[10:30, 10:70] = 255
    (tmp_path / "a_mask.png").write_bytes(png_bytes(mask))
    first = client.sem.pores(slit, own_masks=tmp_path / "a_mask.png", masks=True)
    images = first.tables["images"]
    assert (images["count"][0], images.porosity[0]) == (1, 0.025)
    assert images.threshold.fillna(0).tolist() == [0, 0.5]

    first.write(tmp_path / "out")
    again = client.sem.pores(slit, own_masks=tmp_path / "out/masks").tables["images"]
    assert again.porosity.tolist() == images.porosity.tolist()
    assert not (tmp_path / "out/outlines").exists()


SAVED_AS = {
    "1-bit.tif": lambda pores: pores > 0,
    "inverted.png": lambda pores: 255 - pores,
    "lossy.jpg": lambda pores: pores,
    "classes.png": lambda pores: pores // 255 + 1,
    "numbered.png": lambda pores: cv2.connectedComponents(pores)[1].astype(np.uint8),
    "red.png": lambda pores: np.dstack([pores, 0 * pores, 0 * pores]),
    "cut-out.png": lambda pores: np.dstack([0 * pores] * 3 + [pores]),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_mask_is_read_however_it_was_saved(client, tmp_path, name):
    pores = np.zeros((100, 120), np.uint8)
    pores[10:30, 10:70] = pores[60:80, 30:60] = 255
    (tmp_path / "a.png").write_bytes(png_bytes(180 - pores // 2))
    Image.fromarray(SAVED_AS[name](pores)).save(tmp_path / name)
    result = client.sem.pores(tmp_path / "a.png", own_masks=tmp_path / name)
    assert (result.details.pores, result.tables["images"].porosity[0]) == (2, 0.15)
    assert len(result.details.scale_notes) == (name == "inverted.png")


@pytest.mark.parametrize(
    ("name", "pixels", "message"),
    [
        ("a.png", np.eye(100, dtype=np.uint8), "100 by 100"),
        ("a.png", np.indices((200, 240), np.uint8)[0], "not white pores on black"),
        ("b.png", np.eye(200, 240, dtype=np.uint8), "not match exactly one image"),
        ("a_mask.png", np.eye(200, 240, dtype=np.uint8), "second mask"),
    ],
)
def test_a_faulty_mask_is_refused(client, slit, tmp_path, name, pixels, message):
    (tmp_path / "drawn" / name).write_bytes(png_bytes(pixels * 255))
    with pytest.raises(InputError, match=message):
        client.sem.pores(slit, own_masks=tmp_path / "drawn")
