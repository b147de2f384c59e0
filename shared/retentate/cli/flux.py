"""`retentate flux ...`"""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, cast

import typer

from retentate.cli.options import File, Output, Reading, option, repeated, with_option_groups
from retentate.cli.terminal import deliver

if TYPE_CHECKING:
    from retentate.client.flux import LogOptions

app = typer.Typer(
    help="Flux, fouling and permeability.\n\nExample: retentate flux fit log.csv --time t --flux J"
)
_LOG, _ASK = "The log", "Questions"


@dataclass(frozen=True)
class Log:
    time: Annotated[str, option("The column of times.", "COL", _LOG)] = ""
    interval: Annotated[str, option("The time between rows, if there is no clock.", "Q", _LOG)] = ""
    flux: Annotated[str, option("A column of flux, or of flow with --area.", "COL", _LOG)] = ""
    mass: Annotated[str, option("A column of the permeate's or feed's weight.", "COL", _LOG)] = ""
    volume: Annotated[str, option("A column of cumulative permeate volume.", "COL", _LOG)] = ""
    area: Annotated[str, option('The membrane area, as "3.77 cm2".', "Q", _LOG)] = ""
    start: Annotated[
        str, option('Where time starts: "2024-06-20 13:44", 13:44 or "5 min".', "T", _LOG, "--from")
    ] = ""
    until: Annotated[str, option("Ignore readings after this.", "T", _LOG)] = ""
    window: Annotated[str, option("The span of one flux value; 1 min by default.", "Q", _LOG)] = ""
    pressure: Annotated[str, option("The transmembrane pressure.", "Q|COL", _LOG)] = ""
    temperature: Annotated[str, option("The permeate's temperature.", "Q|COL", _LOG)] = ""
    density: Annotated[str, option("The permeate's density; water's by default.", "Q", _LOG)] = ""

    def options(self, reading: Reading) -> "LogOptions":
        return cast("LogOptions", asdict(self) | dict(reading.options()))


@app.command()
@with_option_groups
def fit(
    file: File,
    log: Log,
    *,
    threshold: Annotated[
        list[str] | None, repeated('When flux reaches "900 LMH" or 50%.', "Q", _ASK)
    ] = None,
    volume_at: Annotated[
        list[str] | None, repeated('The permeate volume by a time, as "2 h".', "Q", _ASK)
    ] = None,
    batch_volume: Annotated[str, option("The area needed for this volume...", "Q", _ASK)] = "",
    batch_time: Annotated[str, option("...in this time.", "Q", _ASK)] = "",
    clean_permeability: Annotated[
        str, option("The clean-water permeability at 20 °C, for resistances.", "Q", _ASK)
    ] = "",
    rinsed_permeability: Annotated[
        str, option("The same after a rinse, for irreversible fouling.", "Q", _ASK)
    ] = "",
    feed_concentration: Annotated[str, option("For the rejection.", "Q|COL", _ASK)] = "",
    permeate_concentration: Annotated[str, option("For the rejection.", "Q|COL", _ASK)] = "",
    feed_volume: Annotated[str, option("For the volume concentration factor.", "Q", _ASK)] = "",
    output: Output,
    reading: Reading,
) -> None:
    """Fit fouling laws to a constant-pressure run, and forecast its flux.

    Example: retentate flux fit log.csv --time Date --mass Weight --unit Weight=g --area "3.77 cm2"
    """
    deliver(
        output,
        lambda client: client.flux.fit(
            file,
            thresholds=threshold or (),
            volume_times=volume_at or (),
            batch_volume=batch_volume,
            batch_time=batch_time,
            clean_permeability=clean_permeability,
            rinsed_permeability=rinsed_permeability,
            feed_concentration=feed_concentration,
            permeate_concentration=permeate_concentration,
            feed_volume=feed_volume,
            name=output.name,
            seed=output.seed,
            **log.options(reading),
        ),
    )


@app.command()
@with_option_groups
def permeability(
    file: File,
    log: Log,
    *,
    steps: Annotated[
        str | None, option("A table of each step's start time and pressure.", "FILE", _LOG)
    ] = None,
    output: Output,
    reading: Reading,
) -> None:
    """Find the permeability from flux at several pressures.

    Example: retentate flux permeability log.csv --time t --flux J --pressure TMP
    """
    deliver(
        output,
        lambda client: client.flux.permeability(
            file, steps=steps, name=output.name, seed=output.seed, **log.options(reading)
        ),
    )
