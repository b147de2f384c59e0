"""`retentate demo` and `retentate examples`"""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from retentate.cli.options import Json, option
from retentate.cli.terminal import say, say_json, session
from retentate.core.wording import joined


def demo(
    out: Annotated[Path, option("The folder for the reports. Default: demo/.", "DIR")] = Path(
        "demo"
    ),
    seed: Annotated[int, option("The seed of the simulated data.", "N")] = 0,
    name: Annotated[str, option("The start of each stored name. Default: demo.", "NAME")] = "demo",
    json: Json = False,
) -> None:
    """Run the product on simulated data, and write an index of the reports.

    Example: retentate demo --out demo/
    """
    with session() as client:
        index, summaries = client.demo(out, seed=seed, name=name)
        trains = [
            own
            for own in client.monitors.all()
            if own.simulated and own.name.startswith(f"{name}-")
        ]
    if json:
        say_json(summaries)
        return
    for summary in summaries.values():
        say(f"{summary['name']} (simulated data): {summary['headline']}")
    say(f"The fleet (simulated data): {joined(f'{own.name} is {own.state}' for own in trains)}.")
    say(f"Open {index}")
    program = "retentate" if shutil.which("retentate") else sys.argv[0]
    say(f"To see these, and your own files, in the workbench, run: {program} ui")


def examples(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder for the files.")],
) -> None:
    """Write the simulated files that the manual's examples use.

    Example: retentate examples try/
    """
    from retentate.client.demo.examples import write_examples

    say(f"Wrote {', '.join(write_examples(folder))} in {folder}.")
