"""`retentate flux train` and `retentate flux tune`"""

from dataclasses import dataclass
from typing import Annotated, Any

from retentate.cli.options import File, Output, Reading, option, repeated, with_option_groups
from retentate.cli.terminal import deliver
from retentate.core.errors import InputError

_DATA, _NETWORK = "What to learn", "One network (with --method)"


@dataclass(frozen=True)
class Columns:
    target: Annotated[str, option("The column to predict.", "COL", _DATA)]
    input: Annotated[list[str] | None, repeated("A column to predict from.", "COL", _DATA)] = None
    time: Annotated[str, option("The time column, which is an input too.", "COL", _DATA)] = ""
    group: Annotated[str, option("The column that names each run.", "COL", _DATA)] = ""

    def options(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "inputs": self.input or (),
            "time": self.time,
            "group": self.group,
        }


@with_option_groups
def train(
    file: File,
    columns: Columns,
    *,
    method: Annotated[
        str, option("auto (the default), network, whey or bioreactor.", "NAME", _DATA)
    ] = "auto",
    test: Annotated[
        str | None, option("A second file to score the model on.", "FILE", _DATA)
    ] = None,
    hidden: Annotated[
        str, option("Units in each hidden layer, as 10 or 8,8.", "N[,N]", _NETWORK)
    ] = "",
    activation: Annotated[
        str, option("tansig, logsig, radbas, tribas or linear.", "NAME", _NETWORK)
    ] = "",
    trainer: Annotated[str, option("lm, gdm or br.", "NAME", _NETWORK)] = "",
    epochs: Annotated[int | None, option("The most epochs.", "N", _NETWORK)] = None,
    learning_rate: Annotated[float | None, option("For gdm.", "X", _NETWORK)] = None,
    momentum: Annotated[float | None, option("For gdm.", "X", _NETWORK)] = None,
    restarts: Annotated[int | None, option("Random starts to try.", "N", _NETWORK)] = None,
    search: Annotated[
        bool, option("Search over layers and units.", None, _NETWORK, "--search")
    ] = False,
    feed_volume: Annotated[str, option("V0, to add whey's serial hybrid.", "Q", _NETWORK)] = "",
    pressure: Annotated[str, option("The hybrid's TMP, if not an input.", "Q|COL", _NETWORK)] = "",
    output: Output,
    reading: Reading,
) -> None:
    """Learn flux or pressure from operating conditions, and test it on what it has not seen.

    Example: retentate flux train runs.csv --target flux --input TMP --time t --group run
    """
    try:
        layers = [int(units) for units in hidden.replace("-", ",").split(",")] if hidden else []
    except ValueError:
        raise InputError("Write --hidden as 10 or 8,8.") from None
    deliver(
        output,
        lambda client: client.flux.train(
            file,
            method=method,
            test=test,
            hidden=layers,
            activation=activation,
            trainer=trainer,
            epochs=epochs,
            learning_rate=learning_rate,
            momentum=momentum,
            restarts=restarts,
            search=search,
            feed_volume=feed_volume,
            pressure=pressure,
            name=output.name,
            seed=output.seed,
            **columns.options(),
            **reading.options(),
        ),
    )


@with_option_groups
def tune(
    file: File,
    columns: Columns,
    *,
    method: Annotated[str, option("rsm (the default), paper or ovat.", "NAME", _DATA)] = "rsm",
    random_split: Annotated[
        bool, option("Withhold random rows, as the paper does.", None, _DATA, "--random-split")
    ] = False,
    output: Output,
    reading: Reading,
) -> None:
    """Choose a network's settings by designed trials. Run it again to resume.

    Example: retentate flux tune log.csv --target flux --input pump --input TMP
    """
    deliver(
        output,
        lambda client: client.flux.tune(
            file,
            method=method,
            random_split=random_split,
            name=output.name,
            seed=output.seed,
            **columns.options(),
            **reading.options(),
        ),
    )
