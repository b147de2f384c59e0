"""What users' programs can rely on. For a release, save it: `python -m tests.released.surface`."""

import inspect
import json
import re
import tempfile
from operator import attrgetter
from pathlib import Path

import typer

from retentate.cli.main import app
from retentate.client import Client
from retentate.declared import methods
from retentate.simulate.rigs import whey_runs
from tests.stored.make import fill

PARTS = "flux rsm distill sem gan data batches models results jobs monitors library"


def commands(command=None, words="retentate"):
    """Each command's flags and arguments, with whether each repeats and whether it takes a value."""
    command = command or typer.main.get_command(app)
    facts = [words]
    for p in command.params:
        name = p.opts[0] if p.param_type_name == "option" else "argument"
        facts.append(
            f"{words} {name}{'...' * (p.multiple or p.nargs < 0)}{' switch' * getattr(p, 'is_flag', 0)}"
        )
    for name, child in getattr(command, "commands", {}).items():
        facts += commands(child, f"{words} {name}")
    return facts


def keywords(client):
    """Each of the client's methods, with its keywords and the places of its positional arguments."""
    facts = []
    for prefix, owner in (("", client), *((f"{p}.", attrgetter(p)(client)) for p in PARTS.split())):
        for name, method in inspect.getmembers(owner, inspect.ismethod):
            for place, p in enumerate(
                inspect.signature(method).parameters.values() if name[0] != "_" else ()
            ):
                typed = p.kind == p.VAR_KEYWORD and re.search(r"\w+Options", str(p.annotation))
                group = typed and getattr(methods, typed[0])
                names = getattr(group, "__annotations__", ()) if group else [p.name]
                at = f" at {place}" * (p.kind == p.POSITIONAL_OR_KEYWORD)
                facts += [f"{prefix}{name} {keyword}{at}" for keyword in names]
    return facts


def _keys(value, path):
    if isinstance(value, dict):
        return [path, *(key for name in value for key in _keys(value[name], f"{path}.{name}"))]
    return (
        [key for entry in value[:1] for key in _keys(entry, path)] or [path]
        if isinstance(value, list)
        else [path]
    )


def results(client, folder):
    """The keys of result.json and the columns of each CSV file, for each kind of result."""
    fill(client, folder)
    runs, whey = (
        whey_runs(runs=4)[::4],
        {"target": "flux_lmh", "inputs": "tmp_bar", "time": "time_min"},
    )
    client.flux.train(runs, method="network", hidden=[2], epochs=5, test=runs, name="net", **whey)
    client.optimize(
        "surface", maximize="Flux", minimize="Energy", pareto=True, suggest=1, name="front"
    )
    client.distill.simulate()
    facts = []
    for catalog in (client.batches, client.models, client.results):
        for result in (catalog.open(item.name) for item in catalog.all()):
            title = f"{result.item.type} {result.item.name}"
            # Which law fits best, and so whose parameters come first, is no part of the contract.
            facts += [
                key for key in _keys(result.summary, f"{title} ") if ".parameters." not in key
            ]
            facts += [
                f"{title} {name}.csv {c}" for name, table in result.tables.items() for c in table
            ]
    return facts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Client(home=Path(scratch, "home")) as opened:
        found = {
            "commands": commands(),
            "keywords": keywords(opened),
            "results": results(opened, Path(scratch)),
        }
    print(
        json.dumps(
            {part: sorted(set(facts)) for part, facts in found.items()},
            indent=0,
            ensure_ascii=False,
        )
    )
