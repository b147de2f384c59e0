"""Overlays and the viewer's outlines are drawn from an image's findings when they are downloaded."""

import gzip
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from retentate.client import Client
from retentate.core.errors import RetentateError
from retentate.core.formats import BULK_FILE, CHUNK_BYTES, bulk_files
from retentate.imaging.marking import Marking, findings_bytes, marking_in, measures_in
from retentate.imaging.png import png_bytes
from retentate.simulate.micrographs import micrograph


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def regions(runs, shape):
    starts, numbers = np.frombuffer(gzip.decompress(runs), "<i4").reshape(-1, 2).T
    return numbers.repeat(np.diff(starts, append=np.prod(shape))).reshape(shape)


def test_a_stored_marking_keeps_regions_tints_and_what_was_left_out():
    labels, tinted = np.zeros((64, 96), int), np.zeros((64, 96), bool)
    labels[8:40, 8:40], tinted[:, 24:56] = 70_000, True
    (specimen := np.ones((64, 96), bool))[32:] = False
    stored = findings_bytes(Marking.of(labels, specimen, tinted), {"area_px2": np.array([1.5])})
    assert {name: own.tolist() for name, own in measures_in(stored).items()} == {"area_px2": [1.5]}
    marking = marking_in(stored)
    expected = np.select([labels > 0, ~specimen, tinted], [labels, -1, -2])
    assert (regions(marking.viewer_runs(), labels.shape) == expected).all()
    shown = decoded(marking.overlay(np.full(labels.shape, 120, np.uint8))).astype(int)
    plain, dark, tint = (120,) * 3, (40,) * 3, (148, 135, 111)
    for place, colour in {(16, 80): plain, (52, 80): dark, (20, 31): tint, (20, 50): tint}.items():
        assert shown[place] == pytest.approx(colour, abs=10)
    blue, _, red = shown[7, 16]
    assert red > blue + 60


def test_a_large_overlay_arrives_whole_and_a_lost_image_is_named(client, tmp_path):
    pixels = np.tile(micrograph(5, 0, (480, 640)).pixels, (4, 3))
    (tmp_path / "a.png").write_bytes(png_bytes(pixels))
    result = client.sem.analyze(tmp_path / "a.png", diameter="8 px", masks=True)
    overlay = result.read("exports/overlays/00001_a.jpg")
    assert (len(overlay) > CHUNK_BYTES, decoded(overlay).shape[:2]) == (True, pixels.shape)
    mask = cv2.imdecode(np.frombuffer(result.read("exports/masks/00001_a.tif"), np.uint8), -1)
    assert (regions(result.read("viewer/outlines/00001.gz"), pixels.shape) == mask).all()
    with pytest.raises(RetentateError, match="has no file"):
        result.read("exports/overlays/00001_b.jpg")

    next(tmp_path.rglob(bulk_files(result.read(BULK_FILE))["viewer/shards/00001"])).unlink()
    with pytest.raises(RetentateError, match="is missing"):
        result.read("exports/overlays/00001_a.jpg")


def test_overlays_that_a_release_stored_are_given_as_they_are(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/release-0.2.0.zip", tmp_path)
    with Client(home=tmp_path) as client:
        item = next(item for item in client.results.all() if item.type == "deposition")
        listed = bulk_files(client.results.read(item, BULK_FILE))
        name = next(name for name in listed if name.startswith("exports/overlays/"))
        assert client.results.read(item, name) == next(tmp_path.rglob(listed[name])).read_bytes()
