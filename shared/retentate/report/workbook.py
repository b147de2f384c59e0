"""Tables as one Excel workbook.

The sheets' XML is joined column by column in Arrow. Libraries write a cell at a time, which on a long
log takes several times as long as its analysis. Text is stored as text, so none can run as a formula.
"""

import io
import re
import zipfile
from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from retentate.report.kinds import kind_of
from retentate.report.page import Tables, labelled

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = (
    50_000  # a longer sheet takes longer to write than the analysis, and Excel opens it slowly
)
_UNITS = {
    "lmh_bar": "LMH/bar",
    "lmh": "LMH",
    "l_m2": "L/m²",
    "per_m": "1/m",
    "per_min": "1/min",
    "min": "min",
    "bar": "bar",
    "pct": "%",
    "degc": "°C",
    "mg_l": "mg/L",
    "kg_h": "kg/h",
    "m2": "m²",
    "l": "L",
    "px": "px",
    "px2": "px²",
    "nm": "nm",
    "nm2": "nm²",
    "db": "dB",
}
_ENDING = re.compile(f"([a-z0-9_]+?)(?<!_per)_({'|'.join(_UNITS)})(_low|_high|_sd)?")
_SPACE = "http://schemas.openxmlformats.org"
_MAIN, _LINKS = f"{_SPACE}/spreadsheetml/2006/main", f"{_SPACE}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
# Style 1 is a date with its time, and 2 a header.
_STYLES = f"""<styleSheet xmlns="{_MAIN}">
<numFmts><numFmt numFmtId="164" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>
<fonts><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>
<cellXfs><xf/><xf numFmtId="164" applyNumberFormat="1"/><xf fontId="1" applyFont="1"/></cellXfs>
<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""


def sheets_of(type_: str, details: object, tables: Tables) -> "dict[str, pd.DataFrame]":
    """Gives each column of a result's tables its unit, and makes dates of the times in a log."""
    import pandas as pd

    units: dict[str, str] = getattr(kind_of(type_), "column_units", lambda _: {})(details)

    def header(name: str) -> str:
        if name in units:
            return labelled(name, units[name])
        found = _ENDING.fullmatch(name)
        return f"{found[1]}{found[3] or ''} ({_UNITS[found[2]]})" if found else name

    sheets = {}
    for name, table in tables.items():
        if len(table) > _MOST_ROWS:
            sheets[name] = pd.DataFrame({f"Its {len(table):,} rows are in {name}.csv.": []})
            continue
        times = [c for c in ("time", "from", "until") if c in table and table[c].dtype == "str"]
        dated = [c for c in times if table[c].str.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}").all()]
        table = table.assign(**{c: pd.to_datetime(table[c], format="ISO8601") for c in dated})
        sheets[name] = table if name == "run_sheet" else table.rename(columns=header)
    return sheets


def xlsx_bytes(tables: "Mapping[str, pd.DataFrame]") -> bytes:
    """Each table is a sheet."""
    sheets = {name[:31]: table for name, table in tables.items()}
    parts = {f"worksheets/sheet{n}.xml": "worksheet" for n in range(1, len(sheets) + 1)}
    parts["styles.xml"] = "styles"
    listed = "".join(
        f'<sheet name="{escape(name)}" sheetId="{n}" r:id="r{n}"/>'
        for n, name in enumerate(sheets, 1)
    )
    kinds = "".join(
        f'<Override PartName="/xl/{path}" ContentType="{_TYPE}.{kind}+xml"/>'
        for path, kind in (parts | {"workbook.xml": "sheet.main"}).items()
    )
    files: dict[str, str | bytes] = {
        "[Content_Types].xml": f'<Types xmlns="{_SPACE}/package/2006/content-types">'
        '<Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{kinds}</Types>',
        "_rels/.rels": _links({"xl/workbook.xml": "officeDocument"}),
        "xl/workbook.xml": f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}">'
        f"<sheets>{listed}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": _links(parts),
        "xl/styles.xml": _STYLES,
    }
    with zipfile.ZipFile(target := io.BytesIO(), "w") as book:
        for name, data in files.items():
            book.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        for path, table in zip(parts, sheets.values(), strict=False):
            book.writestr(zipfile.ZipInfo(f"xl/{path}"), _sheet(table), zipfile.ZIP_DEFLATED, 1)
    return target.getvalue()


def _links(parts: Mapping[str, str]) -> str:
    links = (
        f'<Relationship Id="r{n}" Type="{_LINKS}/{kind}" Target="{path}"/>'
        for n, (path, kind) in enumerate(parts.items(), 1)
    )
    return f'<Relationships xmlns="{_SPACE}/package/2006/relationships">{"".join(links)}</Relationships>'


def _sheet(table: "pd.DataFrame") -> bytes:
    sizes = (20 if c.dtype.kind == "M" else min(len(str(n)) + 8, 40) for n, c in table.items())
    widths = "".join(
        f'<col min="{n}" max="{n}" width="{size}"/>' for n, size in enumerate(sizes, 1)
    )
    header = "".join(_cells(pa.array(list(table.columns), pa.string()), ' s="2"').to_pylist())
    columns = (_cells(pa.array(column, from_pandas=True)) for _, column in table.items())
    rows = _joined("<row>", *columns, "</row>") if table.size else pa.array([], pa.large_string())
    body = pc.binary_join(pa.LargeListArray.from_arrays([0, len(rows)], rows), _text(""))[0]
    head = (
        f'<worksheet xmlns="{_MAIN}"><sheetViews><sheetView workbookViewId="0"><pane ySplit="1" '
        'topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
        f"{widths and f'<cols>{widths}</cols>'}<sheetData><row>{header}</row>"
    )
    return b"".join([head.encode(), body.as_buffer(), b"</sheetData></worksheet>"])


def _text(text: str) -> Any:
    return pa.scalar(text, pa.large_string())


def _joined(*parts: Any) -> Any:
    texts = (_text(p) if isinstance(p, str) else p.cast(pa.large_string()) for p in parts)
    return pc.binary_join_element_wise(*texts, _text(""))


def _cells(values: Any, style: str = "") -> Any:
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if pa.types.is_timestamp(values.type):
        days = values.cast(pa.timestamp("ms"), safe=False).cast(pa.int64()).cast(pa.float64())
        # Excel's day 25,569 is the first of 1970.
        cells = _joined('<c s="1"><v>', pc.add(pc.divide(days, 86_400_000), 25_569), "</v></c>")
    elif pa.types.is_boolean(values.type):
        cells = _joined('<c t="b"><v>', values.cast(pa.int8()), "</v></c>")
    elif pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        cells = _joined("<c><v>", pc.if_else(pc.is_finite(values), values, None), "</v></c>")
    else:
        text = pc.utf8_slice_codeunits(values.cast(pa.large_string()), 0, 32_767)
        for unsafe, safe in (
            ("&", "&amp;"),
            ("<", "&lt;"),
            (">", "&gt;"),
            (r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]", ""),
        ):
            text = pc.replace_substring_regex(text, unsafe, safe)
        cells = _joined(
            f'<c t="inlineStr"{style}><is><t xml:space="preserve">', text, "</t></is></c>"
        )
    return cells.fill_null(_text("<c/>"))
