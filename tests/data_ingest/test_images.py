import csv
import io
import json
import struct
import zipfile
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from retentate.core.batch_files import Settling, concentration_in, role_of, tidy_path
from retentate.core.errors import InputError
from retentate.core.ports import ObjectInfo
from retentate.data_ingest.domain.images.decoding import pages_of
from retentate.data_ingest.domain.images.info_bar import info_bar_rows
from retentate.data_ingest.domain.images.survey import surveyed
from retentate.data_ingest.domain.images.vendors import recorded_scale
from retentate.imaging.tiles import from_shard, tiles_of, to_shard
from retentate.simulate.micrographs import micrograph

GREY = micrograph(5, 0, (240, 320)).pixels
DEEP = GREY.astype(np.uint16) * 200


def saved(pixels, kind, **options):
    if kind == "TIFF":
        tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    else:
        Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def with_bar(pixels, rows, paper=0):
    bar = np.full((rows, pixels.shape[1]), paper, np.uint8)
    cv2.putText(bar, "10kV x1500  5um", (5, rows - 6), 0, 0.45, 255 - paper)
    return np.vstack([pixels, bar])


def stored(client, path, **options):
    item = client.batches.upload(path, **options)
    return json.loads(client.batches.read(item, "images.json"))


REVERSED = np.tile(np.arange(255, -1, -1, dtype=np.uint16) * 257, (3, 1))
FILES = {
    "png": (saved(GREY, "PNG"), GREY),
    "png16": (saved(DEEP, "PNG"), DEEP),
    "rgb": (saved(np.dstack([GREY] * 3), "BMP"), GREY),
    "lzw16": (saved(DEEP, "TIFF", compression="lzw", byteorder=">"), DEEP),
    "tiff rgb": (saved(np.dstack([GREY] * 3), "TIFF"), GREY),
    "palette": (saved(255 - GREY, "TIFF", colormap=REVERSED), GREY),
    "white is zero": (saved(255 - GREY, "TIFF", photometric="miniswhite"), GREY),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_pixels(kind):
    data, expected = FILES[kind]
    (page,) = pages_of(data)
    assert np.array_equal(page.pixels, expected)


@given(st.sampled_from(list(FILES)), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused(kind, where, junk):
    data = FILES[kind][0]
    try:
        pages = list(pages_of(data[:where] + junk + data[where + len(junk) :]))
    except InputError:
        return
    assert all(page.pixels.ndim == 2 for page in pages)


@given(st.integers(16, 70), st.integers(16, 70))
def test_tiles_lose_no_pixel(height, width):
    assert len(tiles_of(DEEP[:height, :width])) == 16
    assert np.array_equal(from_shard(to_shard(DEEP[:height, :width])), DEEP[:height, :width])


@pytest.mark.parametrize(
    ("text", "size", "pixel_size_nm", "bar"),
    [
        (
            b"PixelWidth=2.5e-008\nResolutionX=1536\nResolutionY=1024\nDatabarHeight=0",
            (1536, 1094),
            25,
            70,
        ),
        (b"PixelWidth=2.5e-008\nResolutionX=1536\nResolutionY=1024", (768, 547), 50, 35),
        (b"PixelWidth=2.5e-008\nResolutionX=1536\nResolutionY=1024", (500, 500), 25, 0),
        (b"\x01\x02PixelSizeX=5e-08\r\nImageStripSize=80", (1024, 1104), 50, 80),
        (
            "[SemImageFile]\r\nDataSize=1280x960\r\nPixelSize=33.07".encode("utf-16"),
            (1280, 960),
            33.07,
            0,
        ),
        (
            "$CM_IMAGE_SIZE 1280 960\n$CM_FIELD_OF_VIEW 12.8μm 9.6μm".encode("utf-16-le"),
            (1280, 1024),
            10,
            64,
        ),
        (
            b"$CM_FULL_SIZE 1280 960\n$$SM_MICRON_BAR 100\n$$SM_MICRON_MARKER 1um",
            (640, 512),
            20,
            32,
        ),
        (
            b"AP_PIXEL_SIZE\r\nPixel Size = 930.4 pm\r\nFIB Pixel Size = 9 nm",
            (2048, 1536),
            0.4652,
            0,
        ),
        ("Pixel Size = 1.5 µm".encode("latin-1"), (1024, 768), 1500, 0),
        (b"XResolution=72", (1024, 768), None, 0),
        (b"[SemImageFile]\nDataSize=640x480\nMagnification=20000", (640, 480), 9.921875, 40),
        (b"[SemImageFile]\nDataSize=640x480\nPixelSize=10", (320, 240), 10, 0),
        (b"[SemImageFile]\nDataSize=640x480\nPixelSize=10", (320, 240), 20, 20),
        (b"PixelSizeX=5e-08\r\nImageStripSize=80", (512, 512), 50, 0),
        (b'<databarHeight>48</databarHeight><pixelWidth unit="um">0.02<', (640, 528), 20, 48),
        (b"Width = 6.4 um\r\nStore resolution = 640 * 480", (400, 200), 10, 0),
    ],
)
def test_scales_from_metadata(text, size, pixel_size_nm, bar):
    pixels = np.random.default_rng(0).integers(60, 160, (size[1] - bar, size[0]), np.uint8)
    found = surveyed(
        with_bar(pixels, bar) if bar else pixels, recorded_scale(text, [], size[0]), None
    )
    assert (found.pixel_size_nm, found.info_bar_px) == (pytest.approx(pixel_size_nm), bar)


def test_scales_in_tiff_tags():
    tescan = saved(DEEP, "TIFF", extratags=[(50431, "B", None, b"\xff\0PixelSizeX=4e-09\n", True)])
    exif = Image.Exif()
    exif[34665] = {
        37500: "UNICODE\0$CM_IMAGE_SIZE 320 224\n$CM_FIELD_OF_VIEW 3.2µm 2.2µm".encode("utf-16-le")
    }
    Image.fromarray(GREY).save(jeol := io.BytesIO(), "TIFF", tiffinfo=dict(exif))
    for data, expected in ((tescan, 4), (jeol.getvalue(), 10)):
        (page,) = pages_of(data)
        assert recorded_scale(page.metadata, [], 320).pixel_size_nm == pytest.approx(expected)


@pytest.mark.parametrize("paper", [0, 255, 70])
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_info_bar_is_found_without_metadata(paper, kind):
    (page,) = pages_of(saved(with_bar(GREY, 30, paper), kind))
    assert info_bar_rows(page.pixels) == pytest.approx(30, abs=2)


@pytest.mark.parametrize("ground_px", [20, 150])
def test_a_ruled_info_bar_is_found_under_a_ground_of_its_own_shade(ground_px):
    pixels = with_bar(np.pad(GREY, ((0, ground_px), (0, 0))), 30, 0)
    pixels[-30] = 255
    assert info_bar_rows(pixels) == 30


def test_a_flat_background_is_not_an_info_bar():
    discs = np.zeros((300, 400), np.uint8)
    for x, y in np.random.default_rng(0).integers(0, (400, 265), (600, 2)):
        cv2.circle(discs, (int(x), int(y)), 6, 200, -1)
    cv2.circle(discs, (200, 288), 8, 200, -1)
    assert [info_bar_rows(image) for image in (discs, GREY, np.zeros_like(GREY))] == [0, 0, 0]


def test_a_16_bit_info_bar_is_found_under_a_dim_specimen():
    pixels = with_bar(GREY, 30).astype(np.uint16)
    pixels[:-30] *= 4
    pixels[-30:] *= 257
    assert info_bar_rows(pixels) == pytest.approx(30, abs=2)


@pytest.mark.parametrize("width", [20, 100])
def test_the_smooth_end_of_a_tall_strip_is_not_an_info_bar(width):
    strip = np.random.default_rng(0).integers(40, 120, (2000, width), np.uint8)
    strip[-300:] = 80
    cv2.circle(strip, (10, 1900), 8, 220, -1)
    assert info_bar_rows(strip) == 0


def test_real_vendors_files(client, reference_data, tmp_path):
    sem = reference_data / "sem"
    found = {f"vendor/{i['file']}": i for i in stored(client, sem / "vendor")["images"]}
    found |= {
        f"porous/{i['file']}": i for i in stored(client, sem / "porous/test_pore1.bmp")["images"]
    }
    for row in csv.DictReader((sem / "vendor/expected.csv").read_text().splitlines()):
        image = found[row["file"]]
        assert image["info_bar_px"] == pytest.approx(int(row["info_bar_rows"]), abs=2), row["file"]
        assert image["pixel_size_nm"] == pytest.approx(float(row["pixel_size_nm"]), rel=0.01)
        if "black" not in row["note"]:
            pixels = next(pages_of((sem / row["file"]).read_bytes())).pixels
            assert info_bar_rows(pixels) == pytest.approx(int(row["info_bar_rows"]), abs=2), row[
                "file"
            ]
    assert "vendor/rosettasciio_gpl/ZEISS_SEM_multipage.tif#2" in found


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("5 mg_L", (5, "")),
        ("PVDF/0,5mgL", (0.5, "PVDF")),
        ("PES 2p5 mg per L", (2.5, "PES")),
        ("500 µg_L", (0.5, "")),
        ("0.1 g-L", (100, "")),
        ("8ppm", (8, "")),
        ("Virgin", (0, "")),
        ("5 glass", (None, "5 glass")),
        ("2024-06-20", (None, "2024-06-20")),
    ],
)
def test_concentrations_in_folder_names(name, expected):
    assert concentration_in(name) == expected


