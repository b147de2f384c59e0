"""The gallery of a batch or its analysis, and the viewer in which an analysis is corrected."""

import functools
import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pyarrow.compute as pc
from PIL import Image
from starlette.responses import JSONResponse, Response

from retentate.client import Client
from retentate.client.recipes import recipe_of
from retentate.core.errors import NotFoundError
from retentate.core.formats import BULK_FILE, bulk_files
from retentate.core.table import read_parquet
from retentate.core.units import positive_quantity
from retentate.imaging.batch import INDEX_FILE, Batch, BatchImage
from retentate.imaging.png import eight_bit, png_bytes
from retentate.imaging.tiles import from_shard
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import KIND_BATCH, Item
from retentate.workbench.pages import KINDS, Visit, page, route
from retentate.workbench.suggestions import address_for

_PAGE_SIZE = 48  # thumbnails, which fills rows of two, three, four or six
_THUMBNAIL_PX = 360  # sharp on a dense screen
_TABLES = {"deposition": "particles", "pores": "pores"}
_LAYERS = ("outlines", "depths")


@dataclass(frozen=True)
class Shown:
    """`overlay` and `layers` name those of the result's files that it has, the layers by their folder."""

    image: BatchImage
    count: int | None = None
    overlay: str = ""
    layers: Mapping[str, str] = field(default_factory=dict)
    threshold: float | None = None


def has_gallery(item: Item) -> bool:
    return item.kind == KIND_BATCH or item.type in _TABLES


@functools.lru_cache(8)
def _gallery(client: Client, kind: str, reference: str) -> tuple[Item, list[Shown]]:
    """Returns the batch, and its images in the order of the result."""
    if not has_gallery(item := getattr(client, KINDS[kind]).get(reference)):
        raise NotFoundError("This item has no micrographs.")
    batch = item if item.kind == KIND_BATCH else client.batches.get(str(item.settings["batch"]))
    images = {i.file: i for i in Batch.from_json(client.batches.read(batch, INDEX_FILE)).images}
    if batch is item:
        return batch, list(map(Shown, images.values()))
    listed = bulk_files(client.results.read(item, BULK_FILE)) if BULK_FILE in item.files else {}
    overlays = sorted(name for name in listed if name.startswith("exports/overlays/"))
    rows = read_parquet(client.results.read(item, "images.parquet")).to_pylist()
    return batch, [
        Shown(
            replace(images[row["file"]], pixel_size_nm=row["pixel_size_nm"]),
            row["count"],
            overlays[n] if overlays else "",
            {own: name for own in _LAYERS if (name := f"viewer/{own}/{n + 1:05d}.gz") in listed},
            row.get("threshold"),
        )
        for n, row in enumerate(rows)
    ]


def _one(visit: Visit) -> tuple[Item, Item, list[Shown], Shown]:
    item = visit.item()
    batch, images = _gallery(visit.client, visit.path["kind"], reference_to(item))
    if not 0 < (number := visit.path.get("number", 1)) <= len(images):
        raise NotFoundError("There is no such image.")
    return item, batch, images, images[number - 1]


def _index(visit: Visit) -> Response:
    (item, _, images, _), first = _one(visit), visit.number("first")
    return page(
        "gallery",
        item=item,
        images=images[first : first + _PAGE_SIZE],
        first=first,
        size=_PAGE_SIZE,
        total=len(images),
        noun=_TABLES.get(item.type),
    )


def _viewer(visit: Visit) -> Response:
    item, _, images, shown = _one(visit)
    recipe = recipe_of(item) if item.type in _TABLES else None
    return page(
        "viewer",
        item=item,
        shown=shown,
        number=visit.path["number"],
        total=len(images),
        recipe=recipe,
        again=recipe and address_for(recipe.analysis),
        noun=_TABLES.get(item.type, "").removesuffix("s"),
    )


def _length(visit: Visit) -> Response:
    """Gives a typed length in nm, so that the browser needs no units of its own."""
    return JSONResponse(positive_quantity(visit.text("text"), "nm", "The bar's length"))


def _picture(visit: Visit) -> Response:
    (item, batch, _, shown), layer, client = _one(visit), visit.path["layer"], visit.client
    if layer == "found" and item.type in _TABLES:
        table = read_parquet(client.results.read(item, f"{_TABLES[item.type]}.parquet"))
        own = table.filter(pc.equal(table["file"].cast("string"), shown.image.file))
        return JSONResponse(
            list(
                zip(
                    *(own[name].to_pylist() for name in ("x_px", "y_px", "diameter_px")),
                    strict=True,
                )
            )
        )
    if layer in _LAYERS:
        if layer not in shown.layers:
            raise NotFoundError("This image has no such layer.")
        return Response(
            client.results.read(item, shown.layers[layer]),
            media_type="application/octet-stream",
            headers={"Content-Encoding": "gzip"},
        )
    if layer == "info":
        data, kind = client.batches.read(batch, f"info/{shown.image.file}"), "png"
    elif shown.overlay and layer != "plain":
        data, kind = client.results.read(item, shown.overlay), "jpeg"
    else:
        data = png_bytes(
            eight_bit(from_shard(client.batches.read(batch, f"shards/{shown.image.file}")))
        )
        kind = "png"
    if layer == "thumbnail":
        (picture := Image.open(io.BytesIO(data))).thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
        picture.save(small := io.BytesIO(), kind := "jpeg")
        data = small.getvalue()
    return Response(
        data, media_type=f"image/{kind}", headers={"Cache-Control": "private, max-age=600"}
    )


ROUTES = [
    route("/library/{kind}/{reference}/images", _index),
    route("/library/{kind}/{reference}/images/{number:int}", _viewer),
    route("/library/{kind}/{reference}/images/{number:int}/length", _length),
    route("/library/{kind}/{reference}/images/{number:int}/{layer}", _picture),
]
