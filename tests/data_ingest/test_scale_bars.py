import io
import re

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from retentate.core.errors import RetentateError
from retentate.data_ingest.domain.images import lettering
from retentate.data_ingest.domain.images.decoding import Calibration, pages_of
from retentate.data_ingest.domain.images.strokes import pieces_of
from retentate.data_ingest.domain.images.survey import surveyed
from retentate.data_ingest.domain.images.vendors import recorded_scale

FEI = b"PixelWidth=1e-008\nResolutionX=640\nResolutionY=480"


def specimen(rows=480):
    noise = np.random.default_rng(0).integers(40, 200, (rows, 640), np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 1)


def printed(label, length_px=100, ink=255, style="over"):
    pixels = (
        specimen() if style == "over" else np.vstack([specimen(), np.zeros((50, 640), np.uint8)])
    )
    y = len(pixels) - 12
    pixels[y : y + (6 if style == "over" else 2), 480 : 480 + length_px] = ink
    if style == "ticks":
        pixels[y - 5 : y + 7, [480, 480 + length_px]] = ink
    cv2.putText(pixels, label, (490, y - 10), 0, 0.6, ink, 2, cv2.LINE_AA)
    if style != "over":
        cv2.putText(pixels, "5.0 kV  WD 5.0 mm", (10, y - 5), 0, 0.6, ink, 1, cv2.LINE_AA)
    return pixels


def survey(pixels, own=b"", sidecars=(), calibration=None):
    return surveyed(pixels, recorded_scale(own, list(sidecars), pixels.shape[1], calibration), None)


@pytest.mark.parametrize(
    ("label", "length_px", "ink", "style", "pixel_size_nm"),
    [
        ("1 um", 100, 255, "over", 10),
        ("200 nm", 83, 0, "over", 200 / 83),
        ("1,000 nm", 125, 255, "bar", 8),
        ("0.5 um", 125, 255, "bar", 4),
        ("10 um", 77, 255, "ticks", 10_000 / 77),
    ],
)
def test_a_printed_bar_gives_the_scale(label, length_px, ink, style, pixel_size_nm):
    found = survey(printed(label, length_px, ink, style))
    assert found.pixel_size_nm == pytest.approx(pixel_size_nm, rel=0.01)
    assert (found.scale_source, found.is_sem) == ("printed bar", style != "over")
    assert bool(found.overprinted) == (style == "over")


@pytest.mark.parametrize("label", ["", "d = 2 nm", "13.3 mm", "(b)"])
def test_a_bar_with_no_length_on_it_gives_no_scale(label):
    found = survey(printed(label))
    assert (found.pixel_size_nm, found.scale_bar_px) == (None, pytest.approx(100, abs=0.5))


@pytest.mark.parametrize("margin_px", [4, 12, 25])
def test_the_box_behind_a_bar_is_not_the_bar(margin_px):
    pixels = specimen()
    pixels[425:470, 470 - margin_px : 580 + margin_px], pixels[456:462, 470:580] = 255, 0
    cv2.putText(pixels, "2 um", (495, 447), 0, 0.7, 0, 2, cv2.LINE_AA)
    assert survey(pixels).pixel_size_nm == pytest.approx(2000 / 110, rel=0.01)


def mat():
    """Fibres, some of them nearly as white as the writing."""
    pixels, rng = np.full((480, 640), 40, np.uint8), np.random.default_rng(1)
    for shade in np.linspace(70, 220, 150).tolist():
        x, y, dx, dy = rng.integers((0, 0, -400, 150), (640, 480, 400, 400)).tolist()
        cv2.line(pixels, (x - dx, y - dy), (x + dx, y + dy), shade, 2, cv2.LINE_AA)
    return pixels


def ticked(label="10.0um", count=11):
    pixels = mat()
    for x in 620 - 23 * np.arange(count):
        pixels[425:434, x - 1 : x + 2] = 255
    return cv2.putText(pixels, label, (510, 462), 0, 0.8, 255, 2, cv2.LINE_AA)


def framed(label, ground, left=430):
    pixels = specimen() // 2 + ground
    pixels[410:472, left:636], pixels[412:470, left + 2 : 634] = 0, 255
    pixels[448:450, 500:542] = pixels[440:458, 500:502] = pixels[440:458, 540:542] = 0
    return cv2.putText(pixels, label, (498, 430), 0, 0.55, 0, 1, cv2.LINE_AA)


