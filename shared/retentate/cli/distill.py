"""`retentate distill ...`"""

from pathlib import Path
from typing import Annotated

import typer

from retentate.cli.options import File, Output, Reading, option, repeated, with_option_groups
from retentate.cli.terminal import deliver, session

app = typer.Typer(
    help="Molecular distillation in stages.\n\nExample: retentate distill fit runs.csv --out out/"
)
CaseFile = Annotated[
    Path | None, option("The feed and evaporators; see `distill example`.", "FILE")
]


@app.command()
@with_option_groups
def fit(
    file: File,
    *,
    case: CaseFile = None,
    method: Annotated[
        str, option("hybrid (the default), physics, a, b, b-residue or quadratic.", "NAME")
    ] = "",
    search: Annotated[
        bool, option("For a network, search over its size.", None, None, "--search")
    ] = False,
    output: Output,
    reading: Reading,
) -> None:
    """Fit runs with t1_degc, t2_degc and any of d1_f, d2_f and omega3_d2, and trace purity against yield.

    Example: retentate distill fit runs.csv --name still --out out/
    """
    deliver(
        output,
        lambda client: client.distill.fit(
            file,
            case=case,
            method=method,
            search=search,
            name=output.name,
            seed=output.seed,
            **reading.options(),
        ),
    )


@app.command()
@with_option_groups
def simulate(
    *,
    case: CaseFile = None,
    temperature: Annotated[list[str] | None, repeated("One for each stage, in order.", "Q")] = None,
    output: Output,
) -> None:
    """Give every stream of the uncalibrated physical model.

    Example: retentate distill simulate --temperature "110 degC" --temperature "135 degC" --out out/
    """
    deliver(
        output,
        lambda client: client.distill.simulate(
            case=case, temperatures=temperature or (), name=output.name
        ),
    )


@app.command()
def example() -> None:
    """Print the built-in case, as a file to edit.

    Example: retentate distill example > case.toml
    """
    with session(bar=False) as client:
        print(client.distill.example(), end="")
