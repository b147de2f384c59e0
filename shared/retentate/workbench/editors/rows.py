"""An editor shows options as rows of cells, and writes them back as the command line has them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from retentate.core.errors import InputError
from retentate.core.forms import Option
from retentate.core.names import matching_columns, quoted
from retentate.core.options import option
from retentate.core.units import is_quantity, split_quantity
from retentate.v1.catalog_pb2 import TableColumn
from retentate.v1.prediction_pb2 import Variable
from retentate.workbench.pages import Texts, label_of
from retentate.workbench.unit_menus import Choice

_MAX_ROWS = 1000  # as many as any option may have


class Row(dict[str, str]):
    """The text of each cell. A blank one need not be there."""

    def __missing__(self, key: str) -> str:
        return ""


@dataclass(frozen=True)
class Cell:
    """One control in each row.

    Attributes:
        kind: `number`, `text`, `date`, `switch`, `select`, `unit`, `fixed` for a text that cannot be
            changed, or `factor` for a menu of the factors that the form has just then.
        blank: What an empty cell shows.
        when: Shows it only if another cell is filled, as `name`, or has a value, as `aim=target|within`.
    """

    key: str
    label: str
    kind: str = "number"
    choices: Sequence[Choice] = ()
    blank: str = ""
    when: str = ""


@dataclass(frozen=True)
class Subject:
    """What a form is about: a table's columns, or models' inputs and outputs."""

    columns: Sequence[TableColumn] = ()
    inputs: Sequence[Variable] = ()
    outputs: Sequence[Variable] = ()

    @property
    def names(self) -> list[str]:
        return [choice.value for choice in menu_of([*self.columns, *self.inputs, *self.outputs])]

    def column_menu(self, *types: str) -> list[Choice]:
        return menu_of(c for c in self.columns if c.type in types or not types)

    def full_name(self, name: str) -> str:
        """A name may have been given without its unit."""
        return found[0] if len(found := matching_columns(name, self.names)) == 1 else name


def menu_of(named: Iterable[TableColumn | Variable]) -> list[Choice]:
    labels = {n.name: n.name if n.unit in n.name else f"{n.name} [{n.unit}]" for n in named}
    return [Choice(*entry) for entry in labels.items()]


def written(*numbers: float | None) -> list[str]:
    return ["" if number is None else f"{number:.12g}" for number in numbers]


class Editor(ABC):
    """A cell's control is named `KEYWORD.ROW.KEY`, after the first of its options.

    Attributes:
        adds: What one more row is called. With none, the rows are fixed.
        is_shared: Whether the options that name it have one between them.
        is_wide: Whether it needs the form's whole width.
    """

    adds = title = about = ""
    is_shared, is_wide = False, True

    def __init__(self, options: Sequence[Option], subject: Subject) -> None:
        self.options, self.subject = options, subject
        self.declared, self.keyword = options[0], options[0].keyword

    @property
    @abstractmethod
    def cells(self) -> list[Cell]: ...

    @abstractmethod
    def rows_of(self, texts: Texts) -> list[Row]:
        """Raises InputError if rows cannot show the texts."""

    @abstractmethod
    def texts_of(self, rows: list[Row]) -> Texts:
        """Raises InputError for a row that is not whole."""

    @property
    def label(self) -> str:
        return self.title or label_of(self.keyword)

    def posted(self, texts: Texts) -> list[Row]:
        rows: dict[int, Row] = {}
        for name, (text, *_) in texts.items():
            match name.split("."):
                case [self.keyword, place, key] if place.isdecimal() and len(place) < 5:
                    rows.setdefault(int(place), Row())[key] = text.strip()
        return [rows[place] for place in sorted(rows)[:_MAX_ROWS]]

    def fault(self, sentence: str) -> InputError:
        return InputError(f"{option(self.keyword)}: {sentence}")

    def number(self, row: Row, key: str, *, needed_for: str = "") -> str:
        """Returns a cell as a plain number, or nothing if it is blank and not `needed_for` something."""
        if not (text := row[key]):
            if needed_for:
                label = next(cell.label for cell in self.cells if cell.key == key)
                raise self.fault(f"{quoted(needed_for)} needs a number under “{label}”.")
            return ""
        value, unit = split_quantity(text, option(self.keyword)) if is_quantity(text) else (0, text)
        if unit:
            raise self.fault(f"{quoted(text)} is not a plain number.")
        return written(value)[0]

    def name(self, row: Row, key: str = "name") -> str:
        if not row[key]:
            raise self.fault("each row needs a name.")
        return row[key]
