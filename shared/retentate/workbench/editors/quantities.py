"""Editors of quantities, and of short lists."""

import re

from retentate.core.forms import Option
from retentate.core.names import split_suffix
from retentate.core.units import is_quantity, split_quantity
from retentate.workbench.editors.rows import Cell, Editor, Row, Subject, written
from retentate.workbench.pages import Texts
from retentate.workbench.unit_menus import Choice, unit_menu

_A_VALUE = "(value)"


def quantity_cells(
    declared: Option, subject: Subject, key: str = "", label: str = ""
) -> list[Cell]:
    """A column, a number with its unit, or a choice of the two. Each cell's key starts with `key`."""
    columns = subject.column_menu("number")
    if not declared.unit:
        return [Cell(f"{key}column", label, "select", columns, "Not given")]
    when = f"{key}column={_A_VALUE}" if declared.column else ""
    blank = "no unit" if "" in declared.unit else "unit…"
    menu = unit_menu(declared.unit, declared.keyword)
    cells = [
        Cell(f"{key}number", "Value" if when else label, when=when),
        Cell(f"{key}unit", "Unit", "unit", menu, blank, when),
    ]
    if declared.column:
        either = [Choice(_A_VALUE, "One value…"), *columns]
        cells.insert(0, Cell(f"{key}column", label, "select", either, "Not given"))
    return cells


def quantity_row(text: str, declared: Option, subject: Subject, key: str = "") -> Row:
    name = subject.full_name(text)
    is_column = name in (column.name for column in subject.columns) or not is_quantity(text)
    if declared.column and (is_column or not declared.unit):
        return Row({f"{key}column": name})
    number, unit = split_quantity(text, "")
    return Row({f"{key}column": _A_VALUE, f"{key}number": written(number)[0], f"{key}unit": unit})


def quantity_text(row: Row, key: str = "") -> str:
    """A unit that was typed after the number counts, as on the command line."""
    if (column := row[f"{key}column"]) not in ("", _A_VALUE):
        return column
    number = row[f"{key}number"]
    is_bare = re.fullmatch(r"[-+\d.,eE]+", number)
    return f"{number} {row[f'{key}unit']}".strip() if is_bare else number


class Quantities(Editor):
    is_wide = False

    def __init__(self, options: list[Option], subject: Subject) -> None:
        super().__init__(options, subject)
        self.adds = "another" if self.declared.repeated else ""

    @property
    def cells(self) -> list[Cell]:
        return quantity_cells(self.declared, self.subject, label=self.label)

    def rows_of(self, texts: Texts) -> list[Row]:
        return [quantity_row(t, self.declared, self.subject) for t in texts.get(self.keyword, [])]

    def texts_of(self, rows: list[Row]) -> Texts:
        return {self.keyword: list(filter(None, map(quantity_text, rows)))}


class Dates(Editor):
    adds, is_wide = "a date", False

    @property
    def cells(self) -> list[Cell]:
        is_dated = any(column.type == "timestamp" for column in self.subject.columns)
        days = [Cell("number", "After"), Cell("unit", "Unit", "unit", unit_menu(["d"]), "unit…")]
        return [Cell("date", "Date", "date")] if is_dated else days

    def rows_of(self, texts: Texts) -> list[Row]:
        given = texts.get(self.keyword, [])
        if len(self.cells) > 1:
            return [quantity_row(text, self.declared, self.subject) for text in given]
        if not all(re.fullmatch(r"\d{4}-\d\d-\d\d", text) for text in given):
            raise self.fault("not all are plain dates.")
        return [Row(date=text) for text in given]

    def texts_of(self, rows: list[Row]) -> Texts:
        return {self.keyword: list(filter(None, (r["date"] or quantity_text(r) for r in rows)))}


class Pairs(Editor):
    """`NAME=VALUE`, where both come from menus."""

    def rows_of(self, texts: Texts) -> list[Row]:
        pairs = (text.rpartition("=") for text in texts.get(self.keyword, []))
        return [Row(name=self.subject.full_name(name), value=value) for name, _, value in pairs]

    def texts_of(self, rows: list[Row]) -> Texts:
        return {self.keyword: [f"{self.name(r)}={r['value']}" for r in rows if r["value"]]}