@pytest.mark.parametrize("space", ["\u3000", "\u202f", "\u00a0", "\t"])
def test_an_unusual_space_is_a_space(space):
    assert concentration_in(tidy_path(f"試料1{space}5 mg_L")) == (5, "試料1")
    assert tidy_path(f"Screenshot at 9.41.07{space}AM.png") == "Screenshot at 9.41.07 AM.png"


def test_a_space_that_does_not_break_may_be_a_thousands_mark():
    assert concentration_in(tidy_path("PES 1\u202f500 mg_L")) == (1500, "PES")


def test_clutter_has_no_role():
    clutter = [
        "Thumbs.db",
        "a/.DS_Store",
        "a/._x.tif",
        "__MACOSX/a/x.png",
        "desktop.ini",
        "~$batch.xlsx",
    ]
    assert [role_of(path) for path in (*clutter, "../a.TIF", "a/Batch.csv")] == [None] * 6 + [
        "image",
        "sheet",
    ]


def test_a_batch_is_complete_after_a_quiet_time():
    settling, first = Settling(10), [ObjectInfo("a.tif", 1, 0, "x")]
    later = [*first, ObjectInfo("a.txt", 1, 0, "y")]
    looks = [(first, 0), (first, 9), (later, 12), (later, 21), (later, 22)]
    assert [bool(settling.complete({"b": files}, now)) for files, now in looks] == [False] * 4 + [
        True
    ]


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 12_000, 12_000, 8, 0, 0, 0, 0)
    return (
        FILES["png"][0][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES["png"][0][33:]
    )


def test_bad_files_are_named_and_the_rest_go_on(client, tmp_path):
    good = FILES["png"][0]
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        for name, data in {
            "5 mg_L\\good.png": good,
            "2 mg_L/stack.tif": saved(np.stack([GREY, GREY]), "TIFF", photometric="minisblack"),
            "2 mg_L/cut.png": good[:3000],
            "2 mg_L/huge.png": huge_png(),
            "empty.tif": b"",
            "../escape.png": good,
            "__MACOSX/._good.png": b"junk",
        }.items():
            archive.writestr(name, data)
    batch = stored(client, tmp_path / "run.zip")
    assert {image["file"]: image["conditions"] for image in batch["images"]} == {
        "2 mg_L/stack.tif": {"concentration_mg_l": 2},
        "2 mg_L/stack.tif#2": {"concentration_mg_l": 2},
        "5 mg_L/good.png": {"concentration_mg_l": 5},
    }
    reasons = {
        "2 mg_L/cut.png": "damaged",
        "2 mg_L/huge.png": "megapixels",
        "empty.tif": "not a TIFF",
        "../escape.png": "outside",
    }
    assert batch["skipped"].keys() == reasons.keys()
    assert all(word in batch["skipped"][file] for file, word in reasons.items())

    assert client.batches.upload(tmp_path / "run.zip").version == 1
    client.batches.download("run", tmp_path / "copy")
    assert (tmp_path / "copy/5 mg_L/good.png").read_bytes() == good


def test_a_batch_sheet_as_people_type_it(client, tmp_path):
    (tmp_path / "raw").mkdir()
    for name in ("a.png", "B.PNG", "c.png", "unlisted.png"):
        (tmp_path / "raw" / name).write_bytes(FILES["png"][0])
    (tmp_path / "raw/a.txt").write_text("[SemImageFile]\nPixelSize=12.5", "utf-16")
    (tmp_path / "batch.csv").write_text(
        "File;Diameter;Pixel size (nm);Polarity;Concentration (mg/L);Membrane\n"
        "raw\\a.png;8 px;;Dark;0,5;PVDF\nraw/b.png;0,5 µm;62,5;;2;PES\nc;;;;;\ngone.png;;;;1;PES\n",
        "utf-8-sig",
    )
    batch = stored(client, tmp_path / "batch.csv")
    b, a, c = batch["images"]
    assert (a["pixel_size_nm"], a["polarity"], a["diameter"]) == (12.5, "dark", "8 px")
    assert a["conditions"] == {"Concentration (mg/L)": 0.5, "Membrane": "PVDF"}
    assert (b["file"], b["pixel_size_nm"], c["pixel_size_nm"], c["conditions"]) == (
        "raw/B.PNG",
        62.5,
        None,
        {},
    )
    assert list(batch["skipped"]) == ["gone.png"]

    (tmp_path / "batch.csv").write_text("file,diameter\nraw/a.png,8\n")
    with pytest.raises(InputError, match=r"Row 2 of batch\.csv.*unit"):
        client.batches.upload(tmp_path)


def test_a_diameter_with_no_unit_is_quoted_as_typed(client, tmp_path):
    (tmp_path / "a.png").write_bytes(saved(GREY, "PNG"))
    (tmp_path / "batch.csv").write_text("file,diameter\na.png,16.5\n")
    with pytest.raises(InputError, match=r"'16\.5' must"):
        client.batches.upload(tmp_path)
