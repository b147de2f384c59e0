"""The command's entry point: its subcommands, and what errors look like."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retentate.cli import catalog, jobs, monitors, store
from retentate.cli.analyses import add_analyses
from retentate.cli.demo import demo, examples
from retentate.cli.options import Json, Out, option, with_options
from retentate.cli.serve import health, serve
from retentate.cli.terminal import complain, deliver, say, session
from retentate.cli.ui import ui
from retentate.core.errors import InputError, NotFoundError, RetentateError
from retentate.core.files import csv_bytes, write_folder
from retentate.declared.forms import READING

if TYPE_CHECKING:
    from retentate.client import Client, Result

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"retentate {version('retentate')}")
        raise typer.Exit


@app.callback()
def retentate(
    _version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """An open workbench for membrane and separation engineers.

    Example: retentate demo
    """


@app.command()
@with_options(READING["ReadOptions"])
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="NAME for the latest, or NAME@3.")],
    points: Annotated[str, typer.Argument(metavar="FILE", help="A table with the model's inputs.")],
    json: Json = False,
    out: Annotated[Path | None, option("Also save predictions.csv here.", "DIR")] = None,
    **reading: Any,
) -> None:
    """Predict with any stored model, and print CSV with 95% intervals.

    Example: retentate predict fibre0 points.csv
    """
    with session() as client:
        predictions = client.predict(model, points, **reading)
    if out:
        write_folder(out, {"predictions.csv": csv_bytes(predictions)})
    if json:
        print(predictions.to_json(orient="records", double_precision=15, indent=2))
    else:
        sys.stdout.buffer.write(csv_bytes(predictions))


@app.command()
def report(
    name: catalog.Reference,
    out: Out = None,
    kind: Annotated[
        str, option("model, result or batch. Use it if several things have this name.", "KIND")
    ] = "",
    json: Json = False,
) -> None:
    """Show a stored model's or result's conclusion, and write its report again.

    Example: retentate report fibre0 --out out/
    """

    def opened(client: "Client") -> "Result":
        found = client.open(name, kind)
        if not kind and found.item.signature.inputs:
            with suppress(NotFoundError):
                other = client.results.get(name)
                complain(
                    f"A result ({other.type}) has this name too. To see it, add --kind result."
                )
        return found

    deliver(opened, out, as_json=json)


app.command()(ui)
app.command()(serve)
app.command()(health)
app.command()(demo)
app.command()(examples)
add_analyses(app)
data = catalog.catalog_app("data", "datasets")
data.command()(catalog.upload)
app.add_typer(data, name="data")
app.add_typer(catalog.catalog_app("batches", "batches of micrographs"), name="batches")
app.add_typer(catalog.catalog_app("models", "models"), name="models")
app.add_typer(catalog.catalog_app("results", "results"), name="results")
app.command()(catalog.projects)
app.add_typer(catalog.catalog_app("corrections", "corrections of micrographs"), name="corrections")
app.add_typer(monitors.app, name="monitor")
app.add_typer(store.app, name="store")
app.add_typer(jobs.app, name="jobs")


def _keep_only(group: typer.Typer, words: list[str]) -> None:
    """Typer builds every command before it runs one, so those that are not named are dropped."""
    if commands := [own for own in group.registered_commands if [own.name] == words[:1]]:
        group.registered_commands, group.registered_groups = commands, []
    for own in group.registered_groups:
        if [own.name] == words[:1] and own.typer_instance:
            group.registered_commands, group.registered_groups = [], [own]
            _keep_only(own.typer_instance, words[1:])


def main() -> None:
    # Collecting garbage among the libraries' objects, as they load and at exit, is much of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # An idle BLAS thread otherwise spins for a tenth of a second, from the moment that it is loaded.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    _keep_only(app, sys.argv[1:])
    try:
        app(prog_name="retentate")
    except RetentateError as error:
        complain(f"Error: {error.template}")
        sys.exit(2 if isinstance(error, InputError) else 1)
