"""`retentate rsm ...`"""

from typing import Annotated

import typer

from retentate.cli.options import File, Output, Reading, option, repeated, with_option_groups
from retentate.cli.terminal import deliver

app = typer.Typer(
    help="Designed experiments.\n\nExample: retentate rsm design --factor TMP=1:3 --out plan/"
)
_MODELS = "linear, 2fi, 3fi, quadratic or cubic."
_DESIGN, _MODEL = "The design", "The model"


@app.command()
@with_option_groups
def design(
    *,
    factor: Annotated[
        list[str], repeated("A range, as TMP=1:3, or levels, as Membrane=PES,PVDF.", "SPEC")
    ],
    response: Annotated[list[str] | None, repeated("What will be measured.", "NAME")] = None,
    integer: Annotated[list[str] | None, repeated("A factor of whole numbers.", "NAME")] = None,
    limit: Annotated[
        list[str] | None, repeated("Hard limits, as Dose=0:12.", "NAME=MIN:MAX")
    ] = None,
    design: Annotated[
        str,
        option(
            "ccd (the default), box-behnken, factorial, fractional, lhs, d-optimal or i-optimal.",
            "NAME",
            _DESIGN,
        ),
    ] = "ccd",
    alpha: Annotated[
        str,
        option(
            "For ccd: face (the default), rotatable, inscribed, orthogonal-blocks or orthogonal-squares.",
            "NAME",
            _DESIGN,
        ),
    ] = "",
    centre_points: Annotated[int | None, option("The number of centre runs.", "N", _DESIGN)] = None,
    blocks: Annotated[int, option("The number of blocks.", "N", _DESIGN)] = 1,
    runs: Annotated[int, option("For lhs and the optimal designs.", "N", _DESIGN)] = 0,
    levels: Annotated[int, option("For factorial; 2 by default.", "N", _DESIGN)] = 0,
    resolution: Annotated[int, option("For fractional and ccd; 5 by default.", "N", _DESIGN)] = 0,
    constraint: Annotated[
        list[str] | None, repeated('For optimal designs, as "2*a + b <= 10".', "TEXT", _DESIGN)
    ] = None,
    model: Annotated[str, option(f"The model to plan for: {_MODELS}", "NAME", _DESIGN)] = "",
    output: Output,
) -> None:
    """Plan an experiment, and write its run sheet as CSV and xlsx.

    Example: retentate rsm design --factor "TMP (bar)=1:3" --factor pH=5:8 --response Flux --out plan/
    """
    deliver(
        output,
        lambda client: client.rsm.design(
            factor,
            responses=response or (),
            design=design,
            alpha=alpha,
            integers=integer or (),
            limits=limit or (),
            constraints=constraint or (),
            centre_points=centre_points,
            blocks=blocks,
            runs=runs,
            levels=levels,
            resolution=resolution,
            model=model,
            name=output.name,
            seed=output.seed,
        ),
    )


@app.command()
@with_option_groups
def fit(
    file: File,
    *,
    response: Annotated[list[str] | None, repeated("A column to model.", "COL")] = None,
    factor: Annotated[
        list[str] | None,
        repeated("A column that was set; LOW and HIGH code to -1 and +1.", "COL[=LOW:HIGH]"),
    ] = None,
    integer: Annotated[list[str] | None, repeated("A factor of whole numbers.", "COL")] = None,
    block: Annotated[str, option("The column of blocks.", "COL")] = "",
    model: Annotated[str, option(f"{_MODELS} Quadratic by default.", "NAME", _MODEL)] = "",
    term: Annotated[list[str] | None, repeated("A term, as a, a:b or a^2.", "TERM", _MODEL)] = None,
    reduce: Annotated[bool, option("Drop insignificant terms.", None, _MODEL, "--reduce")] = False,
    transform: Annotated[
        list[str] | None,
        repeated(
            "ln, log10, sqrt, inverse, inverse-sqrt, boxcox or a power.", "[COL=]NAME", _MODEL
        ),
    ] = None,
    shift: Annotated[float, option("Added to a response before its transform.", "X", _MODEL)] = 0.0,
    output: Output,
    reading: Reading,
) -> None:
    """Fit response surfaces. A filled-in run sheet needs no options.

    Example: retentate rsm fit runs.csv --response Flux --factor TMP --factor pH --out out/
    """
    deliver(
        output,
        lambda client: client.rsm.fit(
            file,
            responses=response or (),
            factors=factor or (),
            integers=integer or (),
            block=block,
            model=model,
            terms=term or (),
            transform=dict(entry.rpartition("=")[::2] for entry in transform or ()),
            shift=shift,
            reduce=reduce,
            name=output.name,
            seed=output.seed,
            **reading.options(),
        ),
    )
