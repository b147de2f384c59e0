"""`retentate flux plant` and `retentate flux steps`"""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, cast

from retentate.cli.options import File, Output, Reading, option, with_option_groups
from retentate.cli.terminal import deliver

if TYPE_CHECKING:
    from retentate.client.flux import PressureLogOptions

_LOG = "The log"


@dataclass(frozen=True)
class Log:
    flux: Annotated[str, option("The column of flux or permeate flow.", "COL", _LOG)]
    pressure: Annotated[str, option("The column of transmembrane pressure.", "COL", _LOG)]
    time: Annotated[str, option("The column of times.", "COL", _LOG)] = ""
    interval: Annotated[str, option("The time between rows, if there is no clock.", "Q", _LOG)] = ""
    temperature: Annotated[str, option("The water's temperature.", "Q|COL", _LOG)] = ""
    area: Annotated[str, option("The membrane area, to turn flow into flux.", "Q", _LOG)] = ""
    start: Annotated[str, option("Ignore readings before this.", "T", _LOG, "--from")] = ""
    until: Annotated[str, option("Ignore readings after this.", "T", _LOG)] = ""

    def options(self, reading: Reading) -> "PressureLogOptions":
        return cast("PressureLogOptions", asdict(self) | dict(reading.options()))


@with_option_groups
def plant(
    file: File,
    log: Log,
    *,
    status: Annotated[
        str, option("A column that says what the plant was doing.", "COL", _LOG)
    ] = "",
    filtering: Annotated[str, option("Its value during filtration.", "VALUE", _LOG)] = "",
    tmp_limit: Annotated[str, option("Say when the pressure will reach this.", "Q", _LOG)] = "",
    output: Output,
    reading: Reading,
) -> None:
    """Find the cycles, fouling rates and time to a pressure limit in a constant-flux log.

    Example: retentate flux plant log.csv --time Date --flux J --pressure TMP --tmp-limit "0.4 bar"
    """
    deliver(
        output,
        lambda client: client.flux.plant(
            file,
            status=status,
            filtering=filtering,
            tmp_limit=tmp_limit,
            name=output.name,
            seed=output.seed,
            **log.options(reading),
        ),
    )


@with_option_groups
def steps(
    file: File,
    log: Log,
    *,
    threshold: Annotated[
        str, option('The rise that counts as fouling; "0.1 mbar/min" by default.', "Q", _LOG)
    ] = "",
    output: Output,
    reading: Reading,
) -> None:
    """Find the critical and limiting flux from a flux-step or pressure-step test.

    Example: retentate flux steps test.csv --time t --flux J --pressure TMP
    """
    deliver(
        output,
        lambda client: client.flux.steps(
            file, threshold=threshold, name=output.name, seed=output.seed, **log.options(reading)
        ),
    )
