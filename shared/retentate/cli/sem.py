"""`retentate sem ...`"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from retentate.cli.catalog import show_item
from retentate.cli.options import Json, Output, Reading, option, repeated, with_option_groups
from retentate.cli.terminal import announce, complain, deliver, say, session
from retentate.core.errors import InputError
from retentate.core.wording import counted

app = typer.Typer(
    help="Particles in SEM micrographs.\n\nExample: retentate sem analyze images/ --out out/"
)
Images = Annotated[
    str,
    typer.Argument(
        metavar="PATH", help="An image, a folder, a zip, a batch.csv or a stored batch."
    ),
]
InfoBar = Annotated[
    int | None,
    option("Crop this many rows, in place of the info bar that is found.", "ROWS", "Particles"),
]
_PARTICLES, _STATISTICS = "Particles", "Statistics"


@dataclass(frozen=True)
class Finding:
    diameter: Annotated[
        str, option('As "0.5 um" or "8 px". By default it is estimated.', "Q", _PARTICLES)
    ] = ""
    pixel_size: Annotated[str, option("Replaces the one in the metadata.", "Q", _PARTICLES)] = ""
    polarity: Annotated[
        str, option("bright (the default) or dark particles.", "KIND", _PARTICLES)
    ] = ""
    detector: Annotated[
        str,
        option("learned (the default), hough, threshold, or an adapted one.", "NAME", _PARTICLES),
    ] = ""
    info_bar: InfoBar = None

    def options(self, reading: Reading) -> dict[str, Any]:
        own = asdict(self)
        return {"info_bar_px": own.pop("info_bar"), **own, **reading.options()}


@dataclass(frozen=True)
class Statistics:
    condition: Annotated[
        list[str] | None, repeated("A column that tells conditions apart.", "COL", _STATISTICS)
    ] = None
    clusters: Annotated[str, option("touching (the default) or paper.", "PRESET", _STATISTICS)] = ""
    feed_volume: Annotated[
        str, option("The feed filtered, for the share retained.", "Q", _STATISTICS)
    ] = ""
    area: Annotated[str, option("The filtering area, for the same.", "Q", _STATISTICS)] = ""
    particle_density: Annotated[str, option('As "1.05 g/cm3", for the same.', "Q", _STATISTICS)] = (
        ""
    )
    counts: Annotated[
        str | None, option("Your own counts, in columns file and count.", "FILE", _STATISTICS)
    ] = None

    def options(self) -> dict[str, Any]:
        own = asdict(self)
        return {"conditions": own.pop("condition") or (), **own}


@app.command()
@with_option_groups
def analyze(
    path: Images, *, finding: Finding, statistics: Statistics, output: Output, reading: Reading
) -> None:
    """Count the particles in micrographs, and judge how they are spread.

    Example: retentate sem analyze images/ --diameter "0.5 um" --out out/
    """
    options = finding.options(reading) | statistics.options()
    deliver(
        output,
        lambda client: client.sem.analyze(path, name=output.name, seed=output.seed, **options),
    )


@app.command()
@with_option_groups
def watch(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Each folder or zip in it is a batch.")
    ],
    *,
    quiet_time: Annotated[
        float,
        option("A batch is complete after this long with no change; 10 by default.", "SECONDS"),
    ] = 10.0,
    out: Annotated[Path | None, option("Each batch's report goes in a folder here.", "DIR")] = None,
    seed: Annotated[int, option("The seed of any random choices.", "N")] = 0,
    json: Json = False,
    finding: Finding,
    statistics: Statistics,
    reading: Reading,
) -> None:
    """Analyse batches as they are copied into a folder, until Ctrl-C.

    Example: retentate sem watch incoming/ --out reports/
    """
    options = finding.options(reading) | statistics.options()
    with session(bar=False) as client:
        complain(f"Watching {folder}. Ctrl-C stops.")
        for name, result in client.sem.watch(
            folder, quiet_s=quiet_time, ignore=out, seed=seed, **options
        ):
            try:
                if isinstance(result, InputError):
                    raise result
                announce(result.summary, result.write(out / name) if out else None, as_json=json)
            except InputError as error:
                complain(f"{name}: {error}")


@app.command()
@with_option_groups
def adapt(
    path: Images,
    *,
    steps: Annotated[int, option("Training steps; 600 by default.", "N")] = 0,
    finding: Finding,
    output: Output,
    reading: Reading,
) -> None:
    """Teach the detector to ignore your membrane, from images of it clean.

    Example: retentate sem adapt clean/ --diameter "0.5 um" --name pvdf
    """
    options = finding.options(reading)
    deliver(
        output,
        lambda client: client.sem.adapt(
            path, steps=steps, name=output.name, seed=output.seed, **options
        ),
    )


@app.command()
@with_option_groups
def tiles(
    path: Images,
    *,
    out: Annotated[Path, option("The folder for the PNG files.", "DIR")],
    clahe: Annotated[bool, option("Equalise, as the paper did.", None, None, "--clahe")] = False,
    mark: Annotated[
        bool, option("Cover particles with black dots, as it did.", None, None, "--mark")
    ] = False,
    size: Annotated[int, option("Resize to a square; the paper's is 200.", "PX")] = 0,
    finding: Finding,
    reading: Reading,
) -> None:
    """Save each image's 4 by 4 tiles.

    Example: retentate sem tiles images/ --clahe --mark --size 200 --out tiles/
    """
    with session() as client:
        paths = client.sem.tiles(
            path, out, clahe=clahe, mark=mark, size_px=size, **finding.options(reading)
        )
    say(f"Saved {counted(len(paths), 'tile')} in {out}.")


@app.command()
@with_option_groups
def upload(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="An image, a folder, a zip or a batch.csv.")
    ],
    *,
    name: Annotated[str, option("The name to store under; the folder's by default.", "NAME")] = "",
    simulated: Annotated[bool, option("Label it as simulated.", None, None, "--simulated")] = False,
    info_bar: InfoBar = None,
    json: Json = False,
    reading: Reading,
) -> None:
    """Store micrographs as a batch, without analysing them.

    Example: retentate sem upload images/ --name run7
    """
    with session() as client:
        item = client.batches.upload(
            path, name=name, simulated=simulated, info_bar_px=info_bar, **reading.options()
        )
    show_item(item, json)
