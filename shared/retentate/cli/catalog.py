"""`retentate data|batches|models|results|corrections ...`, and `retentate projects`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retentate.cli.options import Json, option, with_options
from retentate.cli.terminal import complain, say, say_json, say_table, session
from retentate.core.errors import InputError
from retentate.declared.forms import READING

if TYPE_CHECKING:
    from retentate.v1.catalog_pb2 import Item
    from retentate.v1.prediction_pb2 import Variable

Reference = Annotated[str, typer.Argument(metavar="NAME", help="NAME for the latest, or NAME@3.")]
Simulated = Annotated[bool, option("Label it as simulated.", None, None, "--simulated")]


def catalog_app(group: str, things: str) -> typer.Typer:
    """`group` is both the command's name and the client's attribute."""
    example = f"\n\nExample: retentate {group}"
    app = typer.Typer(help=f"Stored {things}.{example} list")

    @app.command("list", help=f"List every version of the stored {things}.{example} list")
    def list_items(
        json: Json = False,
        project: Annotated[str, option("Only those in this project, newest first.", "NAME")] = "",
        search: Annotated[str, option("Only those with these words, newest first.", "WORDS")] = "",
    ) -> None:
        from retentate.client.result import manifest_fields

        with session() as client:
            catalog = getattr(client, group)
            if project or search:
                items, unreadable = catalog.newest(sys.maxsize, project=project, search=search), []
            else:
                items, unreadable = catalog.listing()
        for sentence in unreadable:
            complain(sentence)
        if json:
            say_json([manifest_fields(item) for item in items])
        elif not (items or unreadable):
            say(f"No {things} {'match' if project or search else 'are stored'}.")
        elif any(item.label.project for item in items):
            filed = [(_title(i), i.label.project, _created(i), _description(i)) for i in items]
            say_table(("Name", "Project", "Stored (UTC)", "Description"), filed)
        else:
            rows = [(_title(item), _created(item), _description(item)) for item in items]
            say_table(("Name", "Stored (UTC)", "Description"), rows)

    @app.command(help=f"Describe one of the stored {things}.{example} show fibre0")
    def show(name: Reference, json: Json = False) -> None:
        with session() as client:
            item = getattr(client, group).get(name)
        show_item(item, json)

    @app.command(
        help=f"Save the files of one of the stored {things}.{example} download fibre0 --out copy/"
    )
    def download(
        name: Reference, out: Annotated[Path, option("The folder to save in.", "DIR")] = Path()
    ) -> None:
        with session() as client:
            paths = getattr(client, group).download(name, out)
        say("\n".join(map(str, paths)))

    @app.command(help=f"Delete one version, or all.{example} delete fibre0@1")
    def delete(
        name: Reference,
        all_versions: Annotated[
            bool, option("Every version.", None, None, "--all-versions")
        ] = False,
    ) -> None:
        with session() as client:
            deleted = getattr(client, group).delete(name, all_versions=all_versions)
        say(f"Deleted {', '.join(deleted)}.")

    if group != "corrections":
        _add_labelling(app, group, example)
    return app


def _add_labelling(app: typer.Typer, group: str, example: str) -> None:
    thing = typer.Argument(metavar="NAME", help="Its present name, or a former one.")

    @app.command(help=f"Rename every version. The old name still works.{example} rename fibre0 PES")
    def rename(
        name: str = thing,
        new: str = typer.Argument(metavar="NEW", help="A name that is not in use."),
    ) -> None:
        with session() as client:
            item = getattr(client, group).rename(name, new)
        say(f"It is now {item.name}. Its former names still work.")

    @app.command(help=f"Set the project or the note.{example} label fibre0 --project Pilot")
    def label(
        name: str = thing,
        project: Annotated[str | None, option('Its project, or "" for none.', "NAME")] = None,
        note: Annotated[str | None, option('Any text, or "" for none.', "TEXT")] = None,
        json: Json = False,
    ) -> None:
        if project is None and note is None:
            raise InputError("Give --project, --note or both.")
        with session() as client:
            item = getattr(client, group).label(name, project=project, note=note)
        show_item(item, json)


def projects(json: Json = False) -> None:
    """List the projects. To put a thing in one, use `label`, as in `retentate data label`.

    Example: retentate projects
    """
    with session() as client:
        names = client.library.projects()
    if json:
        say_json(names)
    else:
        say("\n".join(names) or "Nothing is in a project yet.")


@with_options(READING["ReadOptions"])
def upload(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A CSV or TSV file, a workbook, or a folder of them."),
    ],
    name: Annotated[
        str, option("The name to store under. By default, the file's name.", "NAME")
    ] = "",
    simulated: Simulated = False,
    json: Json = False,
    **reading: Any,
) -> None:
    """Store a table, and show how it was read.

    Example: retentate data upload log.csv --unit Weight=g
    """
    with session() as client:
        item = client.data.upload(file, name=name, simulated=simulated, **reading)
    show_item(item, json)


def _title(item: "Item") -> str:
    return f"{item.name}@{item.version}"


def _created(item: "Item") -> str:
    return item.create_time.ToDatetime().strftime("%Y-%m-%d %H:%M")


def _description(item: "Item") -> str:
    return ("Simulated data. " if item.simulated else "") + item.description


def _range(variable: "Variable") -> str:
    from retentate.v1.prediction_pb2 import VARIABLE_TYPE_TIMESTAMP

    ends = (variable.low, variable.high)
    if variable.type == VARIABLE_TYPE_TIMESTAMP:
        return " to ".join(
            f"{datetime.fromtimestamp(60 * end, UTC):%Y-%m-%d %H:%M}" for end in ends
        )
    return ", ".join(variable.levels) or " to ".join(f"{end:.6g}" for end in ends)


def show_item(item: "Item", as_json: bool) -> None:
    from retentate.client.result import manifest_fields

    if as_json:
        say_json(manifest_fields(item))
        return
    say(f"{_title(item)}: {_description(item)}")
    sources = f", from {', '.join(item.inputs)}" if item.inputs else ""
    say(f"Stored {_created(item)} UTC by {item.service}{sources}.")
    label = item.label
    for title, text in (
        ("Formerly", ", ".join(label.former_names)),
        ("Project", label.project),
        ("Note", label.note),
    ):
        if text:
            say(f"{title}: {text}")
    if item.columns:
        rows = [(column.name, column.type, column.unit) for column in item.columns]
        say_table(("Column", "Type", "Unit"), rows)
    if item.signature.inputs:
        roles = (("input", item.signature.inputs), ("output", item.signature.outputs))
        variables = [
            (role, variable.name, variable.unit, _range(variable))
            for role, group in roles
            for variable in group
        ]
        say_table(("Role", "Name", "Unit", "Trained range"), variables)
    for note in (*item.notes, *(column.problem for column in item.columns if column.problem)):
        say(note)
