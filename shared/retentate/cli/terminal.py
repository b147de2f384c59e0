"""What commands print, and the client that they share with a progress bar."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from retentate.core.errors import InputError
from retentate.core.files import output_errors
from retentate.core.options import as_flag, worded
from retentate.core.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from retentate.client import Client, Result


def harmless(text: str) -> str:
    """Keeps control codes in a user's text from reaching the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def say(text: str) -> None:
    print(harmless(text), flush=True)


def complain(text: str) -> None:
    print(harmless(worded(text, as_flag)), file=sys.stderr)


def say_json(value: object, *, one_line: bool = False) -> None:
    print(json.dumps(value, indent=None if one_line else 2), flush=True)


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    width = None if sys.stdout.isatty() else 1000
    lines = [list(map(harmless, row)) for row in (header, *rows)]
    sizes = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, sizes)) for line in lines]
    fits = len(text[0]) <= (width or shutil.get_terminal_size().columns)
    # Rich folds cells and measures any script, but takes a third of a second for 2,000 rows.
    if fits and all(line.isascii() and line.isprintable() for line in text):
        typer.secho(text[0].rstrip(), bold=True)
        print("".join(f"{line.rstrip()}\n" for line in text[1:]), end="")
        return

    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(title, overflow="fold") for title in header), box=None, pad_edge=False)
    for line in lines[1:]:
        table.add_row(*line)
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as captured:
        console.print(table)
    print(re.sub(r"(?m) +$", "", captured.get()), end="")


@contextmanager
def progress_bar(*, wanted: bool = True) -> Iterator[Progress]:
    """Draws on stderr, if that is a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield ignore_progress
        return

    from rich import progress as bars
    from rich.console import Console

    step = bars.TextColumn("{task.description}", markup=False)
    columns = (bars.SpinnerColumn(), step, bars.BarColumn(), bars.TimeElapsedColumn())
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as display:
        task = display.add_task("Starting", total=1)
        yield lambda share, text: display.update(task, completed=share, description=harmless(text))


def _keep_arrow_from_loading_pandas() -> None:
    """Arrow's first array loads pandas, to see whether it was given a Series. No answer needs that.

    Having once found none, Arrow loads it only when it is asked for a DataFrame.
    """
    import pyarrow

    class NoPandas:
        def find_spec(self, name: str, path: object, target: object = None) -> None:
            if name == "pandas":
                raise ImportError(name)

    sys.meta_path.insert(0, finder := NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)


@contextmanager
def session(*, bar: bool = True) -> Iterator["Client"]:
    _keep_arrow_from_loading_pandas()
    from retentate.client import Client

    with progress_bar(wanted=bar) as progress, Client(progress=progress) as client:
        yield client


def deliver(
    compute: Callable[["Client"], "Result"],
    out: Path | None,
    *,
    as_json: bool,
    detach: bool = False,
) -> None:
    """Runs a computing command: gets the result, writes its report, and prints its conclusion."""
    if detach and out:
        raise InputError("With --detach there is no report yet. Give --out to `jobs wait` instead.")
    if detach:
        _detach(compute, as_json=as_json)
        return
    if out:
        with output_errors(out):  # before the work, so that a bad path costs nothing
            out.mkdir(parents=True, exist_ok=True)
    with session() as client:
        result = compute(client).worded(as_flag)
        result.details  # noqa: B018 - fetched while the client is open
        report = result.write(out) if out else None
    announce(result, report, as_json=as_json)


def _detach(compute: Callable[["Client"], "Result"], *, as_json: bool) -> None:
    with session() as client:
        job, embedded = client.jobs.start(lambda: compute(client)), client.embedded
    if embedded:  # its services stop with this command, so another process must see the job through
        command = [sys.executable, "-m", "retentate.cli", "jobs", "wait", job]
        streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        if sys.platform == "win32":
            apart = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
            subprocess.Popen(command, creationflags=apart, **streams)
        else:
            subprocess.Popen(command, start_new_session=True, **streams)
    if as_json:
        say_json({"job": job})
    else:
        say(job)


def announce(result: "Result", report: Path | None, *, as_json: bool) -> None:
    from retentate.report.kinds import kind_of

    summary = result.summary
    if as_json:
        say_json(summary)
        return
    conclusion = kind_of(result.item.type).conclusion(result.details)
    say(("Simulated data. " if summary["simulated"] else "") + summary["headline"])
    cautions = (f"Caution: {text}" for text in conclusion.cautions)
    for line in (*conclusion.findings, *cautions, *summary.get("reading_notes", ())):
        say(worded(line, as_flag))
    say(f"Stored as {result.reference}." + (f" Report: {report}" if report else ""))