def left_out(found, shape=(480, 640)):
    flags = np.zeros(shape, bool)
    flags[shape[0] - found.info_bar_px :] = True
    for left, top, right, bottom in found.overprinted:
        flags[top:bottom, left:right] = True
    return flags


def test_ticks_are_read_on_a_bright_mat():
    found = survey(ticked())
    assert found.pixel_size_nm == pytest.approx(10_000 / 230, rel=0.01)
    assert left_out(found)[425:434, 389:622].all()
    assert left_out(found)[447:461, 514:585].all()
    assert left_out(found).mean() < 0.05


@pytest.mark.parametrize("count", [0, 7, 21])
def test_another_number_of_ticks_gives_no_scale(count):
    assert survey(ticked(count=count)).pixel_size_nm is None


def test_a_working_distance_is_no_label_for_ticks():
    pixels = cv2.putText(ticked(""), "15.0kV 5.0mm", (400, 462), 0, 0.8, 255, 2, cv2.LINE_AA)
    found = survey(pixels)
    assert (found.pixel_size_nm, found.scale_bar_px) == (None, pytest.approx(230, abs=1))


@pytest.mark.parametrize("left", [250, 430])
@pytest.mark.parametrize("ground", [0, 130])
def test_a_frame_is_not_the_bar_and_is_not_measured(ground, left):
    found = survey(framed("10 um", ground, left))
    assert found.pixel_size_nm == pytest.approx(250, rel=0.01)
    assert left_out(found)[410:472, left:636].all()
    assert survey(framed("", ground, left)).scale_bar_px == pytest.approx(40, abs=0.5)


def test_a_bars_shadow_is_not_the_bar():
    pixels = specimen()
    pixels[442:450, 202:402] = pixels[444:450, 400:410] = 0
    pixels[440:448, 200:400] = 255
    cv2.putText(pixels, "5 um", (415, 452), 0, 0.8, 255, 2, cv2.LINE_AA)
    assert survey(pixels).pixel_size_nm == pytest.approx(25, rel=0.01)


@pytest.mark.parametrize("source", ["ImageJ", "OME"])
@pytest.mark.parametrize("dpi", [72, 96])
def test_a_screens_resolution_is_no_calibration(source, dpi):
    screen = Calibration(source, 25_400 / dpi, 25_400 / dpi, "um")
    assert survey(specimen(), calibration=screen).pixel_size_nm is None
    assert survey(specimen(), FEI, calibration=screen).pixel_size_nm == 10
    found = survey(printed("1 um", 80), calibration=screen)
    assert (found.pixel_size_nm, found.scale_note) == (pytest.approx(12.5, rel=0.01), "")


def test_only_the_microscopes_own_record_outweighs_a_bar():
    pixels = printed("2 um", style="bar")
    assert survey(pixels, FEI).pixel_size_nm == 10
    calibrated = survey(pixels, calibration=Calibration("OME", 10, 10, "nm", 640))
    for found in (calibrated, survey(pixels, b"PixelSizeX=1e-8")):
        assert found.pixel_size_nm is None
        assert "not known which is right" in found.scale_note


def test_half_of_a_bar_gives_no_scale():
    pixels = np.vstack([specimen(), np.zeros((40, 640), np.uint8)])
    pixels[499:501, 300:380] = pixels[499:501, 450:530] = pixels[493:507, [300, 529]] = 255
    cv2.putText(pixels, "50 um", (388, 505), 0, 0.55, 255, 1, cv2.LINE_AA)
    assert survey(pixels).pixel_size_nm == pytest.approx(50_000 / 229, rel=0.01)
    assert survey(pixels[:, :490]).pixel_size_nm is None


def test_the_user_can_name_the_bars_length(client, tmp_path):
    cv2.imwrite(tmp_path / "a.png", printed(""))
    images = client.sem.pores(tmp_path / "a.png", scale_bar="2 um").tables["images"]
    assert images.pixel_size_nm[0] == pytest.approx(20, rel=0.01)


def test_the_bar_checks_the_metadata():
    pixels = printed("1 um", style="bar")
    assert (survey(pixels, FEI).pixel_size_nm, survey(pixels, FEI).scale_note) == (10, "")
    smaller = survey(cv2.resize(pixels, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA), FEI)
    assert smaller.pixel_size_nm == pytest.approx(10 / 0.75)
    assert "resized" in smaller.scale_note
    assert survey(pixels[100:, 200:], FEI).pixel_size_nm == 10
    stale = survey(pixels, sidecars=[b"[SemImageFile]\nDataSize=640x530\nPixelSize=25"])
    assert stale.pixel_size_nm is None
    assert "another image" in stale.scale_note


