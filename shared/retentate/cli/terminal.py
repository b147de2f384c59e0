"""What commands print, and the client that they share with a progress bar."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from retentate.cli.options import Output
from retentate.core.files import output_errors

if TYPE_CHECKING:
    from retentate.client import Client, Result


def harmless(text: str) -> str:
    """Keeps control codes in a user's text from reaching the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def say(text: str) -> None:
    print(harmless(text))


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(title, overflow="fold") for title in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(harmless, row))
    width = None if sys.stdout.isatty() else 1000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as captured:
        console.print(table)
    print(re.sub(r"(?m) +$", "", captured.get()), end="")


@contextmanager
def session() -> Iterator["Client"]:
    """Opens a client, with a progress bar on stderr if that is a terminal."""
    from retentate.client import Client

    if not sys.stderr.isatty():
        with Client() as client:
            yield client
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn())
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("Starting", total=1)

        def show(share: float, step: str) -> None:
            bar.update(task, completed=share, description=harmless(step))

        with Client(progress=show) as client:
            yield client


def deliver(output: Output, compute: Callable[["Client"], "Result"]) -> None:
    """Runs a computing command: gets the result, writes its report, and prints its conclusion."""
    from retentate.report.kinds import kind_of

    if output.out:
        with output_errors(output.out):  # before the work, so that a bad path costs nothing
            output.out.mkdir(parents=True, exist_ok=True)
    with session() as client:
        result = compute(client)
        summary = result.summary
        report = result.write(output.out) if output.out else None
    if output.json:
        say_json(summary)
        return
    conclusion = kind_of(summary).conclusion(summary)
    say(("Simulated data. " if summary["simulated"] else "") + summary["headline"])
    for line in (*conclusion.findings, *(f"Caution: {text}" for text in conclusion.cautions)):
        say(line)
    say(f"Stored as {result.reference}." + (f" Report: {report}" if report else ""))
