"""A stored model or result, as the client hands it back."""

import functools
import html
import json
import re
import secrets
from collections.abc import Callable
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
)
from retentate.core.formats import BULK_FILE, bulk_files
from retentate.core.options import Wording, as_keyword, reworded
from retentate.core.records import details_of, upgraded
from retentate.core.table import read_parquet
from retentate.v1.catalog_pb2 import Item

if TYPE_CHECKING:
    import pandas as pd

    from retentate.report.folder import Report


# Gives the tables that another service adds to a report.
MoreTables = Callable[["Result"], "dict[str, pd.DataFrame]"]


def manifest_fields(item: Item) -> dict[str, Any]:
    return json_format.MessageToDict(item, preserving_proto_field_name=True)


class Result:
    """Its summary and tables are fetched when first used, so use them before the client closes."""

    def __init__(
        self,
        item: Item,
        read: Callable[[str], bytes],
        more_tables: MoreTables,
        wording: Wording = as_keyword,
    ) -> None:
        self._more_tables, self._wording = more_tables, wording
        self.item = item
        self._read = read

    def __repr__(self) -> str:
        return f"<{self.reference}: {self.item.description}>"

    def worded(self, wording: Wording) -> "Result":
        """Returns the same result, with the options in its messages named in another way."""
        return Result(self.item, self._read, self._more_tables, wording)

    @property
    def reference(self) -> str:
        """`name@version`, which always means this result."""
        return f"{self.item.name}@{self.item.version}"

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The contents of result.json."""
        manifest, stored = manifest_fields(self.item), json.loads(self._read("result.json"))
        return {
            "name": self.item.name,
            "version": self.item.version,
            "type": self.item.type,
            "simulated": self.item.simulated,
            **reworded(upgraded(self.item.type, self.item.type_version, stored), self._wording),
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

    def write(self, folder: str | Path) -> Path:
        """Writes report.html, result.json, the figures, tables and any exports. Returns the first."""
        bulk = bulk_files(self._read(BULK_FILE)) if BULK_FILE in self.item.files else {}
        names = [name for name in bulk if re.fullmatch(f"exports/{PLAIN_PATH}", name)]
        exports = ((name.removeprefix("exports/"), self._read(name)) for name in names)
        report = {name: self.report_file(name) for name in self.report_names}
        report |= self._pictures() | self._report.figures()
        try:
            written = write_folder(Path(folder), report) | write_many(Path(folder), exports)
        except InputError as error:
            raise InputError(
                f"{error} The result is stored as {self.reference}. To write its report, use "
                "`retentate report`."
            ) from None
        drop_stale(Path(folder), self.item.type, written)
        return Path(folder) / "report.html"

    @property
    def report_names(self) -> list[str]:
        """The files that `write` writes, but for figures and the files of each image."""
        books = ["tables.xlsx"] * bool(self.tables) + ["run_sheet.xlsx"] * (
            "run_sheet" in self.tables
        )
        return ["report.html", "result.json", *books, *(f"{name}.csv" for name in self.tables)]

    def report_file(self, name: str) -> bytes:
        """Returns one of `report_names`."""
        from retentate.report.workbook import sheets_of, xlsx_bytes

        if name == "report.html":
            return self.page().encode()
        if name == "result.json":
            return f"{json.dumps(self.summary, indent=2, ensure_ascii=False)}\n".encode()
        if name == "tables.xlsx":
            return xlsx_bytes(sheets_of(self.item.type, self.details, self.tables))
        table = self.tables[name.rpartition(".")[0]]
        return csv_bytes(table) if name.endswith(".csv") else xlsx_bytes({"Sheet": table})

    def page(self, nonce: str = "") -> str:
        """Returns report.html. Only scripts with the `nonce`, which is random by default, may run in it."""
        return self._report.page(self._pictures(), self._wording, nonce or secrets.token_hex(16))

    def _repr_html_(self) -> str:
        """Shows the report in a notebook, in a frame that cannot reach the notebook's own page."""
        page = html.escape(self.page())
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" srcdoc="{page}" '
            'style="width: 100%; height: 700px; border: 0"></iframe>'
        )

    @functools.cached_property
    def _report(self) -> "Report":
        from retentate.report.folder import Report

        return Report(self.summary, self.details, self.tables)

    def _pictures(self) -> dict[str, bytes]:
        return {name: self._read(name) for name in self.item.files if name.startswith("pictures/")}

    def read(self, file: str) -> bytes:
        """Returns one of the stored files."""
        return self._read(file)


# A stored thing, or its name.
Stored = str | Result
