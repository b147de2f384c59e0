"""Declared options as a form's fields, and what was entered in them as the client's arguments."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from retentate.client.recipes import is_list, typed
from retentate.core.errors import InputError, RetentateError
from retentate.core.forms import Option
from retentate.core.names import quoted
from retentate.core.options import FormWording, option, reworded, worded
from retentate.workbench.editors import editors_of
from retentate.workbench.editors.rows import Editor, Row, Subject
from retentate.workbench.pages import Texts, Visit, as_label, label_of
from retentate.workbench.unit_menus import Choice

_NOTHING = Subject()
# Examples of the command line's syntax in an option's help.
_EXAMPLES = re.compile(
    r"(, as|, as in|,? such as|,? for example) `[^`]+`(,? or `[^`]+`)*(?=\.|,(?! or))"
)
# For the choices that are abbreviations.
_WORDS = {
    "ccd": "central composite",
    "lhs": "Latin hypercube",
    "2fi": "with interactions of two factors",
    "3fi": "with interactions of three factors",
    "dmy": "day, month, year",
    "mdy": "month, day, year",
    "ymd": "year, month, day",
    "lm": "Levenberg-Marquardt",
    "gdm": "gradient descent with momentum",
    "br": "Bayesian regularisation",
    "ovat": "one variable at a time",
}


@dataclass(frozen=True)
class Field:
    """`widget` is rows, select, sequence, checks, lines, document, switch or text. Rows have an `editor`."""

    declared: Option
    widget: str
    texts: list[str]
    choices: Sequence[Choice] = ()
    editor: Editor | None = None
    rows: Sequence[Row] = ()
    error: str = ""

    @property
    def options(self) -> Sequence[Option]:
        return self.editor.options if self.editor else [self.declared]

    @property
    def label(self) -> str:
        return self.editor.label if self.editor else label_of(self.declared.keyword)

    @property
    def help(self) -> str:
        declared = self.declared
        if self.editor and self.editor.about:
            return self.editor.about
        if self.widget == "sequence":
            return "The tables after the first one. If they are the phases of a test, check their order."
        if declared.argument and declared.refers_to:
            return ""
        if self.widget == "document":
            return "The contents of a case file. Leave it empty for the built-in case."
        said = reworded(declared.help.partition(" Over gRPC")[0], as_label)
        said = re.sub(r"`(\w+)`", lambda c: f"“{_WORDS[c[1]]}”" if c[1] in _WORDS else c[0], said)
        if self.editor:  # which has no use for examples of the syntax
            default = (
                f" By default {declared.default.replace(';', ', ')}." if declared.default else ""
            )
            return _EXAMPLES.sub("", said) + default
        return f"{said} Write one on each line." if self.widget == "lines" else said


def fields_of(
    options: Sequence[Option],
    entered: Texts,
    subject: Subject = _NOTHING,
    stored: Callable[[Option], Sequence[Choice]] = lambda declared: (),
    error: RetentateError | None = None,
) -> list[Field]:
    """`entered` has each option as its editor's cells, or as the command line has it."""
    texts, edited = texts_of(options, entered, subject, is_strict=False), dict[str, Field | None]()
    for editor in editors_of(options, subject):
        # What rows cannot show is left as text, so that none of it is lost.
        with suppress(InputError):
            rows = editor.posted(entered) or editor.rows_of(texts) or [Row()]
            own = [text for o in editor.options for text in texts.get(o.keyword, [])]
            edited |= dict.fromkeys(o.keyword for o in editor.options)
            edited[editor.keyword] = Field(editor.declared, "rows", own, (), editor, rows)
    fields = [
        field
        for o in options
        if (
            field := edited[o.keyword] if o.keyword in edited else _plain(o, texts, subject, stored)
        )
    ]
    return _with_error(fields, error) if error else fields


