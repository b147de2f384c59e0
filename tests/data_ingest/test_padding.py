"""Margins and rotated corners are no part of the specimen."""

import cv2
import numpy as np
import pytest

from retentate.core.errors import InputError
from retentate.data_ingest.domain.images.padding import padding_of
from retentate.simulate.pores import surface
from retentate.simulate.structures import section


def framed(pixels, margin_px, shade):
    return np.pad(pixels, margin_px, constant_values=shade)


def rotated(pixels, degrees, shade):
    size = pixels.shape[::-1]
    turn = cv2.getRotationMatrix2D(np.divide(size, 2), degrees, 1)
    return cv2.warpAffine(pixels, turn, size, borderValue=shade)


@pytest.mark.parametrize(
    ("pad", "amount", "shade", "name"),
    [
        (framed, 30, 255, "a.png"),
        (framed, 13, 255, "a.jpg"),
        (framed, 20, 0, "a.png"),
        (framed, ((40, 40), (0, 0)), 0, "a.png"),
        (framed, ((0, 0), (32, 32)), 255, "a.jpg"),
        (framed, ((0, 0), (0, 80)), 255, "a.png"),
        (framed, ((40, 0), (40, 0)), 0, "a.png"),
        (rotated, 10, 0, "a.png"),
        (rotated, -35, 255, "a.jpg"),
    ],
)
def test_padding_leaves_the_porosity_as_it_was(client, tmp_path, pad, amount, shade, name):
    pixels = np.tile(surface("round", 2001).pixels[30:-30, 30:-30], (2, 2))  # pores up to its edges
    cv2.imwrite(tmp_path / "plain.png", pixels)
    cv2.imwrite(tmp_path / name, pad(pixels, amount, shade))
    plain, padded = (
        client.sem.pores(tmp_path / own).tables["images"].porosity[0] for own in ("plain.png", name)
    )
    assert padded == pytest.approx(plain, rel=0.08)


def test_a_margin_is_not_the_vacuum_beside_a_section(client, tmp_path):
    cv2.imwrite(tmp_path / "a.png", framed(surface("round", 2001).pixels, 30, 255))
    with pytest.raises(InputError, match="both of its faces"):
        client.sem.thickness(tmp_path / "a.png")


def test_the_info_bar_is_read_inside_a_margin(client, reference_data, tmp_path):
    pixels = cv2.imread(reference_data / "sem/membranes/plga/PLGA-1500_1.tif", cv2.IMREAD_GRAYSCALE)
    cv2.imwrite(tmp_path / "a.png", framed(pixels, 40, 255))
    image = client.sem.fibres(tmp_path / "a.png").tables["images"].iloc[0]
    assert image.median_diameter_nm == pytest.approx(50.5 * 66.1, rel=0.05)


def test_a_specimen_on_black_has_no_padding():
    band = section(2001).pixels
    disc = cv2.circle(np.zeros((400, 400), np.uint8), (200, 200), 199, 150, -1)
    crystal = framed(np.full((100, 100), 150, np.uint8), 150, 0)
    film = cv2.GaussianBlur(framed(crystal[150:250, 150:250], ((40, 40), (0, 0)), 0), (0, 0), 0.6)
    noisy = np.ascontiguousarray(section(174).pixels[:, 240:358])
    for pixels in (film, noisy, band * (band > 60), disc, crystal, 0 * disc):
        assert padding_of(pixels) is None


@pytest.mark.parametrize("seed", range(20))
def test_any_margin_is_found_exactly(seed):
    rng = np.random.default_rng(seed)
    dtype = (np.uint8, np.uint16)[seed % 2]
    white = np.iinfo(dtype).max
    pixels = rng.integers(white // 4, white // 2, rng.integers(80, 300, 2), dtype)
    margins_px = rng.integers(1, 25, (2, 2))
    padding = padding_of(framed(pixels, margins_px, white * rng.integers(2)))
    assert np.array_equal(padding, framed(np.zeros(pixels.shape, bool), margins_px, True))
