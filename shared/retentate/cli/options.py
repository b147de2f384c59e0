"""Turns declared options into a command's parameters, and holds those that commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from retentate.core.errors import InputError
from retentate.core.forms import Option
from retentate.core.names import quoted

Command = Callable[..., None]


def option(text: str, metavar: str | None, panel: str | None = None, *names: str) -> Any:
    # With no metavar, Typer shows `<bool>` beside a switch, as if it took a value.
    return typer.Option(
        *names, help=text, metavar=metavar or "", rich_help_panel=panel, show_default=False
    )


Json = Annotated[bool, option("Print JSON.", None, "Output", "--json")]
Out = Annotated[
    Path | None, option("A folder for the report, figures and tables.", "DIR", "Output")
]


def with_options(options: Iterable[Option]) -> Callable[[Command], Command]:
    """Adds these options to a command, whose `**values` gets those that are given, by keyword."""
    declared = {o.keyword: o for o in options}

    def decorated(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        parameters = [
            p.replace(kind=p.KEYWORD_ONLY) for p in (*map(_parameter, declared.values()), *own)
        ]

        @functools.wraps(command)
        def run(**values: Any) -> None:
            if "units" in values:
                values["units"] = _units(values["units"] or [])
            command(**{k: v for k, v in values.items() if v is not None or k not in declared})

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorated


def _parameter(declared: Option) -> inspect.Parameter:
    kind: Any = {"integer": int, "number": float, "switch": bool}.get(declared.kind, str)
    # Layers are a list to Python, and one word to the shell.
    repeats = declared.kind == "map" or (declared.repeated and kind is str)
    kind = list[str] if repeats else str if declared.syntax else kind
    if declared.argument:
        text = declared.help.partition(" Over gRPC")[0]
        info = typer.Argument(metavar=declared.metavar + ("..." if repeats else ""), help=text)
    else:
        text = declared.described + (" Repeatable." if repeats else "")
        info = option(text, declared.metavar, declared.panel or None, f"--{declared.flag}")
    return inspect.Parameter(
        declared.keyword,
        inspect.Parameter.KEYWORD_ONLY,
        annotation=Annotated[kind if declared.required else kind | None, info],
        default=inspect.Parameter.empty if declared.required else None,
    )


def _units(entries: list[str]) -> dict[str, str]:
    """Splits at the last equals sign, since a column's name may hold one."""
    pairs = [entry.rpartition("=") for entry in entries]
    for left, sign, right in pairs:
        if not (left and right.strip()):
            raise InputError(f"Write --unit as COL=UNIT, not {quoted(left + sign + right)}.")
    return {left: right.strip() for left, _, right in pairs}