def _plain(
    declared: Option, texts: Texts, subject: Subject, stored: Callable[[Option], Sequence[Choice]]
) -> Field:
    own, choices = (
        texts.get(declared.keyword, []),
        [Choice(c, _WORDS.get(c, c)) for c in declared.choices],
    )
    if refers_to(declared):
        choices += stored(declared)
    elif declared.column:
        own, choices = list(map(subject.full_name, own)), subject.column_menu()
    is_closed = bool(refers_to(declared) or choices)
    if declared.kind == "switch":
        return Field(declared, "switch", own)
    if declared.syntax == "case_file":
        return Field(declared, "document", own)
    if not is_list(declared):
        return Field(declared, "select" if is_closed else "text", own, choices)
    if declared.keyword == "more":
        return Field(declared, "sequence", own, choices)
    # The order in which several were given may matter.
    labels = {text: text for text in own} | {choice.value: choice.label for choice in choices}
    return Field(
        declared, "checks" if is_closed else "lines", own, [Choice(*c) for c in labels.items()]
    )


def _with_error(fields: list[Field], error: RetentateError) -> list[Field]:
    """Puts it at the field that it names, or else at the one whose text it quotes."""
    owners = {own.keyword: field for field in fields for own in field.options}
    named = (owners[keyword] for keyword in error.options if keyword in owners)
    quoting = (f for f in fields if any(quoted(text) in error.template for text in f.texts))
    at_fault = next(named, None) or next(quoting, None)

    @FormWording
    def word(keyword: str, example: str) -> str:
        owner = owners.get(keyword)
        if not (owner and owner.editor):
            return as_label(keyword, example)
        is_cell = any(cell.key.startswith(keyword) for cell in owner.editor.cells)
        return (
            as_label(keyword, "")
            if is_cell and keyword != owner.declared.keyword
            else f"“{owner.label}”"
        )

    said = re.sub(r"Give one, as in “[^”]*”", "Choose it here", worded(error.template, word))
    if at_fault and said.startswith(label := f"“{at_fault.label}”: "):
        said = said[len(label)].upper() + said[len(label) + 1 :]
    return [replace(field, error=said) if field is at_fault else field for field in fields]


def refers_to(declared: Option) -> str:
    return "dataset" if declared.syntax == "answers" else declared.refers_to


def texts_of(
    options: Iterable[Option],
    entered: Texts,
    subject: Subject = _NOTHING,
    *,
    is_strict: bool = True,
) -> Texts:
    """Returns each option as the command line has it. Unless it `is_strict`, faulty rows give nothing."""
    texts = {name: own for name, own in entered.items() if "." not in name}
    for editor in editors_of(options, subject):
        with suppress(*[] if is_strict else [InputError]):
            if rows := editor.posted(entered):
                texts |= editor.texts_of(rows)
    return {name: own for name, own in texts.items() if own}


def values_of(
    visit: Visit, options: Sequence[Option], subject: Subject = _NOTHING
) -> dict[str, Any]:
    """A stored thing is passed as its Item, so that no text is ever taken for a path on this machine."""
    values, entered = {}, texts_of(options, visit.texts, subject)
    for declared in options:
        texts, named = entered.get(declared.keyword, []), option(declared.keyword)
        if declared.syntax != "case_file":
            texts = [line.strip() for text in texts for line in text.splitlines() if line.strip()]
        if not texts:
            if declared.required:
                raise InputError(f"{named} is needed.")
            continue
        if (kind := refers_to(declared)) and texts[0] not in declared.choices:
            items = [visit.catalog(kind).get(text) for text in texts]
            values[declared.keyword] = items if declared.repeated else items[0]
            continue
        try:
            values[declared.keyword] = typed(declared, texts)
        except ValueError:
            wanted = (
                "a whole number"
                if declared.kind == "integer"
                else "a number, with a point for decimals"
            )
            raise InputError(f"{named} must be {wanted}, not {quoted(texts[0])}.") from None
    return values
