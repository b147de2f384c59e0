"""An item's files as users get them. An image's overlay and the viewer's outlines are drawn only now."""

import re
import threading
from collections.abc import Iterator

from retentate.core.formats import CHUNK_BYTES
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import Item

_DRAWN = re.compile(r"(exports/overlays|viewer/outlines)/(\d+)")
# A gallery asks for dozens at once, and a large image takes much memory.
_ONE_AT_A_TIME = threading.Lock()


def chunks_of(repository: Repository, item: Item, file: str) -> Iterator[bytes]:
    """A result that lists no shards is from version 0.2.0, which stored these files ready drawn."""
    named = _DRAWN.match(file)
    if not named or (shard := f"viewer/shards/{named[2]}") not in repository.bulk(item):
        yield from repository.stream(item, file)
        return
    # Imported here, so that other downloads do not wait for OpenCV.
    from retentate.imaging.marking import marking_in
    from retentate.imaging.png import eight_bit
    from retentate.imaging.tiles import from_shard

    with _ONE_AT_A_TIME:
        marking = marking_in(repository.read(item, file))
        if named[1] == "viewer/outlines":
            drawn = marking.viewer_runs()
        else:
            drawn = marking.overlay(eight_bit(from_shard(repository.read(item, shard))))
    for start in range(0, len(drawn), CHUNK_BYTES):
        yield drawn[start : start + CHUNK_BYTES]