class Units(Pairs):
    """A row for each column of numbers. The page shows those that are in use and lack a unit."""

    title, about = "Units of the columns", "The units are stored in a new version of the table."

    @property
    def cells(self) -> list[Cell]:
        name = Cell("name", "Column", "fixed" if self.subject.columns else "text")
        return [name, Cell("value", "Unit", "unit", unit_menu(), "unit…")]

    def rows_of(self, texts: Texts, most: int = 200) -> list[Row]:
        given = {row["name"]: row for row in super().rows_of(texts)}
        numeric = [column for column in self.subject.columns if column.type == "number"][:most]
        return list(({c.name: Row(name=c.name, had=c.unit) for c in numeric} | given).values())

    def posted(self, texts: Texts) -> list[Row]:
        rows = [row for row in super().posted(texts) if row["value"]]
        return rows and self.rows_of(self.texts_of(rows))


class Roles(Pairs):
    adds, about = "a column", "Say what a column holds, if its name does not make that clear."

    @property
    def cells(self) -> list[Cell]:
        roles = [Choice(role, role) for role in re.findall(r"`(\w+)`", self.declared.help)]
        return [
            Cell("name", "Column", "select", self.subject.column_menu("number")),
            Cell("value", "Is", "select", roles),
        ]


class DesignSheet(Editor):
    adds, title = "a column", "Design sheet"
    about = (
        "The value of each column on the plant's design sheet. These values become the baseline."
    )

    @property
    def cells(self) -> list[Cell]:
        return [
            Cell("name", "Column", "select", self.subject.column_menu("number")),
            Cell("number", "Would read"),
            Cell("unit", "Unit", "unit", unit_menu(), "as logged"),
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        pairs = (text.rpartition("=") for text in texts.get(self.keyword, []))
        return [
            Row(quantity_row(value, self.declared, self.subject), name=self.subject.full_name(name))
            for name, _, value in pairs
        ]

    def texts_of(self, rows: list[Row]) -> Texts:
        return {self.keyword: [f"{self.name(row)}={quantity_text(row)}" for row in rows]}


class Solids(Editor):
    adds, about = "a component", "The other solids in the feed."

    @property
    def cells(self) -> list[Cell]:
        return [
            Cell("name", "Name", "text"),
            Cell("number", "Concentration"),
            Cell("unit", "Unit", "unit", unit_menu(about="concentration"), "unit…"),
            Cell("rejection", "Rejection (%)"),
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        rows = []
        for text in texts.get(self.keyword, []):
            if not (found := re.fullmatch(r"(.+)=(.+):(.+?) *%", text)):
                raise self.fault("it is not a name, a concentration and a rejection.")
            amount = quantity_row(found[2], self.declared, self.subject)
            rows.append(Row(amount, name=found[1], rejection=found[3]))
        return rows

    def texts_of(self, rows: list[Row]) -> Texts:
        def text(row: Row) -> str:
            share = self.number(row, "rejection", needed_for=self.name(row))
            return f"{row['name']}={quantity_text(row)}:{share}%"

        return {self.keyword: list(map(text, rows))}


class Responses(Editor):
    adds, about = (
        "a response",
        "What you will measure. Each response gets a column in the run sheet.",
    )

    @property
    def cells(self) -> list[Cell]:
        return [Cell("name", "Name", "text", blank="Flux"), Cell("unit", "Unit", "text")]

    def rows_of(self, texts: Texts) -> list[Row]:
        return [named_row(text) for text in texts.get(self.keyword, [])]

    def texts_of(self, rows: list[Row]) -> Texts:
        return {self.keyword: [with_unit(self.name(row), row["unit"]) for row in rows]}


def named_row(name: str) -> Row:
    stem, unit = split_suffix(name)
    return Row(name=stem, unit=unit) if with_unit(stem, unit) == name else Row(name=name)


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
