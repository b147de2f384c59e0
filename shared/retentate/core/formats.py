"""The version of the stored formats, and the limits that clients and services share."""

import json

from retentate.core.errors import StorageError

FORMAT_VERSION = 1  # of everything that is stored
# A table that begins with this is labelled as simulated.
SIMULATED_MARK = b"Simulated data from Retentate\n"
BULK_FILE = "bulk.json"
MONITORS_INBOX = "inbox/monitors/"  # where files of readings arrive, in a folder for each monitor

CHUNK_BYTES = 1 << 20  # a quarter of gRPC's limit on a message
MAX_TABLE_BYTES = 512 << 20  # which bounds the memory that reading takes
MAX_IMAGE_BYTES = 256 << 20  # above any microscope's frame
MAX_BATCH_BYTES = 64 << 30  # above a whole study
MAX_BATCH_IMAGES = 20_000  # above a whole study
MAX_BATCH_FILES = 3 * MAX_BATCH_IMAGES
MAX_ZIP_BYTES = 8 << 30  # it is held on disk while it is unpacked
MAX_POINTS_PER_CALL = 20_000  # so that a reply fits in a gRPC message


def require_known_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{what} has format version {version}, and this Retentate reads up to "
            f"{FORMAT_VERSION}. Upgrade Retentate to open it."
        )


def bulk_files(listing: bytes) -> dict[str, str]:
    """Returns the addresses in a BULK_FILE, by name."""
    return dict(json.loads(listing)["files"])
