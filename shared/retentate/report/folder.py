"""Writes a report folder, and the index that links several."""

import base64
import io
import json
from collections.abc import Mapping
from pathlib import Path

import jinja2

from retentate.core.errors import InputError
from retentate.core.files import output_errors, write_csv, write_xlsx
from retentate.report.charts import house_style
from retentate.report.kinds import kind_of
from retentate.report.page import Chart, Grid, Summary, Tables

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.tests["grid"] = lambda block: isinstance(block, Grid)


def write_report(summary: Summary, tables: Tables, folder: Path) -> Path:
    kind = kind_of(summary)
    with output_errors(folder), house_style():
        folder.mkdir(parents=True, exist_ok=True)
        if "run_sheet" in tables and any(folder.glob("run_sheet.*")):
            raise InputError(
                f"{folder} already has a run sheet, which may hold results. Choose another folder. "
                f"The design is stored as {summary['name']}@{summary['version']}."
            )
        sections = kind.sections(summary, tables)
        charts = [b for section in sections for b in section.blocks if isinstance(b, Chart)]
        images = {chart.name: _save(chart, folder, summary["simulated"]) for chart in charts}
        for name, table in tables.items():
            with (folder / f"{name}.csv").open("wb") as file:
                write_csv(table, file)
        if "run_sheet" in tables:
            write_xlsx(tables["run_sheet"], folder / "run_sheet.xlsx")
        result = json.dumps(summary, indent=2, ensure_ascii=False)
        (folder / "result.json").write_text(result + "\n", "utf-8")
        page = _TEMPLATES.get_template("report.html").render(
            title=kind.TITLE,
            summary=summary,
            conclusion=kind.conclusion(summary),
            sections=sections,
            images=images,
            tables=list(tables),
            settings=_flattened(summary["settings"]),
        )
        (folder / "report.html").write_text(page, "utf-8")
    return folder / "report.html"


def write_index(summaries: Mapping[str, Summary], folder: Path) -> Path:
    """Links the reports in these subfolders."""
    entries = [(name, kind_of(summary).TITLE, summary) for name, summary in summaries.items()]
    page = _TEMPLATES.get_template("index.html").render(title="Demo", entries=entries)
    with output_errors(folder):
        (folder / "index.html").write_text(page, "utf-8")
    return folder / "index.html"


def _save(chart: Chart, folder: Path, simulated: bool) -> str:
    """Saves both formats, and returns the SVG in base 64."""
    if simulated:
        chart.figure.suptitle("Simulated data", x=0.99, ha="right", fontsize=8, color="#7a8591")
    svg = io.BytesIO()
    chart.figure.savefig(svg, format="svg", metadata={"Date": None})
    (folder / f"{chart.name}.svg").write_bytes(svg.getvalue())
    chart.figure.set_layout_engine("none")  # already laid out
    chart.figure.savefig(folder / f"{chart.name}.png", dpi=150)
    return base64.b64encode(svg.getvalue()).decode()


def _flattened(settings: Mapping[str, object], prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for key, value in sorted(settings.items()):
        if isinstance(value, Mapping):
            rows += _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            values = value if isinstance(value, list) else [value]
            shown = (f"{v:g}" if isinstance(v, float) else str(v) for v in values)
            rows.append((prefix + key, ", ".join(shown)))
    return rows
