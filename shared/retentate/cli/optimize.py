"""`retentate optimize` and `retentate flux cleaning`"""

from typing import Annotated

import typer

from retentate.cli.options import Output, option, repeated, with_option_groups
from retentate.cli.terminal import deliver

_GOALS, _REGION = "Goals", "Where to look"
Many = list[str] | None


@with_option_groups
def optimize(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="NAME or NAME@3.")],
    *,
    maximize: Annotated[
        Many, repeated("Worthless at LOW, ideal from HIGH.", "X[=LOW:HIGH]", _GOALS)
    ] = None,
    minimize: Annotated[
        Many, repeated("Ideal up to LOW, worthless at HIGH.", "X[=LOW:HIGH]", _GOALS)
    ] = None,
    target: Annotated[Many, repeated("Ideal at BEST.", "X=LOW:BEST:HIGH", _GOALS)] = None,
    weight: Annotated[Many, repeated("The power of a goal's ramp.", "X=W", _GOALS)] = None,
    importance: Annotated[Many, repeated("How much a goal counts.", "X=I", _GOALS)] = None,
    bound: Annotated[Many, repeated("An input's range or levels.", "IN=LOW:HIGH", _REGION)] = None,
    fix: Annotated[Many, repeated("Hold an input.", "IN=VALUE", _REGION)] = None,
    limit: Annotated[
        Many, repeated("A range that an output must keep to.", "X=LOW:HIGH", _REGION)
    ] = None,
    integer: Annotated[Many, repeated("An input of whole numbers.", "IN", _REGION)] = None,
    pareto: Annotated[
        bool, option("Also trace the trade-off between goals.", None, None, "--pareto")
    ] = False,
    suggest: Annotated[int, option("Also suggest this many runs to make next.", "N")] = 0,
    output: Output,
) -> None:
    """Find the best settings for one or more stored models. Exits 1 if nothing is feasible.

    Example: retentate optimize runs --maximize Flux --minimize Energy=2:5 --out out/
    """
    deliver(
        output,
        lambda client: client.optimize(
            models,
            maximize=maximize or (),
            minimize=minimize or (),
            targets=target or (),
            weights=weight or (),
            importances=importance or (),
            bounds=bound or (),
            fixed=fix or (),
            limits=limit or (),
            integers=integer or (),
            pareto=pareto,
            suggest=suggest,
            name=output.name,
            seed=output.seed,
        ),
    )


@with_option_groups
def cleaning(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model from flux fit.")],
    *,
    downtime: Annotated[str, option("How long a cleaning takes.", "Q")],
    water: Annotated[str, option('The permeate that it uses, as "30 L/m2".', "Q")] = "",
    recovery: Annotated[str, option("The flux after it, as 90% of the first.", "Q")] = "",
    max_time: Annotated[str, option("Search this far, even beyond the run.", "Q")] = "",
    output: Output,
) -> None:
    """Find the filtration time between cleanings that gives the most net permeate.

    Example: retentate flux cleaning fibre0 --downtime "10 min" --water "30 L/m2" --recovery 95%
    """
    deliver(
        output,
        lambda client: client.plan_cleaning(
            model,
            downtime=downtime,
            water=water,
            recovery=recovery,
            max_time=max_time,
            name=output.name,
            seed=output.seed,
        ),
    )
