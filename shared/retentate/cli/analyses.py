"""The command of each declared analysis, and the few beside them that store no report."""

from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from retentate.cli.catalog import Simulated, show_item
from retentate.cli.options import Command, Json, Out, option, with_options
from retentate.cli.terminal import announce, complain, deliver, say, say_json, session
from retentate.core.errors import InputError
from retentate.core.forms import Analysis
from retentate.core.options import as_flag
from retentate.core.wording import counted
from retentate.declared.forms import ANALYSES, READING

_GROUPS = {
    "flux": "Flux, fouling and permeability.",
    "rsm": "Designed experiments.",
    "distill": "Molecular distillation in stages.",
    "sem": "Particles, pores, fibres and thickness in SEM micrographs.",
    "gan": "Generated micrographs.",
}
Detach = Annotated[bool, option("Print the job's id, and do not wait.", None, "Output", "--detach")]


def add_analyses(app: typer.Typer) -> None:
    groups = {"": app}
    for analysis in ANALYSES.values():
        group, _, name = analysis.command.rpartition(" ")
        example = f"\n\nExample: retentate {analysis.command} {analysis.example}"
        if group not in groups:
            groups[group] = typer.Typer(help=_GROUPS[group] + example)
            app.add_typer(groups[group], name=group)
        writers: dict[str, Command] = {"tiles": _tiles, "quiz": _quiz}
        command = writers.get(analysis.writes) or _reported(analysis)
        command = with_options((*analysis.options, *analysis.reading))(command)
        groups[group].command(name, help=analysis.about + example)(command)
    groups["distill"].command("example")(_example)
    groups["sem"].command()(watch)
    groups["sem"].command()(upload)


def _reported(analysis: Analysis) -> Command:
    def run(json: Json = False, detach: Detach = False, out: Out = None, **values: Any) -> None:
        method = attrgetter(analysis.method)
        placed = [values.pop(o.keyword) for o in analysis.options if o.argument and o.required]
        placed += values.pop("more", ())
        deliver(lambda client: method(client)(*placed, **values), out, as_json=json, detach=detach)

    return run


def _tiles(
    out: Annotated[Path, option("The folder for the PNG files.", "DIR")], **values: Any
) -> None:
    with session() as client:
        say(f"Saved {counted(len(client.sem.tiles(folder=out, **values)), 'tile')} in {out}.")


def _quiz(json: Json = False, detach: Detach = False, out: Out = None, **values: Any) -> None:
    if detach:
        raise InputError(
            "A quiz is made at once, so it does not run as a detached job. Leave out --detach."
        )
    page = (out or Path()) / "quiz.html"
    with session() as client:
        key = client.gan.quiz(folder=page.parent, **values)
    if json:
        say_json({"name": key.item.name, "version": key.item.version, "page": str(page)})
    else:
        say(f"Send out {page}. Its answer key is stored as {key.reference}, for `gan score`.")


def _example() -> None:
    """Print the built-in case, as a file to edit.

    Example: retentate distill example > case.toml
    """
    with session(bar=False) as client:
        print(client.distill.example(), end="")


@with_options(
    o
    for o in (*ANALYSES["AnalyzeBatch"].options, *READING["BatchOptions"])
    if o.keyword not in ("images", "name")
)
def watch(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Each folder or zip in it is a batch.")
    ],
    quiet_time: Annotated[
        float,
        option(
            "A batch is complete when no file has changed for this long. Default: 10.", "SECONDS"
        ),
    ] = 10.0,
    out: Annotated[Path | None, option("Each batch's report goes in a folder here.", "DIR")] = None,
    json: Json = False,
    **values: Any,
) -> None:
    """Analyse batches as they are copied into a folder, until Ctrl-C.

    Example: retentate sem watch incoming/ --out reports/
    """
    with session(bar=False) as client:
        complain(f"Watching {folder}. Ctrl-C stops.")
        for name, result in client.sem.watch(folder, quiet_s=quiet_time, ignore=out, **values):
            try:
                if isinstance(result, InputError):
                    raise result
                result = result.worded(as_flag)
                announce(result, result.write(out / name) if out else None, as_json=json)
            except InputError as error:
                complain(f"{name}: {error.template}")


@with_options(READING["BatchOptions"])
def upload(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="An image, a folder, a zip or a batch.csv.")
    ],
    name: Annotated[
        str, option("The name to store under. By default, the folder's name.", "NAME")
    ] = "",
    simulated: Simulated = False,
    json: Json = False,
    **reading: Any,
) -> None:
    """Store micrographs as a batch, without analysing them.

    Example: retentate sem upload images/ --name run7
    """
    with session() as client:
        show_item(client.batches.upload(path, name=name, simulated=simulated, **reading), json)