def test_a_note_beside_an_image_is_no_sidecar():
    assert survey(specimen(), sidecars=[b"Next time, try PixelSize=5"]).pixel_size_nm is None


@pytest.mark.parametrize(
    ("options", "pixel_size_nm"),
    [
        ({"imagej": True, "resolution": (50, 50), "metadata": {"unit": "um"}}, 20),
        ({"imagej": True, "resolution": (0.25, 0.25), "metadata": {"unit": "nm"}}, 4),
        ({"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}}, 10),
        ({"imagej": True, "resolution": (50, 100), "metadata": {"unit": "um"}}, None),
        ({"imagej": True, "resolution": (40, 40), "metadata": {"unit": "\\u03BCm"}}, 25),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.03}}, 30),
        ({"ome": True, "metadata": {"PhysicalSizeX": 7, "PhysicalSizeXUnit": "nm"}}, 7),
    ],
)
def test_a_calibration_wins_over_the_vendors_header(options, pixel_size_nm):
    tifffile.imwrite(
        file := io.BytesIO(), specimen(), extratags=[(34682, "s", 0, FEI, True)], **options
    )
    (page,) = pages_of(file.getvalue())
    assert survey(page.pixels, page.metadata, (), page.calibration).pixel_size_nm == pytest.approx(
        pixel_size_nm
    )


def test_a_floating_info_bar_is_cropped():
    pixels = specimen()
    pixels[425:462, 20:540] = 0
    cv2.putText(pixels, "5.00 kV 3.0 35000x", (30, 450), 0, 0.6, 255, 2)
    assert survey(pixels).info_bar_px == 55


@pytest.mark.parametrize("turn", range(1, 9))
def test_exif_rotation_is_honoured(turn):
    exif, found = Image.Exif(), []
    exif[274] = turn
    Image.fromarray(specimen(40)).save(png := io.BytesIO(), "PNG", exif=exif)
    tifffile.imwrite(tiff := io.BytesIO(), specimen(40), extratags=[(274, "H", 1, turn, True)])
    found = [next(pages_of(file.getvalue())).pixels for file in (png, tiff)]
    assert np.array_equal(*found)
    assert found[0].shape == ((640, 40) if turn > 4 else (40, 640))


def test_real_bars(reference_data):
    read, files = 0, sorted((reference_data / "sem/scale_bars").glob("*.png"))
    for file in files:
        found = survey(next(pages_of(file.read_bytes())).pixels)
        number, unit = re.match(r"(\d+) (.m)", file.name).groups()
        if found.pixel_size_nm:
            length_nm, read = int(number) * {"nm": 1, "um": 1000}[unit], read + 1
            assert found.pixel_size_nm * found.scale_bar_px == pytest.approx(length_nm), file.name
    assert read >= 0.85 * len(files)
    for times, pixel_size_nm in {35000: 12.74, 15000: 29.94, 10000: 45.05}.items():
        (file,) = (reference_data / "sem/scale_bars").glob(f"*{times}.TIF")
        page = next(pages_of(file.read_bytes()))
        assert survey(page.pixels, page.metadata).pixel_size_nm == pytest.approx(
            pixel_size_nm, rel=0.03
        )


def test_the_reader_of_labels_never_downloads_a_model(monkeypatch, tmp_path):
    """RapidOCR goes through this function for every model that it is not given a path to."""
    import rapidocr
    from rapidocr.utils.download_file import DownloadFile

    monkeypatch.setattr(DownloadFile, "run", lambda *_: pytest.fail("It tried to download."))
    picture = cv2.putText(np.zeros((100, 300), np.uint8), "200 nm", (20, 60), 0, 1.5, 255, 3)
    assert lettering._engine.__wrapped__()(picture).txts[0].replace(" ", "") == "200nm"
    monkeypatch.setattr(rapidocr, "__file__", str(tmp_path / "__init__.py"))
    with pytest.raises(RetentateError, match="Install rapidocr again"):
        lettering._engine.__wrapped__()


@pytest.mark.parametrize("connectivity", [4, 8])
def test_pieces_are_measured_as_opencv_measures_them(connectivity):
    rng = np.random.default_rng(0)
    for share in (0, 0.1, 0.5, 0.9, 1):
        mask = rng.random((23, 41)) < share
        expected = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
        assert pieces_of(mask, connectivity).tolist() == expected[2][1:].tolist()
