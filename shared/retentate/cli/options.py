"""Options that several commands share, so that they have one name and one meaning."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retentate.core.errors import InputError
from retentate.core.names import quoted

if TYPE_CHECKING:
    from retentate.client.datasets import ReadOptions


def option(text: str, metavar: str | None, panel: str | None = None, *names: str) -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False
    )


def repeated(text: str, metavar: str, panel: str | None = None) -> Any:
    return option(f"{text} Repeatable.", metavar, panel)


File = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="A CSV, TSV or xlsx file, a folder of them, or a dataset's name."
    ),
]
Json = Annotated[bool, option("Print JSON.", None, None, "--json")]
_READING = "Reading the file"


@dataclass(frozen=True)
class Reading:
    unit: Annotated[
        list[str] | None, repeated("A column's unit, as Weight=g.", "COL=UNIT", _READING)
    ] = None
    decimal: Annotated[str, option("The decimal mark: point or comma.", "MARK", _READING)] = ""
    date_order: Annotated[str, option("dmy, mdy or ymd.", "ORDER", _READING)] = ""
    time_zone: Annotated[
        str, option("The zone of local times, as Europe/Berlin.", "ZONE", _READING)
    ] = ""
    time_format: Annotated[
        str, option("The form of unusual times, as %Y%m%d-%H%M%S.", "FORM", _READING)
    ] = ""
    encoding: Annotated[str, option("The text encoding, as cp1252.", "NAME", _READING)] = ""
    separator: Annotated[str, option("A character, tab or space.", "SEP", _READING)] = ""
    sheet: Annotated[str, option("The workbook's sheet.", "NAME", _READING)] = ""
    header_row: Annotated[int, option("The row that names the columns.", "N", _READING)] = 0
    text: Annotated[list[str] | None, repeated("Keep a column as text.", "COL", _READING)] = None

    def options(self) -> "ReadOptions":
        if not 0 <= self.header_row < 2**31:
            raise InputError("--header-row must be a row's number, counting from 1.")
        return {
            "units": assignments(self.unit, "--unit", "COL=UNIT"),
            "decimal": self.decimal,
            "date_order": self.date_order,
            "time_zone": self.time_zone,
            "time_format": self.time_format,
            "encoding": self.encoding,
            "separator": self.separator,
            "sheet": self.sheet,
            "header_row": self.header_row,
            "text_columns": self.text or [],
        }


@dataclass(frozen=True)
class Output:
    name: Annotated[str, option("The name to store under.", "NAME", "Output")] = ""
    seed: Annotated[int, option("The seed of any random choices.", "N", "Output")] = 0
    json: Annotated[bool, option("Print result.json.", None, "Output", "--json")] = False
    detach: Annotated[
        bool, option("Print the job's id, and do not wait.", None, "Output", "--detach")
    ] = False
    out: Annotated[
        Path | None, option("A folder for the report, figures and tables.", "DIR", "Output")
    ] = None


def assignments(entries: list[str] | None, name: str, form: str) -> dict[str, str]:
    """Splits at the last equals sign, since a column's name may hold one."""
    pairs = [entry.rpartition("=") for entry in entries or []]
    for left, sign, right in pairs:
        if not (left and right.strip()):
            raise InputError(f"Write {name} as {form}, not {quoted(left + sign + right)}.")
    return {left: right.strip() for left, _, right in pairs}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spreads each dataclass parameter into options, which Typer cannot do by itself."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in declared.items()
        if is_dataclass(parameter.annotation)
    }
    spread = []
    for name, parameter in declared.items():
        members = (
            inspect.signature(groups[name]).parameters if name in groups else {name: parameter}
        )
        spread += [member.replace(kind=parameter.KEYWORD_ONLY) for member in members.values()]

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    gathered.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered
