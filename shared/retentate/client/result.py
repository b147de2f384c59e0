"""A stored model or result, as the client hands it back."""

import functools
import html
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf import json_format

from retentate.core.errors import InputError
from retentate.core.files import (
    PLAIN_PATH,
    csv_bytes,
    drop_stale,
    write_folder,
    write_many,
    xlsx_bytes,
)
from retentate.core.formats import BULK_FILE, bulk_files
from retentate.core.records import details_of, upgraded
from retentate.core.table import read_parquet
from retentate.report.press import Files, draw_here
from retentate.v1.catalog_pb2 import Item

if TYPE_CHECKING:
    import pandas as pd


# Gives the tables that another service adds to a report.
MoreTables = Callable[["Result"], "dict[str, pd.DataFrame]"]


def manifest_fields(item: Item) -> dict[str, Any]:
    return json_format.MessageToDict(item, preserving_proto_field_name=True)


class Result:
    """Its summary and tables are fetched when first used, so use them before the client closes."""

    def __init__(self, item: Item, read: Callable[[str], bytes], more_tables: MoreTables) -> None:
        self._more_tables = more_tables
        self.item = item
        self._read = read

    def __repr__(self) -> str:
        return f"<{self.reference}: {self.item.description}>"

    @property
    def reference(self) -> str:
        """`name@version`, which always means this result."""
        return f"{self.item.name}@{self.item.version}"

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The contents of result.json."""
        manifest = manifest_fields(self.item)
        return {
            "name": self.item.name,
            "version": self.item.version,
            "type": self.item.type,
            "simulated": self.item.simulated,
            **upgraded(
                self.item.type, self.item.type_version, json.loads(self._read("result.json"))
            ),
            "inputs": list(self.item.inputs),
            "settings": manifest.get("settings", {}),
            "seed": self.item.seed,
            "product_version": self.item.product_version,
            "create_time": manifest["create_time"],
        }

    @functools.cached_property
    def details(self) -> Any:
        """The same as a frozen dataclass from `retentate.declared.results`."""
        return details_of(self.item.type, self.summary)

    @functools.cached_property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """The tables that a report folder has as CSV files, by name."""
        tables = {
            name.removesuffix(".parquet"): read_parquet(self._read(name)).to_pandas()
            for name in sorted(self.item.files)
            if name.endswith(".parquet") and name.removesuffix(".parquet").isidentifier()
        }
        return tables | self._more_tables(self)

    def write(self, folder: str | Path, *, draw: Callable[..., Files] = draw_here) -> Path:
        """Writes report.html, result.json, the figures, tables and any exports. Returns the first."""
        bulk = bulk_files(self._read(BULK_FILE)) if BULK_FILE in self.item.files else {}
        names = [name for name in bulk if re.fullmatch(f"exports/{PLAIN_PATH}", name)]
        exports = ((name.removeprefix("exports/"), self._read(name)) for name in names)
        report = self.report_files(draw)
        try:
            written = write_folder(Path(folder), report) | write_many(Path(folder), exports)
        except InputError as error:
            raise InputError(
                f"{error} The result is stored as {self.reference}; `retentate report` writes it."
            ) from None
        drop_stale(Path(folder), self.item.type, written)
        return Path(folder) / "report.html"

    def report_files(self, draw: Callable[..., Files] = draw_here) -> Files:
        """Returns what `write` writes, but for the files of each image."""
        with ThreadPoolExecutor(1) as beside:
            written_out = beside.submit(_data_files, self.summary, self.tables)
            return self._page(draw) | written_out.result()

    def _repr_html_(self) -> str:
        """Shows the report in a notebook, in a frame that keeps its styles apart and runs no script."""
        page = html.escape(self._page(draw_here)["report.html"].decode())
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 700px; border: 0"></iframe>'

    def _page(self, draw: Callable[..., Files]) -> Files:
        pictures = {
            name: self._read(name) for name in self.item.files if name.startswith("pictures/")
        }
        return draw(self.summary, self.details, self.tables, pictures)

    def read(self, file: str) -> bytes:
        """Returns one of the stored files."""
        return self._read(file)


def _data_files(summary: dict[str, Any], tables: "dict[str, pd.DataFrame]") -> Files:
    files = {f"{name}.csv": csv_bytes(table) for name, table in tables.items()}
    if "run_sheet" in tables:
        files["run_sheet.xlsx"] = xlsx_bytes(tables["run_sheet"])
    return files | {
        "result.json": f"{json.dumps(summary, indent=2, ensure_ascii=False)}\n".encode()
    }


# A stored thing, or its name.
Stored = str | Result
