"""`retentate gan ...`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from retentate.cli.options import Output, Reading, option, with_option_groups
from retentate.cli.sem import Finding, Images
from retentate.cli.terminal import deliver, say, say_json, session
from retentate.core.errors import InputError

app = typer.Typer(
    help="Generated micrographs.\n\nExample: retentate gan train images/ --condition concentration"
)
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A generator from gan train.")]


@app.command()
@with_option_groups
def train(
    path: Images,
    *,
    condition: Annotated[str, option("The numeric condition to learn.", "COL")],
    minutes: Annotated[float | None, option("How long to train; 15 by default.", "N")] = None,
    steps: Annotated[int, option("Stop after this many steps, for a repeatable model.", "N")] = 0,
    preset: Annotated[str, option("default, or paper for the paper's ACGAN.", "NAME")] = "",
    processes: Annotated[int, option("How many share the work; one a GPU by default.", "N")] = 0,
    finding: Finding,
    output: Output,
    reading: Reading,
) -> None:
    """Learn to draw micrographs like these, at any value of a condition.

    Example: retentate gan train images/ --condition concentration_mg_l --name pvdf --out out/
    """
    options: dict[str, Any] = finding.options(reading) | {
        "minutes": minutes,
        "steps": steps,
        "preset": preset,
        "processes": processes,
    }
    deliver(
        output,
        lambda client: client.gan.train(
            path, condition=condition, name=output.name, seed=output.seed, **options
        ),
    )


@app.command()
@with_option_groups
def generate(
    model: Model,
    *,
    condition: Annotated[str, option("The condition's value.", "VALUE")],
    count: Annotated[int, option("How many tiles.", "N")],
    size: Annotated[int, option("Their side; 200 by default.", "PX")] = 0,
    output: Output,
) -> None:
    """Draw tiles, store them as a batch, and save them in DIR/tiles.

    Example: retentate gan generate pvdf --condition 3.5 --count 100 --out out/
    """
    deliver(
        output,
        lambda client: client.gan.generate(
            model,
            condition=condition,
            count=count,
            size_px=size,
            name=output.name,
            seed=output.seed,
        ),
    )


@app.command()
@with_option_groups
def evaluate(
    model: Model,
    *,
    real: Annotated[
        str | None, option("Real images; by default, those that training withheld.", "PATH")
    ] = None,
    count: Annotated[
        int, option("Tiles of each kind for each condition; 200 by default.", "N")
    ] = 0,
    output: Output,
) -> None:
    """Compare generated tiles with real ones that training never saw.

    Example: retentate gan evaluate pvdf --real new-images/ --out out/
    """
    deliver(
        output,
        lambda client: client.gan.evaluate(
            model, real=real, count=count, name=output.name, seed=output.seed
        ),
    )


@app.command()
@with_option_groups
def quiz(
    model: Model,
    *,
    count: Annotated[int, option("How many pictures; 20 by default.", "N")] = 0,
    output: Output,
) -> None:
    """Write a real-or-generated quiz page to DIR/quiz.html. Its answer key stays in the store.

    Example: retentate gan quiz pvdf --out quiz/
    """
    if output.detach:
        raise InputError("A quiz takes moments, and cannot be detached.")
    folder = output.out or Path()
    with session() as client:
        key = client.gan.quiz(model, folder, count=count, name=output.name, seed=output.seed)
    if output.json:
        say_json(
            {"name": key.item.name, "version": key.item.version, "page": str(folder / "quiz.html")}
        )
    else:
        say(
            f"Send out {folder / 'quiz.html'}. Its key is stored as {key.reference}, for `gan score`."
        )


@app.command()
@with_option_groups
def score(
    quiz: Annotated[str, typer.Argument(metavar="QUIZ", help="The name that gan quiz printed.")],
    answers: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="The files that people returned.")
    ],
    *,
    output: Output,
) -> None:
    """Score people's answers into a confusion matrix.

    Example: retentate gan score pvdf-quiz answers/*.csv --out out/
    """
    deliver(output, lambda client: client.gan.score(quiz, answers, name=output.name))
