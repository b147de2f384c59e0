"""The data-ingest service."""

from retentate.data_ingest.catalog import CatalogApi
from retentate.data_ingest.tables import TablesApi
from retentate.runtime.platform import Platform
from retentate.runtime.registry import Service


def create(platform: Platform) -> Service:
    return Service(handlers=(TablesApi(platform.repository), CatalogApi(platform.repository)))
